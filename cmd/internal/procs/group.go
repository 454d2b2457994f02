package procs

import "context"

// Group is the children that make up one cluster.
type Group []*Child

// StartGroup starts a child for every spec, or none.
func StartGroup(specs []Spec) (Group, error) {
	var g Group
	for _, spec := range specs {
		child, err := Start(spec)
		if err != nil {
			g.Kill()
			return nil, err
		}
		g = append(g, child)
	}
	return g, nil
}

// Kill kills every child, and waits until all are gone.
func (g Group) Kill() {
	for _, child := range g {
		child.Kill()
	}
}

// Watch returns a context that ends when any child does, with that child's Err
// as its cause. Work that needs the whole group then fails at once, and says
// why. Cancel the context before ending a child on purpose.
func (g Group) Watch(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	for _, child := range g {
		go func() {
			select {
			case <-child.Exited():
				cancel(child.Err())
			case <-ctx.Done():
			}
		}()
	}
	return ctx, func() { cancel(nil) }
}
