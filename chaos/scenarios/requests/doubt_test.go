package requests

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/shoal/shoal/chaos"
	"github.com/shoal/shoal/client"
)

// wantWrittenOnce checks that the owners hold one version of key, and that no
// other member made one. A second copy of a Write would be a sibling.
func wantWrittenOnce(t *testing.T, c *chaos.Cluster, key string) {
	t.Helper()
	for _, i := range c.Owners(bucket, key) {
		if held := c.Replica(i, bucket, key); len(held.Values) != 1 || len(held.Record.Clock) != 1 {
			t.Errorf("%s holds %v, under the clock %v", c.Name(i), held, held.Record.Clock)
		}
	}
}

func TestAWriteWhoseReplyIsLostIsNeverSentAgain(t *testing.T) {
	chaos.Run(t, unhealed(4), func(t *testing.T, c *chaos.Cluster) {
		// The deadline is far off, so there is time for a retry once the link dies.
		write := func(b *client.Bucket, key string) {
			t.Helper()
			_, err := b.Write(within(t, time.Minute), key, []byte("v"), "")
			wantError(t, err, client.ErrIndeterminate, key, "may have been applied")
			mend(c)
			wantWrittenOnce(t, c, key)
		}
		owner := c.Owners(bucket, "direct")[0]
		b := via(t, c, owner)
		c.LoseReplies(owner, owner)
		write(b, "direct")

		// The owner answers the forwarder's ping, and its reply to the write is lost.
		owners := c.Owners(bucket, "forwarded")
		outsider := c.Others(owners...)[0]
		b = via(t, c, outsider)
		for _, i := range owners {
			c.SlowDisk(i, 100*time.Millisecond)
		}
		time.AfterFunc(50*time.Millisecond, func() { c.LoseReplies(outsider, owners[0]) })
		write(b, "forwarded")
	})
}

func TestAWriteThatIsCutShortSaysWhetherItWasSent(t *testing.T) {
	chaos.Run(t, unhealed(3), func(t *testing.T, c *chaos.Cluster) {
		for i := range 3 {
			c.SlowDisk(i, time.Second)
		}
		cl := c.Client(0)
		must(t, cl.Ping(t.Context()))
		write := func(ctx context.Context, key string, class, cause error) {
			t.Helper()
			_, err := cl.Bucket(bucket).Write(ctx, key, []byte("v"), "")
			if wantError(t, err, class); !errors.Is(err, cause) {
				t.Errorf("the error does not match %q: %v", cause, err)
			}
		}
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(100*time.Millisecond, cancel)
		write(ctx, "cancelled", client.ErrIndeterminate, context.Canceled)
		write(ctx, "cancelled before", client.ErrUnavailable, context.Canceled)

		c.LoseReplies(0, 0)
		write(within(t, 100*time.Millisecond), "timed out", client.ErrIndeterminate, context.DeadlineExceeded)
		c.Heal()

		time.AfterFunc(100*time.Millisecond, func() { cl.Close() })
		write(t.Context(), "closed", client.ErrIndeterminate, client.ErrClosed)
		must(t, cl.Close())
		write(t.Context(), "closed before", client.ErrUnavailable, client.ErrClosed)

		time.Sleep(noticeTime)
		for _, key := range []string{"cancelled", "timed out", "closed"} {
			wantWrittenOnce(t, c, key)
		}
		wantNowhere(t, c, "cancelled before")
		wantNowhere(t, c, "closed before")
	})
}

func TestAWriteThatArrivesAfterItsDeadlineIsNotApplied(t *testing.T) {
	chaos.Run(t, unhealed(3), func(t *testing.T, c *chaos.Cluster) {
		// The wall clocks say that the deadline is still an hour away.
		c.Skew(0, -time.Hour)
		late, timely, other := via(t, c, 0), via(t, c, 0), via(t, c, 1)
		c.Pause(0)
		landed := make(chan error)
		go func() { landed <- timely.Put(t.Context(), "timely", []byte("v")) }()
		wantError(t, late.Put(within(t, time.Second), "k", []byte("stale")), client.ErrIndeterminate)
		must(t, other.Put(t.Context(), "k", []byte("newer")))
		time.Sleep(time.Millisecond)

		// The links are still open, so both writes arrive now.
		c.Resume(0)
		must(t, <-landed)
		time.Sleep(time.Second)
		wantRead(t, other.With(client.All), "k", "newer")
	})
}

func TestAMemberThatIsBehindSaysBusyAndWritesNothing(t *testing.T) {
	chaos.Run(t, unhealed(1), func(t *testing.T, c *chaos.Cluster) {
		const stall = 20 * time.Second
		b, value := via(t, c, 0), make([]byte, 512<<10)
		c.SlowDisk(0, stall)
		keys := numbered("k", 200)
		taken := 0
		var err error
		for ; taken < len(keys); taken++ {
			if err = b.Put(within(t, time.Second), keys[taken], value, client.NoSync); err != nil {
				break
			}
		}
		wantError(t, err, client.ErrBusy, "retry")
		wantRead(t, b, keys[0], string(value))

		// A caller with time to wait gets through by itself.
		c.SlowDisk(0, 0)
		must(t, b.Put(within(t, 3*stall), "patient", value))
		wantKeys(t, b, "k", keys[:taken])
	})
}

func TestWritesGoRoundAnOwnerWhoseDiskIsStuck(t *testing.T) {
	chaos.Run(t, chaos.Config{}, func(t *testing.T, c *chaos.Cluster) {
		b, keys, value := via(t, c, 0), numbered("k", 40), string(make([]byte, 512<<10))
		c.SlowDisk(0, 20*time.Second)
		for _, key := range keys {
			must(t, b.Put(within(t, time.Second), key, []byte(value)))
		}
		last := keys[len(keys)-1]
		if held := c.Replica(1, bucket, last).Record; held.Clock[0].Actor == c.Replica(1, bucket, keys[0]).Record.Clock[0].Actor {
			t.Error("the stuck owner never became busy, and coordinated the last write too")
		}
		wantRead(t, b, last, value)
		c.SlowDisk(0, 0)
		time.Sleep(time.Minute)
		wantValues(t, c.Replica(0, bucket, last).Values, value)
	})
}
