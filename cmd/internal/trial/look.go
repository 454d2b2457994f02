package trial

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/shoal/shoal/chaos/check"
	"github.com/shoal/shoal/client/wire"
)

// A member that is asked about the cluster waits half of the deadline for the
// others, and then answers for those that it reached.
const (
	// glance is the deadline while links may be broken.
	glance = 300 * time.Millisecond
	// stare is the deadline when everyone should answer.
	stare = 5 * time.Second
)

func askStatus(ctx context.Context, admin wire.AdminClient, timeout time.Duration) (*wire.ClusterStatus, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return admin.Status(ctx, new(wire.StatusRequest))
}

// settled returns the status of a cluster with no open fault, and an error
// unless every member is up, sure of its data and rid of its hints.
func (c *cluster) settled(ctx context.Context) (*wire.ClusterStatus, error) {
	admin, _ := c.members[0].admin()
	if admin == nil {
		return nil, errors.New(c.members[0].Name() + " did not start again")
	}
	status, err := askStatus(ctx, admin, stare)
	if err != nil {
		return nil, err
	}
	if !status.AllUp || slices.ContainsFunc(status.Members, func(m *wire.MemberStatus) bool { return m.Hints > 0 || m.UnsurePartitions > 0 }) {
		return nil, errors.New(strings.Join(slices.Concat(status.Problems, status.Notes), "; "))
	}
	return status, nil
}

// copies is what each owner of one key was last seen to hold, by name.
type copies map[string][]*wire.Copy_Version

// inspect asks one member about key, and takes in the owners' answers. It
// returns the owners that did not answer.
func (held copies) inspect(ctx context.Context, admin wire.AdminClient, key string, timeout time.Duration) (silent []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	inspection, err := admin.Inspect(ctx, &wire.InspectRequest{Bucket: wire.DefaultBucket, Key: []byte(key)})
	for _, c := range inspection.GetCopies() {
		switch {
		case c.HintFor != "":
		case c.Error == "":
			held[c.Member] = c.Versions
		default:
			silent = append(silent, c.Member)
			if _, seen := held[c.Member]; !seen {
				held[c.Member] = nil
			}
		}
	}
	return silent, err
}

// live returns each owner's values, sorted. Owners purge tombstones and expired
// values each in its own time, so those are left out.
func (held copies) live(now time.Time) map[string][]string {
	owners := map[string][]string{}
	for owner, versions := range held {
		var values []string
		for _, v := range versions {
			if !v.Tombstone && (v.ExpiresMs == 0 || v.ExpiresMs > now.UnixMilli()) {
				values = append(values, string(v.Value))
			}
		}
		slices.Sort(values)
		owners[owner] = slices.Compact(values)
	}
	return owners
}

func differ(owners map[string][]string) bool {
	return len(slices.CompactFunc(slices.Collect(maps.Values(owners)), slices.Equal)) > 1
}

// refresh updates the copies of every owner that runs, whatever links are
// broken, by asking each that the ones before could not reach.
func (c *cluster) refresh(ctx context.Context, key string, held copies) {
	var unheard []string // nil until some member has named the owners
	for _, m := range c.members {
		admin, _ := m.admin()
		if admin == nil || unheard != nil && !slices.Contains(unheard, m.Name()) {
			continue
		}
		silent, err := held.inspect(ctx, admin, key, glance)
		if err != nil {
			continue
		}
		if unheard != nil {
			silent = slices.DeleteFunc(silent, func(name string) bool { return !slices.Contains(unheard, name) })
		}
		if unheard = silent; len(unheard) == 0 {
			return
		}
	}
}

// state reads every owner's copy of keys, in a cluster with no open fault.
func (c *cluster) state(ctx context.Context, keys []string) (*check.State, error) {
	const atOnce = 16
	admin, _ := c.members[0].admin()
	owners := make([]map[string][]string, len(keys))
	g, ctx := errgroup.WithContext(ctx)
	g.SetLimit(atOnce)
	for i, key := range keys {
		g.Go(func() error {
			held := copies{}
			silent, err := held.inspect(ctx, admin, key, stare)
			if len(silent) > 0 {
				err = fmt.Errorf("no answer from %s", strings.Join(silent, ", "))
			}
			if err != nil {
				return fmt.Errorf("inspect %q: %w", key, err)
			}
			owners[i] = held.live(time.Now())
			return nil
		})
	}
	if err := g.Wait(); err != nil {
		return nil, err
	}
	state := &check.State{Replicas: map[string]map[string][]string{}, At: time.Now()}
	for i, key := range keys {
		state.Replicas[key] = owners[i]
	}
	return state, nil
}
