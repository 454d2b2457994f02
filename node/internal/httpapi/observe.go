package httpapi

import (
	"bytes"
	"cmp"
	"net/http"
	"runtime/pprof"
	"time"

	"github.com/shoal/shoal/client/wire"
)

const (
	metricsPath = "/metrics"
	// Profiles are at the paths that go tool pprof's users know. Importing
	// net/http/pprof would also put them on the default mux of any program that
	// embeds a node.
	profilesPath       = "/debug/pprof/"
	defaultProfileTime = 30 * time.Second
	profileType        = "application/octet-stream"
)

func (c *call) metrics() *problem {
	c.server.options.Metrics.ServeHTTP(c.w, c.r)
	return nil
}

func (c *call) cpuProfile() *problem {
	var profile bytes.Buffer
	if err := pprof.StartCPUProfile(&profile); err != nil {
		return problemOf(wire.Busy(time.Second, "the process is already taking a CPU profile"))
	}
	select {
	case <-c.ctx.Done():
	case <-time.After(cmp.Or(time.Duration(c.params.seconds)*time.Second, defaultProfileTime)):
	}
	pprof.StopCPUProfile()
	c.sendBody(http.StatusOK, profileType, profile.Bytes())
	return nil
}

// snapshot serves one of the runtime's named profiles.
func snapshot(name string) func(*call) *problem {
	return func(c *call) *problem {
		var profile bytes.Buffer
		if err := pprof.Lookup(name).WriteTo(&profile, 0); err != nil {
			return internal(err)
		}
		c.sendBody(http.StatusOK, profileType, profile.Bytes())
		return nil
	}
}
