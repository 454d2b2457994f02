package eval

import (
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"
)

// mixNumbers lets + - * and / take a whole number beside a fraction. CEL does
// not, but in JSON one price is 2 and the next 2.5.
func mixNumbers(step interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
	call, ok := step.(interpreter.InterpretableCall)
	if !ok {
		return step, nil
	}
	a := &arithmetic{InterpretableV2: step}
	switch call.Function() {
	case operators.Add:
		a.apply = operation(traits.Adder.Add)
	case operators.Subtract:
		a.apply = operation(traits.Subtractor.Subtract)
	case operators.Multiply:
		a.apply = operation(traits.Multiplier.Multiply)
	case operators.Divide:
		a.apply = operation(traits.Divider.Divide)
	default:
		return step, nil
	}
	a.left, a.right = call.Args()[0], call.Args()[1]
	return a, nil
}

func operation[Trait any](method func(Trait, ref.Val) ref.Val) func(left, right ref.Val) ref.Val {
	return func(left, right ref.Val) ref.Val {
		if able, ok := left.(Trait); ok {
			return method(able, right)
		}
		return types.MaybeNoSuchOverloadErr(left)
	}
}

type arithmetic struct {
	interpreter.InterpretableV2
	left, right interpreter.InterpretableV2
	apply       func(left, right ref.Val) ref.Val
}

func (a *arithmetic) Eval(vars interpreter.Activation) ref.Val {
	return a.Exec(interpreter.AsFrame(vars))
}

func (a *arithmetic) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	left, right := a.left.Exec(frame), a.right.Exec(frame)
	return a.apply(beside(left, right), beside(right, left))
}

// beside returns v as a double if it is a whole number and other is a double.
func beside(v, other ref.Val) ref.Val {
	if t := v.Type(); other.Type() == types.DoubleType && (t == types.IntType || t == types.UintType) {
		return v.ConvertToType(types.DoubleType)
	}
	return v
}
