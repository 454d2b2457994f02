package healing

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/shoal/shoal/chaos"
	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/wire"
)

// The write was on nodes 0 and 2. With 2 wiped, it is only on 0.
func TestTheLastHolderOfAWriteIsNotRemovedWithoutForce(t *testing.T) {
	chaos.Run(t, chaos.Config{}, func(t *testing.T, c *chaos.Cluster) {
		c.Stop(1)
		if err := c.Client(0).Bucket(wire.DefaultBucket).Put(t.Context(), "k", []byte("v")); err != nil {
			t.Fatal(err)
		}
		c.Stop(0)
		c.Wipe(2)
		c.Restart(1)
		time.Sleep(10 * time.Second)
		if _, err := c.Client(1).Remove(t.Context(), false, c.Name(0)); !errors.Is(err, client.ErrPrecondition) || !strings.Contains(err.Error(), "not yet refilled") {
			t.Errorf("the removal gave %v", err)
		}
	})
}

// The full owner must fill the writes that it missed before it may drop anything.
func TestAMemberWithAFullDiskDoesNotHoldUpAJoin(t *testing.T) {
	chaos.Run(t, chaos.Config{}, func(t *testing.T, c *chaos.Cluster) {
		b := c.Client(0).Bucket(wire.DefaultBucket)
		c.FillDisk(2)
		for i := range 60 {
			if err := b.Put(t.Context(), fmt.Sprint(i), []byte("v")); err != nil {
				t.Fatal(err)
			}
		}
		c.BeginAdd()
		time.Sleep(20 * time.Second)
		if s := c.Status(3); s.State != wire.MemberStatus_ACTIVE || !c.Status(2).DiskFull {
			t.Errorf("the joiner is %v", s.State)
		}
	})
}
