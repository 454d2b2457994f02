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
)
