package journal_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/shoal/shoal/chaos/simdisk"
)

func TestEntriesGatherOnlyWhileManyRequestsAreOpenAndOnlyBriefly(t *testing.T) {
	for name, c := range map[string]struct {
		open, entries int
		pause, want   time.Duration
	}{
		"few requests":          {open: 31, entries: 1},
		"many requests":         {open: 32, entries: 1, want: time.Millisecond},
		"one entry too few":     {open: 100, entries: 49, want: time.Millisecond},
		"enough entries":        {open: 100, entries: 50},
		"long after the last":   {open: 100, entries: 1, pause: time.Millisecond},
		"a little after a sync": {open: 100, entries: 1, pause: time.Millisecond / 4, want: 3 * time.Millisecond / 4},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				o := &owner{t: t}
				j := o.mustOpen(simdisk.New(1).Files())
				defer j.Close()
				must(t, o.write(j, 1))
				j.Expect(func() int { return c.open })
				time.Sleep(c.pause)
				for range 2 {
					began := time.Now()
					for range c.entries {
						_, err := j.Append(nil)
						must(t, err)
						synctest.Wait()
					}
					if must(t, j.Wait(j.Last())); time.Since(began) != c.want {
						t.Errorf("the sync took %v, want %v", time.Since(began), c.want)
					}
					time.Sleep(c.pause)
				}
			})
		})
	}
}
