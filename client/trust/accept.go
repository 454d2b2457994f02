package trust

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/peer"
)

// A Visitor is what the handshake showed of the other end of a connection.
type Visitor struct {
	// TLS is false for a caller that spoke plain text. It is let in only to be
	// told why it is refused.
	TLS bool
	// Certified is true if it showed a certificate, valid or not.
	Certified bool
	Role      Role
}

// AuthType implements credentials.AuthInfo.
func (Visitor) AuthType() string { return "shoal" }

// VisitorOf returns the other end of an incoming call.
func VisitorOf(ctx context.Context) (v Visitor) {
	if p, ok := peer.FromContext(ctx); ok {
		v, _ = p.AuthInfo.(Visitor)
	}
	return v
}

// Acceptor returns the credentials of a gRPC server that presents cert.
func (k *Keys) Acceptor(cert tls.Certificate) credentials.TransportCredentials {
	c := base()
	c.Certificates, c.ClientAuth = []tls.Certificate{cert}, tls.RequestClientCert
	return acceptor{c, each(k, (*key).pin)}
}

type acceptor struct {
	config      *tls.Config
	authorities []pin
}

// handshakeRecord is the first byte that a TLS client sends.
const handshakeRecord = 22

// ServerHandshake runs under the server's deadline for new connections.
func (a acceptor) ServerHandshake(raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	first := make([]byte, 1)
	if _, err := io.ReadFull(raw, first); err != nil {
		return nil, nil, err
	}
	raw = rewound{raw, io.MultiReader(bytes.NewReader(first), raw)}
	if first[0] != handshakeRecord {
		return raw, Visitor{}, nil
	}
	conn := tls.Server(raw, a.config)
	if err := conn.Handshake(); err != nil {
		return nil, nil, err
	}
	v := Visitor{TLS: true}
	// The handshake has proved that the caller has the leaf's private key.
	if chain := conn.ConnectionState().PeerCertificates; len(chain) > 0 {
		v.Certified, v.Role = true, roleOf(chain[0], a.authorities)
	}
	return abrupt{conn}, v, nil
}

type rewound struct {
	net.Conn
	from io.Reader
}

func (r rewound) Read(b []byte) (int, error) { return r.from.Read(b) }

func (acceptor) ClientHandshake(context.Context, string, net.Conn) (net.Conn, credentials.AuthInfo, error) {
	return nil, nil, errors.New("these are a server's credentials")
}

func (acceptor) Info() credentials.ProtocolInfo {
	return credentials.ProtocolInfo{SecurityProtocol: "tls"}
}
func (a acceptor) Clone() credentials.TransportCredentials { return a }
func (acceptor) OverrideServerName(string) error           { return nil }
