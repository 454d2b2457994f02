package node

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"time"
)

// A machine tells which addresses it has, and which a name has.
type machine struct {
	interfaces func() ([]net.Addr, error)
	lookUp     func(ctx context.Context, network, host string) ([]netip.Addr, error)
}

var thisMachine = machine{net.InterfaceAddrs, net.DefaultResolver.LookupNetIP}

// isWildcard reports whether listening on host means on all addresses.
func isWildcard(host string) bool { return host == "" || net.ParseIP(host).IsUnspecified() }

// advertised returns where others are told to find a node that is bound to the
// given addresses. It is never a wildcard, which each would take for itself.
func advertised(c Config, listen, gossip string, m machine) (addr, gossipAddr string, err error) {
	for _, given := range []string{c.Advertise, c.AdvertiseGossip} {
		if host, port, _ := split(given); given != "" && (isWildcard(host) || port == 0) {
			return "", "", fmt.Errorf("others cannot reach the node at %q; advertise one host, and its port", given)
		}
	}
	_, listenPort, _ := split(listen)
	host, port, _ := split(cmp.Or(c.Advertise, listen))
	if isWildcard(host) {
		if host, err = m.soleAddress("--advertise"); err != nil {
			return "", "", err
		}
	}
	addr = net.JoinHostPort(host, strconv.Itoa(port))
	gossipHost, gossipPort, _ := split(gossip)
	if c.AdvertiseGossip != "" || !isWildcard(gossipHost) {
		return addr, cmp.Or(c.AdvertiseGossip, gossip), nil
	}
	if gossipPort == listenPort+1 { // what maps the one port is taken to map the next
		gossipPort = port + 1
	}
	gossipHost, err = m.addressOf(host)
	return addr, net.JoinHostPort(gossipHost, strconv.Itoa(gossipPort)), err
}

// addressOf returns the IP address for a host of this machine, since gossip
// takes no names.
func (m machine) addressOf(host string) (string, error) {
	if _, err := netip.ParseAddr(host); err == nil {
		return host, nil
	}
	const patience = 5 * time.Second
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	// A new machine's name may not be known yet, and many give their own name a
	// loopback address.
	ips, _ := m.lookUp(ctx, "ip", host)
	if ips = preferred(slices.DeleteFunc(ips, func(ip netip.Addr) bool { return ip.IsLoopback() && host != "localhost" })); len(ips) == 1 {
		return ips[0].String(), nil
	}
	return m.soleAddress("--advertise-gossip")
}

// addresses returns those at which other machines may reach m.
func (m machine) addresses() (ips []netip.Addr, err error) {
	addrs, err := m.interfaces()
	for _, a := range addrs {
		if prefix, err := netip.ParsePrefix(a.String()); err == nil && prefix.Addr().IsGlobalUnicast() {
			ips = append(ips, prefix.Addr())
		}
	}
	return ips, err
}

// soleAddress makes no guess among several, since a wrong one would form a
// cluster whose members cannot reach each other.
func (m machine) soleAddress(flag string) (string, error) {
	ips, err := m.addresses()
	switch ips = preferred(ips); {
	case err != nil:
		return "", fmt.Errorf("cannot list this machine's addresses, so give %s: %w", flag, err)
	case len(ips) == 0:
		return "127.0.0.1", nil
	case len(ips) > 1:
		return "", fmt.Errorf("the node listens on all of %v; say with %s which one others should use", ips, flag)
	}
	return ips[0].String(), nil
}

// preferred returns the IPv4 addresses, if there are any, and else all.
func preferred(ips []netip.Addr) (v4 []netip.Addr) {
	for _, ip := range ips {
		if ip = ip.Unmap(); ip.Is4() {
			v4 = append(v4, ip)
		}
	}
	if v4 == nil {
		return ips
	}
	return v4
}
