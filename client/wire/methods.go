package wire

// A Method names a call on a link.
type Method uint8

// The methods of KV.Link. Each takes and returns what its unary call does.
const (
	// MethodPing is answered by the link itself, with nothing.
	MethodPing Method = iota
	MethodGet
	MethodPut
	MethodDelete
	MethodScan
	MethodIncr
)

// FirstPeerMethod is the first of the methods that only members call.
const FirstPeerMethod Method = 32

// Writes reports whether a call of m may change a key, and so must not be sent twice.
func (m Method) Writes() bool { return m == MethodPut || m == MethodDelete || m == MethodIncr }
