package rebalance

import (
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/shoal/shoal/node/internal/cluster"
	"github.com/shoal/shoal/store"
)

// clear gets rid of what the member no longer owns and, if that was everything
// and it is leaving, takes it out of the cluster.
func (s *shift) clear(ctx context.Context) error {
	if !s.did(&s.tidy, s.view) {
		if err := s.dropFormer(ctx); err != nil {
			return err
		}
		s.tidy.Store(&s.term)
	}
	if s.self.Exit != cluster.Leaving || slices.Contains(s.view.Layout().StandIns, s.Self) {
		return nil
	}
	if _, err := s.Courier.DeliverAll(ctx); err != nil {
		return err
	}
	if s.Hints.Stats().Hints > 0 {
		return errWaiting
	}
	s.Shun(ctx)
	return s.propose(cluster.Depart(s.Self))
}

func (s *shift) dropFormer(ctx context.Context) error {
	if err := s.ready(); err != nil {
		return err
	}
	l := s.view.Layout()
	former := s.Trees.Former(l, s.Self)
	if former.Len() == 0 {
		return s.Store.Sync() // an earlier shift may have dropped the last
	}
	if err := s.Healer.HandOver(ctx, l, former); err != nil {
		return err
	}
	s.Marks.Renew()
	partitions, pace := former.Partitions(), s.Pacer()
	for p := range partitions.All() {
		err := s.drop(ctx, pace, s.Store.Partition(p), func(k store.Key) bool {
			placement := l.Buckets[k.Bucket]
			return placement != nil && former[placement.N()].Has(p)
		})
		if err != nil {
			return err
		}
	}
	s.Log.Info("handed over and dropped what the node no longer owns", "partitions", former.Len())
	return s.Store.Sync()
}

// purge deletes the records of the buckets that have been dropped.
func (s *shift) purge(ctx context.Context) error {
	pace := s.Pacer()
	for id := range s.view.Dropped() {
		if s.purged[id] {
			continue
		}
		if err := s.drop(ctx, pace, s.Store.Scan(store.Records, id, "", ""), func(store.Key) bool { return true }); err != nil {
			return err
		}
		s.purged[id] = true
		s.Trees.Forget(id)
	}
	return nil
}

// dropStep is how many records are looked at between rests.
const dropStep = 256

// drop deletes those of some records that pass a test.
func (s *shift) drop(ctx context.Context, pace func(context.Context) error, records iter.Seq2[store.Item, error], test func(store.Key) bool) error {
	seen := 0
	for item, err := range records {
		if err == nil && test(item.Key) {
			if err = s.Replica.Drop(ctx, item.Key, s.view.Version); err == nil {
				s.dropped.Add(1)
			}
		}
		if seen++; err == nil && seen%dropStep == 0 {
			err = pace(ctx)
		}
		if err != nil && !errors.Is(err, store.ErrCorrupt) { // the store has then dropped it
			return err
		}
	}
	return pace(ctx)
}
