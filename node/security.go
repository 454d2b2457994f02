package node

import (
	"crypto/tls"
	"fmt"
	"net"
	"os"
	"strings"
	"unicode"

	"github.com/shoal/shoal/client/link"
	"github.com/shoal/shoal/client/trust"
	"github.com/shoal/shoal/node/internal/auth"
	"github.com/shoal/shoal/node/internal/grant"
)

// security is what a node makes of its key file, or of having none.
type security struct {
	guard      *auth.Guard
	dial       link.Dialer // to other nodes
	gossipKeys [][]byte
}

func newSecurity(c Config) (security, error) {
	keys, dial, err := dialAsNode(c.KeyFile, c.Network)
	s := security{guard: auth.New(keys), dial: dial}
	if keys != nil {
		s.gossipKeys = keys.Gossip()
		c.Logger.Info("read the key file", "keys", strings.Join(keys.IDs(), ","))
	}
	return s, err
}

// dialAsNode returns the keys in a file, and how their holder calls a node. With
// no file there are no keys, and it dials in plain text.
func dialAsNode(keyFile string, network Network) (*trust.Keys, link.Dialer, error) {
	if keyFile == "" {
		return nil, network.Dial, nil
	}
	keys, err := trust.ReadKeys(keyFile)
	if err != nil {
		return nil, nil, fmt.Errorf("%w: %w", ErrConfig, err)
	}
	caller, err := keys.Caller(trust.Node)
	if err != nil {
		return nil, nil, err
	}
	return keys, caller.Dialer(network.Dial), nil
}

// open has the guard take the tokens of m's config.
func (s security) open(m *member) {
	s.guard.Open(auth.Member{
		Grant:   func(hash string) *grant.Grant { return m.Roster.Config().Token(hash) },
		Refresh: m.Roster.Refresh,
		NowMs:   func() int64 { return int64(m.Clock.Now()) },
	})
}

// certificate returns what the node presents if it has a key. It names every
// host by which the node can tell that it may be called.
func (n *Node) certificate() (tls.Certificate, error) {
	c, keys := n.config, n.security.guard.Keys()
	if keys == nil {
		return tls.Certificate{}, nil
	}
	hosts := append([]string{"localhost", "127.0.0.1", "::1"}, c.CertNames...)
	if name, _ := os.Hostname(); name != "" && !strings.ContainsFunc(name, func(r rune) bool { return r > unicode.MaxASCII }) {
		hosts = append(hosts, name)
	}
	for _, addr := range []string{c.Listen, n.Addr(), n.self.Addr, c.HTTP} {
		switch host, _, err := net.SplitHostPort(addr); {
		case err != nil: // HTTP is off
		case isWildcard(host):
			own, _ := thisMachine.addresses() // the advertised one is named in any case
			for _, ip := range own {
				hosts = append(hosts, ip.String())
			}
		default:
			hosts = append(hosts, host)
		}
	}
	cert, err := keys.Issue(trust.Node, hosts...)
	if err != nil {
		return cert, fmt.Errorf("%w: %w", ErrConfig, err)
	}
	return cert, nil
}
