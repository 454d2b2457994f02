package procs

import (
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
)

// Ports come from below the range that kernels give to outgoing connections,
// so that none is taken by a dialler while its server is starting or down.
const (
	lowestPort   = 10000
	highestPort  = 32000
	portAttempts = 100
)

// Loopback is the address of a port on 127.0.0.1.
func Loopback(port int) string {
	return "127.0.0.1:" + strconv.Itoa(port)
}

// FreePorts returns the first of count consecutive loopback ports that are free
// for both TCP and UDP. They are not reserved, so ask once for a whole cluster.
func FreePorts(count int) (int, error) {
	if count < 1 || count >= highestPort-lowestPort {
		return 0, fmt.Errorf("find %d free ports: ask for 1 to %d", count, highestPort-lowestPort-1)
	}
	var err error
	for range portAttempts {
		first := lowestPort + rand.IntN(highestPort-lowestPort-count)
		if err = probePorts(first, count); err == nil {
			return first, nil
		}
	}
	return 0, fmt.Errorf("find %d consecutive free ports: %w", count, err)
}

func probePorts(first, count int) error {
	for port := first; port < first+count; port++ {
		tcp, err := net.Listen("tcp", Loopback(port))
		if err != nil {
			return err
		}
		tcp.Close()
		udp, err := net.ListenPacket("udp", Loopback(port))
		if err != nil {
			return err
		}
		udp.Close()
	}
	return nil
}
