package admin

import (
	"context"
	"time"

	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/client/wire/peerwire"
	"github.com/shoal/shoal/node/internal/cluster"
	"github.com/shoal/shoal/node/internal/quota"
	"github.com/shoal/shoal/node/internal/roster"
	"github.com/shoal/shoal/ring"
)

const (
	// quotaInterval is the pause between measurements of the buckets that have quotas.
	quotaInterval = time.Second
	// Status mentions a bucket from nearQuota of its quota. From atQuota it is a
	// problem, since a bucket stops short by up to the size of a write.
	nearQuota, atQuota = 0.8, 0.95
)

// limited returns a layout with only the buckets that have quotas.
func limited(c *cluster.Config) *ring.Layout {
	l := &ring.Layout{Buckets: map[uint32]*ring.Placement{}}
	for i := range c.Buckets {
		if b := &c.Buckets[i]; b.MaxBytes > 0 {
			l.Buckets[b.ID] = b.Placement()
		}
	}
	return l
}

// OwnUsage is the part of OwnStatus that measures the buckets that have quotas.
func (a *Admin) OwnUsage(context.Context, *peerwire.Empty) (*wire.MemberStatus, error) {
	c := a.Roster.Config()
	unsure, _ := a.Marks.Unsure()
	return &wire.MemberStatus{
		Up: a.Epochs.Refusal() == nil, Counting: !a.Trees.Built(), ConfigVersion: c.Version,
		UnsurePartitions: uint32(unsure.Len()), Holdings: a.holdings(limited(c)),
	}, nil
}

// FollowQuotas keeps the ledger current until ctx ends. While no bucket has a
// quota, it sends nothing.
func (a *Admin) FollowQuotas(ctx context.Context) {
	for {
		v := a.Roster.View()
		var again <-chan time.Time
		if len(limited(v.Config).Buckets) > 0 {
			a.Quotas.Set(a.readQuotas(ctx, v))
			again = time.After(quotaInterval)
		}
		select {
		case <-ctx.Done():
			return
		case <-v.Superseded():
		case <-again:
		}
	}
}

func (a *Admin) readQuotas(ctx context.Context, v *roster.View) map[uint32]quota.Reading {
	ctx, cancel := context.WithTimeout(ctx, quotaInterval)
	defer cancel()
	readings := map[uint32]quota.Reading{}
	for id := range limited(v.Config).Buckets {
		readings[id] = quota.Reading{Growth: a.Trees.Growth(id)}
	}
	reports := make([]*wire.MemberStatus, len(v.Members))
	a.eachMember(ctx, v, func(ctx context.Context, i int, m cluster.Member) {
		report, err := ask(ctx, a, m, peerwire.MethodUsage, a.OwnUsage, new(peerwire.Empty))
		// One with an older config may not know which buckets to report.
		report.Up = report.Up && err == nil && report.ConfigVersion >= v.Version
		reports[i] = report
	})
	for i := range v.Buckets {
		if b := &v.Buckets[i]; b.MaxBytes > 0 {
			readings[b.ID] = quota.Reading{Bytes: measure(v.Config, b, reports).Bytes, Growth: readings[b.ID].Growth}
		}
	}
	return readings
}

func (s verdict) judgeQuotas() {
	for _, b := range s.Buckets {
		if b.MaxBytes == 0 {
			continue
		}
		const text = "bucket %s holds %s, which is %.0f%% of its quota of %s"
		switch used := float64(b.Bytes) / float64(b.MaxBytes); {
		case used >= atQuota:
			s.problem(text+`, so writes that add to it may be refused; delete keys, or run "shoal bucket set %[1]s --max-bytes SIZE"`, b.Name, quota.Size(b.Bytes), 100*used, quota.Size(b.MaxBytes))
		case used >= nearQuota:
			s.note(text, b.Name, quota.Size(b.Bytes), 100*used, quota.Size(b.MaxBytes))
		}
	}
}
