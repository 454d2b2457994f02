package grpcapi

import "github.com/shoal/shoal/client/wire"

type queries struct {
	wire.UnimplementedQueryServer
	server *Server
}

func (s queries) Run(q *wire.QueryRequest, stream wire.Query_RunServer) error {
	m, err := s.server.get()
	if err != nil {
		return err
	}
	return m.Query(stream.Context(), q, stream.Send)
}
