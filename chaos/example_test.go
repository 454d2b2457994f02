package chaos_test

import (
	"testing"
	"time"

	"github.com/shoal/shoal/chaos"
	"github.com/shoal/shoal/chaos/nemesis"
	"github.com/shoal/shoal/chaos/workload"
)

func ExampleCluster_Record() {
	var t *testing.T // the test's
	chaos.Run(t, chaos.Config{Nodes: 5}, func(_ *testing.T, c *chaos.Cluster) {
		r := c.Record()
		r.Unleash(nemesis.Config{Duration: time.Minute}, r.Mix(workload.Config{}))
		r.Check()
	})
}

func ExampleCheckMerge() {
	var t *testing.T // the test's
	highScore := func(a, b int) int { return max(a, b) }
	chaos.CheckMerge(t, highScore, 0, 7, 12)
}
