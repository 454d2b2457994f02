package node

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"strings"
	"testing"
)

func TestNoWildcardIsAdvertised(t *testing.T) {
	const all, allGossip, one, two = "[::]:7420", "[::]:7421", "127.0.0.1/8 fe80::1/64 2001:db8::1/64 192.0.2.1/24", "192.0.2.1/24 198.51.100.1/24"
	for _, c := range []struct{ listen, gossip, advertise, has, want string }{
		{"192.0.2.1:7420", "192.0.2.1:7421", "", two, "192.0.2.1:7420 192.0.2.1:7421"},
		{"192.0.2.1:7420", allGossip, "", two, "192.0.2.1:7420 192.0.2.1:7421"},
		{all, allGossip, "", one, "192.0.2.1:7420 192.0.2.1:7421"},
		{all, allGossip, "", "2001:db8::1/64", "[2001:db8::1]:7420 [2001:db8::1]:7421"},
		{all, allGossip, "", "127.0.0.1/8", "127.0.0.1:7420 127.0.0.1:7421"},
		{all, allGossip, "", two, "all of [192.0.2.1 198.51.100.1]; say with --advertise which"},
		{all, allGossip, "203.0.113.9:9000", two, "203.0.113.9:9000 203.0.113.9:9001"},
		{all, "[::]:5000", "203.0.113.9:9000", two, "203.0.113.9:9000 203.0.113.9:5000"},
		{all, allGossip, "known.example:7420", two, "known.example:7420 198.51.100.1:7421"},
		{all, allGossip, "own.example:7420", one, "own.example:7420 192.0.2.1:7421"},
		{all, allGossip, "new.example:7420", one, "new.example:7420 192.0.2.1:7421"},
		{all, allGossip, "new.example:7420", two, "say with --advertise-gossip which"},
		{all, allGossip, "0.0.0.0:7420", one, "advertise one host"},
		{all, allGossip, ":7420", one, "advertise one host"},
	} {
		m := machine{
			interfaces: func() (addrs []net.Addr, _ error) {
				for cidr := range strings.FieldsSeq(c.has) {
					ip, network, _ := net.ParseCIDR(cidr)
					addrs = append(addrs, &net.IPNet{IP: ip, Mask: network.Mask})
				}
				return addrs, nil
			},
			lookUp: func(_ context.Context, _, host string) ([]netip.Addr, error) {
				if ip := map[string]string{"known.example": "::ffff:198.51.100.1", "own.example": "127.0.1.1"}[host]; ip != "" {
					return []netip.Addr{netip.MustParseAddr(ip)}, nil
				}
				return nil, errors.New("no such host")
			},
		}
		addr, gossip, err := advertised(Config{Advertise: c.advertise}, c.listen, c.gossip, m)
		if got := addr + " " + gossip; err == nil && got != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v gave %q, %v", c, got, err)
		}
	}
}
