package node

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"strconv"
	"time"

	"github.com/shoal/shoal/node/internal/cluster"
	"github.com/shoal/shoal/store/journal"
)

// ErrConfig is the class of errors that a different Config would avoid.
var ErrConfig = errors.New("bad configuration")

// The defaults of a Config.
const (
	DefaultListen         = "127.0.0.1:7420"
	DefaultHintBytes      = 256 << 20
	DefaultRepairInterval = 10 * time.Second
	DefaultEpochInterval  = time.Minute
)

// Config describes a node. Only Name and Dir are required.
type Config struct {
	// Name is what operators call the node. It cannot change once Dir is made.
	Name string
	// Dir is the data directory, which is made if need be.
	Dir string

	// KeyFile is the cluster's key, from "shoal keygen". With one, all traffic is
	// encrypted and clients need tokens. Without, the node listens on loopback only.
	KeyFile string
	// CertNames are more DNS names and IP addresses for the node's certificate,
	// such as a load balancer's. Shoal's own clients need none.
	CertNames []string
	// HTTPCertFile and HTTPKeyFile are PEM files with a certificate chain and its
	// private key, which HTTP presents in place of the node's own. They are read
	// again while the node runs, so they can be renewed.
	HTTPCertFile, HTTPKeyFile string

	// Listen is the gRPC address. Port 0 picks a free one.
	Listen string
	// Gossip is the address of gossip, on both TCP and UDP. The default is the
	// port after Listen's.
	Gossip string
	// HTTP is the address of the HTTP API and the dashboard, or NoHTTP. The
	// default is the port after Gossip's, or a free one if either of those is 0.
	HTTP string
	// Advertise is the gRPC address that others are told. The default is Listen or,
	// if that is all addresses, the machine's one address.
	Advertise string
	// AdvertiseGossip is the same for Gossip, as IP:PORT.
	AdvertiseGossip string

	// Join is the gRPC addresses of some members. A blank node asks them to admit
	// it, until one does. A member looks there for others that have moved.
	Join []string

	// Zone names the members that may fail together: a key's owners are spread
	// over zones. Weight, from 1 to 100, is the node's share of the data. A
	// member that starts with another zone or weight has its data moved to suit. One
	// that starts with none keeps what it has; a new one then has a weight of 1.
	Zone   string
	Weight int

	// MemoryBytes is the size of the store's cache, digests and memory table
	// together. The default is 80 MiB; with less, more reads go to the disk.
	MemoryBytes int64
	// HintBytes limits the disk space for writes that other members missed. Past
	// it, they wait for repair, and the node stands in for no one. Negative
	// keeps none.
	HintBytes int64
	// RepairInterval is the pause between exchanges with each other owner. A
	// shorter one closes gaps sooner, and costs more on a busy cluster.
	// Negative turns repair off, and the reclaiming of tombstones with it.
	RepairInterval time.Duration
	// EpochInterval is the least time that an epoch lasts. A tombstone is kept
	// for ten epochs, and each epoch costs an exchange with every other owner.
	// No value is unsafe, but one below a request's deadline can fail it.
	EpochInterval time.Duration

	// Logger gets the node's logs. By default there are none.
	Logger *slog.Logger
	// Network, Files and Now replace the real network, the journal's files and
	// the wall clock.
	Network Network
	Files   journal.Files
	Now     func() time.Time
}

// maxAddrBytes keeps an address within what gossip can carry.
const maxAddrBytes = 300

// withDefaults checks c and fills it in.
func (c Config) withDefaults() (Config, error) {
	c.Listen = cmp.Or(c.Listen, DefaultListen)
	c.HintBytes = max(cmp.Or(c.HintBytes, DefaultHintBytes), 0)
	c.RepairInterval = max(cmp.Or(c.RepairInterval, DefaultRepairInterval), 0)
	c.EpochInterval = cmp.Or(c.EpochInterval, DefaultEpochInterval)
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler)).With("node", c.Name)
	if c.Network == nil {
		c.Network = newRealNetwork(c.Listen)
	}
	if c.Now == nil {
		c.Now = time.Now
	}
	if err := c.check(); err != nil {
		return c, fmt.Errorf("%w: %w", ErrConfig, err)
	}
	return c, nil
}

func (c *Config) check() error {
	if err := (cluster.Member{Name: c.Name, Zone: c.Zone, Weight: cmp.Or(c.Weight, 1)}).Check(); err != nil {
		return err
	}
	switch {
	case c.Dir == "":
		return errors.New("no data directory given")
	case c.EpochInterval < 0:
		return fmt.Errorf("the epoch interval %v is negative", c.EpochInterval)
	}
	for _, addr := range c.Join {
		if _, _, err := split(addr); err != nil {
			return err
		}
	}
	host, port, err := c.splitListen(c.Listen)
	if err != nil {
		return err
	}
	if c.Gossip == "" {
		if port != 0 {
			port++
		}
		c.Gossip = net.JoinHostPort(host, strconv.Itoa(port))
	}
	if _, err := netip.ParseAddrPort(c.AdvertiseGossip); err != nil && c.AdvertiseGossip != "" {
		return fmt.Errorf("the advertised gossip address %q is not IP:PORT", c.AdvertiseGossip)
	}
	if _, _, err := c.splitListen(c.Gossip); err != nil {
		return err
	}
	if err := c.checkHTTP(); err != nil || c.Advertise == "" {
		return err
	}
	_, _, err = split(c.Advertise)
	return err
}

func split(addr string) (host string, port int, err error) {
	host, portText, err := net.SplitHostPort(addr)
	number, portErr := strconv.ParseUint(portText, 10, 16)
	if err != nil || portErr != nil || len(addr) > maxAddrBytes {
		return "", 0, fmt.Errorf("the address %q is not HOST:PORT, with a port up to 65535", addr)
	}
	return host, int(number), nil
}

// splitListen is split for an address to listen on.
func (c *Config) splitListen(addr string) (host string, port int, err error) {
	if host, port, err = split(addr); err == nil && c.KeyFile == "" && host != "localhost" && !net.ParseIP(host).IsLoopback() {
		err = fmt.Errorf(`cannot listen on %q without a cluster key: only loopback addresses such as 127.0.0.1 are allowed; make one with "shoal keygen", and give it with --key-file`, addr)
	}
	return host, port, err
}
