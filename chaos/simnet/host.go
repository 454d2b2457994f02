package simnet

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"syscall"
)

// ErrPoweredOff is the error of every call on a host that has lost power, and
// on what was opened through it. It matches [net.ErrClosed], so that accept and
// read loops end.
var ErrPoweredOff = fmt.Errorf("host lost power: %w", net.ErrClosed)

const (
	firstFreePort = 32768
	freePorts     = 28232
)

// A Host is one incarnation of a machine: it works until the machine's next
// power cut, and never again. The methods of [Network] accept any incarnation
// as the name of its machine.
type Host struct {
	network     *Network
	machine     *machine
	off         bool
	listeners   map[uint16]*listener
	packetConns map[uint16]*packetConn
	picked      int
}

func newHost(n *Network, m *machine) *Host {
	return &Host{network: n, machine: m, listeners: map[uint16]*listener{}, packetConns: map[uint16]*packetConn{}}
}

// IP returns the host's address.
func (h *Host) IP() string { return h.machine.ip.String() }

// LookupHost resolves an IP address or a name given to [Network.Name]. It has
// the signature of [net.Resolver.LookupHost].
func (h *Host) LookupHost(_ context.Context, name string) ([]string, error) {
	h.network.mu.Lock()
	defer h.network.mu.Unlock()
	if h.off {
		return nil, ErrPoweredOff
	}
	ip, err := h.lookup(name)
	if err != nil {
		return nil, err
	}
	return []string{ip.String()}, nil
}

// lookup takes an empty or unspecified address to mean this host.
func (h *Host) lookup(name string) (netip.Addr, error) {
	if m := h.network.names[name]; m != nil {
		return m.ip, nil
	}
	ip, err := netip.ParseAddr(name)
	switch {
	case name == "" || ip.Unmap().IsUnspecified():
		return h.machine.ip, nil
	case err != nil:
		return ip, &net.DNSError{Err: "no such host", Name: name, IsNotFound: true}
	}
	return ip.Unmap(), nil
}

func (h *Host) resolve(addr string) (netip.AddrPort, error) {
	if h.off {
		return netip.AddrPort{}, ErrPoweredOff
	}
	name, service, err := net.SplitHostPort(addr)
	if err != nil {
		return netip.AddrPort{}, err
	}
	port, err := strconv.ParseUint(service, 10, 16)
	if err != nil {
		return netip.AddrPort{}, &net.AddrError{Err: "invalid port", Addr: addr}
	}
	ip, err := h.lookup(name)
	return netip.AddrPortFrom(ip, uint16(port)), err
}

// bind returns the local address that addr asks for, if it is not among bound.
func bind[S any](h *Host, addr string, bound map[uint16]*S) (netip.AddrPort, error) {
	local, err := h.resolve(addr)
	switch {
	case err != nil:
		return local, err
	case local.Addr() != h.machine.ip:
		return local, syscall.EADDRNOTAVAIL
	case local.Port() == 0:
		return pickPort(h, bound)
	case bound[local.Port()] != nil:
		return local, syscall.EADDRINUSE
	}
	return local, nil
}

func pickPort[S any](h *Host, bound map[uint16]*S) (netip.AddrPort, error) {
	for range freePorts {
		port := uint16(firstFreePort + h.picked%freePorts)
		h.picked++
		if bound[port] == nil {
			return netip.AddrPortFrom(h.machine.ip, port), nil
		}
	}
	return netip.AddrPort{}, syscall.EADDRINUSE
}

// A socket is what listeners and connections of both kinds have in common.
type socket struct {
	host   *Host
	local  netip.AddrPort
	closed bool
}

// failure returns why the socket can no longer be used, or nil.
func (s *socket) failure() error {
	switch {
	case s.closed:
		return net.ErrClosed
	case s.host.off:
		return ErrPoweredOff
	}
	return nil
}
