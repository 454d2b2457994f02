package node

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/shoal/shoal/node/internal/httpapi"
	"github.com/shoal/shoal/node/internal/metrics"
)

// NoHTTP is the Config.HTTP that turns the HTTP API and the dashboard off.
const NoHTTP = "off"

// checkHTTP fills in c.HTTP, once c.Listen and c.Gossip are known to be good.
func (c *Config) checkHTTP() error {
	if own := c.HTTPCertFile+c.HTTPKeyFile != ""; own && (c.HTTPCertFile == "" || c.HTTPKeyFile == "" || c.KeyFile == "") {
		return errors.New("a certificate for HTTP takes all of --http-cert, --http-key and --key-file")
	}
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
	if _, _, err := c.splitListen(c.HTTP); err != nil {
		return fmt.Errorf("HTTP: %w", err)
	}
	return nil
}

// listenForHTTP makes the HTTP server, which has no listener if HTTP is off.
func (n *Node) listenForHTTP(cert tls.Certificate) error {
	c := n.config
	options := httpapi.Options{Name: c.Name, Log: c.Logger, Guard: n.security.guard, Metrics: metrics.Handler(n.report)}
	switch {
	case c.HTTPCertFile != "":
		files := &certFiles{cert: c.HTTPCertFile, key: c.HTTPKeyFile, log: c.Logger, reread: rate.Sometimes{Interval: rereadInterval}}
		if err := files.read(); err != nil {
			return fmt.Errorf("%w: %w", ErrConfig, err)
		}
		options.TLS = &tls.Config{GetCertificate: files.get}
	case c.KeyFile != "":
		options.TLS = &tls.Config{Certificates: []tls.Certificate{cert}}
	}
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

// rereadInterval is how long HTTP may go on with a certificate that was replaced.
const rereadInterval = time.Minute

// certFiles are an operator's certificate, which unlike the node's own expires.
type certFiles struct {
	cert, key string
	log       *slog.Logger
	reread    rate.Sometimes
	current   atomic.Pointer[tls.Certificate]
}

func (f *certFiles) read() error {
	cert, err := tls.LoadX509KeyPair(f.cert, f.key)
	if err != nil {
		return fmt.Errorf("cannot use %s and %s as the certificate for HTTP: %w", f.cert, f.key, err)
	}
	f.current.Store(&cert)
	return nil
}

func (f *certFiles) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	f.reread.Do(func() {
		if err := f.read(); err != nil { // a renewal may be half done
			f.log.Warn("HTTP keeps the certificate that it has", "error", err)
		}
	})
	return f.current.Load(), nil
}

// HTTPAddr returns the address of the HTTP API and the dashboard, or "" if they are off.
func (n *Node) HTTPAddr() string {
	if n.httpListener == nil {
		return ""
	}
	return n.httpListener.Addr().String()
}
