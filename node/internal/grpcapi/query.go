package grpcapi

import (
	"time"

	"github.com/shoal/shoal/client/wire"
)

type queries struct {
	wire.UnimplementedQueryServer
	server *Server
}

// stallTimeout is how long a caller that reads nothing keeps its place among the
// member's queries.
const stallTimeout = 5 * time.Minute

func (s queries) Run(q *wire.QueryRequest, stream wire.Query_RunServer) error {
	m, err := s.server.get()
	if err != nil {
		return err
	}
	return m.Query(stream.Context(), q, func(reply *wire.QueryReply) error {
		// Only returning from the handler interrupts Send.
		sent := make(chan error, 1)
		go func() { sent <- stream.Send(reply) }()
		select {
		case err := <-sent:
			return err
		case <-time.After(stallTimeout):
			return wire.Fail(wire.Code_UNAVAILABLE, "the query was given up, because none of its rows were read for %v", stallTimeout)
		}
	})
}
