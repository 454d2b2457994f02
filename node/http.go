package node

import (
	"fmt"
	"net"
	"strconv"

	"github.com/shoal/shoal/node/internal/httpapi"
)

// NoHTTP is the Config.HTTP that turns the HTTP API and the dashboard off.
const NoHTTP = "off"

// checkHTTP fills in c.HTTP, once c.Listen and c.Gossip are known to be good.
func (c *Config) checkHTTP() error {
	if c.HTTP == "" {
		host, listenPort, _ := split(c.Listen)
		_, port, _ := split(c.Gossip)
		if port++; listenPort == 0 || port == 1 {
			port = 0
		}
		c.HTTP = net.JoinHostPort(host, strconv.Itoa(port))
	}
	if c.HTTP == NoHTTP {
		return nil
	}
	if _, _, err := splitLoopback(c.HTTP); err != nil {
		return fmt.Errorf("HTTP: %w", err)
	}
	return nil
}

// listenForHTTP makes the HTTP server, which has no listener if HTTP is off.
func (n *Node) listenForHTTP() error {
	c := n.config
	options := httpapi.Options{Name: c.Name, Log: c.Logger}
	for _, addr := range []string{c.HTTP, c.Listen, c.Advertise} {
		if host, _, err := split(addr); err == nil {
			options.Hosts = append(options.Hosts, host)
		}
	}
	if n.http = httpapi.New(options); c.HTTP == NoHTTP {
		return nil
	}
	listener, err := c.Network.Listen(c.HTTP)
	if err != nil {
		return fmt.Errorf("cannot listen for HTTP on %s: %w; give HTTP another address, or %q", c.HTTP, err, NoHTTP)
	}
	n.httpListener = listener
	return nil
}

// HTTPAddr returns the address of the HTTP API and the dashboard, or "" if they are off.
func (n *Node) HTTPAddr() string {
	if n.httpListener == nil {
		return ""
	}
	return n.httpListener.Addr().String()
}
