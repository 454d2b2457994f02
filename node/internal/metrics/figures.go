package metrics

import (
	"maps"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/shoal/shoal/client/wire"
)

const (
	usPerSecond = 1e6
	msPerSecond = 1e3
)

func (s scrape) traffic(t *wire.Traffic) {
	for _, m := range t.Methods {
		// Prometheus misses the first rise of a counter that was not there before.
		outcomes := map[string]uint64{"busy": 0, "unavailable": 0, "indeterminate": 0, "quota": 0}
		maps.Copy(outcomes, m.Outcomes)
		for outcome, count := range outcomes {
			s.counter("requests", "Clients' requests that came in at this member, by any interface.", count, "method", m.Name, "outcome", outcome)
		}
		var count uint64
		within := map[float64]uint64{}
		for i, n := range m.LatencyCounts {
			if count += n; i < len(t.LatencyBoundsUs) {
				within[float64(t.LatencyBoundsUs[i])/usPerSecond] = count
			}
		}
		desc := describe("request_duration_seconds", "The time from a request's arrival to its answer, refusals included.", []string{"method", m.Name})
		s <- prometheus.MustNewConstHistogram(desc, count, float64(m.LatencySumUs)/usPerSecond, within)
	}
}

func (s scrape) state(r *Report) {
	s.gauge("member_info", "The member's name.", 1, "member", r.Name)
	s.gauge("members", "Members in the cluster's config.", float64(r.Members))
	s.gauge("members_unreachable", "Members that this one cannot reach.", float64(len(r.Unreachable)))
	s.gauge("problems", "Things about this member that need an operator; shoal status lists them.", float64(len(r.Problems)))
	s.gauge("config_version", "The version of the member's config.", float64(r.ConfigVersion))
	s.gauge("layout_changing", "Whether members are joining or leaving.", one(r.Changing))
	s.gauge("partitions_to_fill", "Partitions that it has yet to fill in a change of layout.", float64(r.FillPartitions)-float64(r.FilledPartitions))
	s.gauge("partitions_unsure", "Partitions in which it may have lost data, and counts for no read.", float64(r.UnsurePartitions))
	s.gauge("epoch", "The epoch. Deleted and expired keys free their space as it advances.", float64(r.Epoch))
	s.gauge("clock_skew_seconds", "How far its wall clock is ahead of the cluster's.", float64(r.SkewMs)/msPerSecond)
	s.gauge("hot_keys", "Keys whose requests are set apart; shoal hot names them.", float64(r.HotKeys))
	s.gauge("disk_used_bytes", "The space that its records, hints and journal take.", float64(r.DiskBytes))
	s.gauge("disk_free_bytes", "The room on its disk.", float64(r.FreeBytes))
	s.gauge("disk_full", "Whether it refuses writes for lack of room.", one(r.DiskFull))
	s.gauge("hints", "Hints that it holds for other members.", float64(r.Hints))
	s.gauge("hint_bytes", "The size of those hints.", float64(r.HintBytes))
	// Unset, it is the time since the start, so that a repair that never ends shows.
	repairAgeMs := r.Traffic.ElapsedMs
	if r.LastRepairAgoMs != nil {
		repairAgeMs = *r.LastRepairAgoMs
	}
	s.gauge("repair_age_seconds", "The time since it was last compared with every other owner, or else since it started.", float64(repairAgeMs)/msPerSecond)
	if !r.Counting {
		s.gauge("tombstones", "Its records that hold only deletes.", float64(r.Tombstones))
	}
}

func (s scrape) events(c *wire.Counters) {
	s.counter("hints_stored", "Hints that it took.", c.HintsStored)
	s.counter("hints_delivered", "Hints that it delivered.", c.HintsDelivered)
	s.counter("hints_dropped", "Hints that it left to repair.", c.HintsDropped)
	s.counter("exchanges", "Exchanges with other owners that it began and finished.", c.Exchanges)
	s.counter("records_exchanged", "Records that those sent or fetched.", c.RecordsExchanged)
	s.counter("exchange_bytes", "The bytes of those exchanges on the wire.", c.ExchangeBytes)
	s.counter("records_moved", "Records that it took or gave in changes of layout.", c.RecordsMoved)
	s.counter("move_bytes", "The bytes of those moves on the wire.", c.MoveBytes)
	s.counter("records_dropped", "Records that it dropped, as a former owner or with their bucket.", c.RecordsDropped)
	s.counter("records_purged", "Records that it forgot after a delete or an expiry.", c.RecordsPurged)
	s.counter("read_repairs", "Stale owners that its reads repaired.", c.ReadRepairs)
	s.counter("hedged_reads", "Reads that asked one more owner because another was slow.", c.HedgedReads)
	s.counter("second_rounds", "Overwrites that took a second round.", c.SecondRounds)
	s.counter("forwards", "Requests that it passed to an owner.", c.Forwards)
	s.counter("siblings_made", "Changes that left a record with more siblings than it had.", c.SiblingsMade)
	s.counter("damage_found", "Times that it found damaged or missing data.", c.DamageFound)
	s.counter("scrubs", "Passes over all its records.", c.Scrubs)
}

func (s scrape) limits(r *Report) {
	for _, b := range r.Buckets {
		if !r.Counting {
			s.gauge("bucket_keys", "The keys of a bucket that this member owns.", float64(b.Keys), "bucket", b.Name)
			s.gauge("bucket_bytes", "The size of those keys and their values.", float64(b.Bytes), "bucket", b.Name)
		}
		if b.Quota > 0 {
			s.gauge("bucket_quota_bytes", "A bucket's quota.", float64(b.Quota), "bucket", b.Name)
			s.gauge("bucket_quota_used_bytes", "The size of the whole bucket, as this member judges writes by it.", float64(b.Used), "bucket", b.Name)
		}
	}
	for reason, count := range map[string]uint64{"missing": r.NoCredential, "invalid": r.BadCredential} {
		s.counter("credentials_refused", "Requests that it refused for having no credential, or one that is not valid.", count, "reason", reason)
	}
	for _, t := range r.Tokens {
		s.gauge("token_requests_per_second", "A token's requests to this member in the last second.", float64(t.Used), "token", t.Name)
		s.counter("token_throttled", "Requests that this member refused for a token's rate.", t.Throttled, "token", t.Name)
		if t.Rate > 0 {
			s.gauge("token_limit_per_second", "A token's rate.", float64(t.Rate), "token", t.Name)
		}
	}
}
