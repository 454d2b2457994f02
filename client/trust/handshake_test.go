package trust

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/test/bufconn"

	"github.com/shoal/shoal/client/wire"
)

// shake connects c to a server that has k and presents cert.
func shake(t *testing.T, c *Caller, k *Keys, cert tls.Certificate) (Visitor, error) {
	listener, seen := bufconn.Listen(1<<16), make(chan Visitor)
	defer listener.Close()
	go func() {
		_, info, _ := k.Acceptor(cert).ServerHandshake(must(listener.Accept()))
		v, _ := info.(Visitor)
		seen <- v
	}()
	conn, err := c.Dialer(func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) })(t.Context(), "")
	if err == nil {
		defer conn.Close()
	}
	return <-seen, err
}

func TestNodesOneStepApartAgreeAndARemovedKeyOpensNothing(t *testing.T) {
	steps := rotation(NewKeys(), 2)
	for i, caller := range steps {
		for j, server := range steps {
			v, err := shake(t, must(caller.Caller(Node)), server, must(server.Issue(Node)))
			accepted := strings.Contains(strings.Join(server.IDs(), " "), caller.IDs()[0])
			if near := max(i-j, j-i) <= 1; near && (err != nil || v.Role != Node) || !accepted && v.Role != Nobody {
				t.Errorf("from step %d to step %d: role %q, %v", i, j, v.Role, err)
			}
		}
	}
}

func TestTokensAndAuthorityFilesOutliveRotations(t *testing.T) {
	steps := rotation(NewKeys(), 2)
	for made, maker := range steps {
		token, roots := must(ParseToken(maker.NewToken().Reveal())), x509.NewCertPool()
		roots.AppendCertsFromPEM(maker.Authorities())
		for _, server := range steps[max(made-1, 0):] {
			cert := must(server.Issue(Node, "db.example", "::1"))
			if v, err := shake(t, token.Caller(), server, cert); err != nil || v != (Visitor{TLS: true}) {
				t.Errorf("a token of step %d: %+v, %v", made, v, err)
			}
			for name, now := range map[string]time.Time{"db.example": time.Unix(1, 0), "::1": time.Now().AddDate(500, 0, 0)} {
				standard := &Caller{config: &tls.Config{RootCAs: roots, ServerName: name, Time: func() time.Time { return now }}}
				if _, err := shake(t, standard, server, cert); err != nil {
					t.Errorf("the authorities of step %d, in %d: %v", made, now.Year(), err)
				}
			}
		}
	}
}

func TestTheChainIsBounded(t *testing.T) {
	steps := rotation(NewKeys(), maxEndorsements+1)
	last := must(steps[len(steps)-1].Add())
	for made, works := range map[int]bool{0: false, 3: true} {
		if _, err := shake(t, steps[made].NewToken().Caller(), last, must(last.Issue(Node))); (err == nil) != works {
			t.Errorf("a token of step %d gave %v", made, err)
		}
	}
}

func TestOnlyANodeOfTheClusterIsTakenForOne(t *testing.T) {
	ours, theirs := NewKeys(), NewKeys()
	borrowed := must(theirs.Issue(Node))
	borrowed.Certificate = append(borrowed.Certificate, ours.current.endorse(ours.current).Raw, theirs.current.endorse(ours.current).Raw, theirs.current.endorse(theirs.current).Raw)
	for name, cert := range map[string]tls.Certificate{
		"another cluster's": must(theirs.Issue(Node)), "with our authority attached": borrowed, "an operator's": must(ours.Issue(Operator)),
	} {
		for _, c := range []*Caller{ours.NewToken().Caller(), must(ours.Caller(Operator))} {
			if _, err := shake(t, c, theirs, cert); err == nil || wire.FailureOf(err, wire.Code_INTERNAL).Code != wire.Code_DENIED {
				t.Errorf("a server certificate that is %s gave %v", name, err)
			}
		}
		careless := &Caller{config: &tls.Config{InsecureSkipVerify: true, Certificates: []tls.Certificate{cert}}}
		if v, err := shake(t, careless, ours, must(ours.Issue(Node))); err != nil || !v.Certified || v.Role == Node {
			t.Errorf("a client certificate that is %s gave %+v, %v", name, v, err)
		}
	}
}
