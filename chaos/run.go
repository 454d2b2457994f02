package chaos

import (
	"testing"
	"testing/synctest"
	"time"
)

// Run calls test with a new cluster on fake time, inside a testing/synctest
// bubble. Time moves only while every goroutine waits, and then at once, so
// ten minutes of partition take about a second. Within test there is no t.Run
// or t.Parallel, and real sockets keep time from moving: use Start for those.
func Run(t *testing.T, config Config, test func(t *testing.T, c *Cluster)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		// memberlist does not wait for its goroutines, and the bubble must.
		t.Cleanup(func() { time.Sleep(time.Minute) })
		test(t, start(t, config, fakeTime))
	})
}

// Start returns a new cluster on real time, which ends with the test. Its
// network is still in memory: reach it with Client, or with Addrs and Dialer.
func Start(t TB, config Config) *Cluster {
	t.Helper()
	return start(t, config, realTime)
}

// A tempo is the settings that depend on what time costs.
type tempo struct {
	repairInterval time.Duration
	// patience is how long the cluster is given to do anything.
	patience time.Duration
}

var (
	fakeTime = tempo{patience: 5 * time.Minute}
	realTime = tempo{repairInterval: time.Second, patience: time.Minute}
)
