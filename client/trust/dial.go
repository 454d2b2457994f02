package trust

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"strings"

	"github.com/shoal/shoal/client/link"
	"github.com/shoal/shoal/client/wire"
)

// A Caller is the dialling end of TLS: how it knows a node, and how it is known.
// A nil Caller dials without TLS.
type Caller struct {
	config *tls.Config
	token  *string
}

// Caller returns a caller that has the key, and acts in the given role.
func (k *Keys) Caller(role Role) (*Caller, error) {
	cert, err := k.Issue(role)
	if err != nil {
		return nil, err
	}
	cert.Certificate = cert.Certificate[:1] // a node takes no endorsed authority
	c := &Caller{config: pinned(each(k, (*key).pin), "the key file is not this cluster's")}
	c.config.Certificates = []tls.Certificate{cert}
	return c, nil
}

// Caller returns a caller that presents t.
func (t Token) Caller() *Caller {
	return &Caller{pinned([]pin{t.pin}, "the token is not this cluster's"), t.text}
}

func base() *tls.Config {
	return &tls.Config{MinVersion: tls.VersionTLS13, NextProtos: []string{"h2"}, DynamicRecordSizingDisabled: true, SessionTicketsDisabled: true}
}

func pinned(authorities []pin, mismatch string) *tls.Config {
	c := base()
	c.InsecureSkipVerify = true // VerifyConnection takes the place of names and dates
	c.VerifyConnection = func(s tls.ConnectionState) error {
		if isNode(s.PeerCertificates, authorities) {
			return nil
		}
		theirs := "is not a Shoal node"
		if id, ok := strings.CutPrefix(s.PeerCertificates[0].Issuer.CommonName, authorityName); ok && len(id) == len(authorities[0].id()) {
			theirs = "uses key " + id
		}
		return wire.Unknown("%s: it is for key %s, and the server %s", mismatch, authorities[0].id(), theirs)
	}
	return c
}

// Dialer returns dial with TLS on top. The handshake is part of dialling, so a
// link reports its failure as it does any other.
func (c *Caller) Dialer(dial link.Dialer) link.Dialer {
	if c == nil {
		return dial
	}
	return func(ctx context.Context, addr string) (net.Conn, error) {
		raw, err := dial(ctx, addr)
		if err != nil {
			return nil, err
		}
		conn := tls.Client(raw, c.config)
		switch err = conn.HandshakeContext(ctx); {
		case err == nil && c.token != nil:
			return bearing{abrupt{conn}, c.token}, nil
		case err == nil:
			return abrupt{conn}, nil
		}
		raw.Close()
		if _, plain := errors.AsType[tls.RecordHeaderError](err); plain {
			return nil, wire.Unknown("the server does not speak TLS; a node that was started without --key-file takes no key and no token")
		}
		return nil, err
	}
}

// An abrupt connection closes without TLS's farewell, which waits for up to 5
// seconds on a peer that has stopped reading. HTTP/2 notices a cut by itself.
type abrupt struct{ *tls.Conn }

func (a abrupt) Close() error { return a.NetConn().Close() }

// A bearing connection is a link.Bearer.
type bearing struct {
	abrupt
	token *string
}

func (b bearing) Token() string { return *b.token }
