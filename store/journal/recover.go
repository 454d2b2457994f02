package journal

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
)

// Options describes a journal, and what its owner knows of it.
type Options struct {
	Files Files
	Dir   string
	// SegmentBytes is the length at which a segment is full. A larger batch
	// lengthens its segment until that is reused.
	SegmentBytes int64

	// Existed says that the owner has opened this journal before.
	Existed bool
	// Applied is the number through which the owner has stored every entry.
	Applied Seq
	// Replay is given each later entry, in order. The bytes are only lent.
	Replay func(Seq, []byte) error
	// Damaged is called, before anything is overwritten, if entries that were
	// durable may be gone. The journal then goes on with the rest. It reports
	// the gap again at each Open until the owner has applied past it.
	Damaged func(cause error) error
}

// Open creates or recovers a journal. Every entry that it replays is durable
// when it returns.
func Open(o Options) (*Journal, error) {
	headFile, err := o.Files.Open(filepath.Join(o.Dir, "journal.head"))
	if err != nil {
		return nil, fmt.Errorf("open the journal: %w", err)
	}
	r := recovery{
		Options:  o,
		segments: &segments{files: o.Files, dir: o.Dir, segmentBytes: o.SegmentBytes, headFile: headFile},
		last:     o.Applied,
	}
	if err := r.run(); err != nil {
		return nil, errors.Join(fmt.Errorf("recover the journal: %w", err), r.close())
	}
	return start(r.segments), nil
}

type recovery struct {
	Options
	*segments
	last   Seq   // the highest number accounted for
	damage error // the first that was found
	buf    []byte
}

func (r *recovery) run() error {
	var found bool
	var err error
	if r.head, found, err = readHead(r.headFile); err != nil {
		return err
	}
	if found {
		err = r.replay()
	} else {
		err = r.checkNew()
	}
	if err == nil && r.damage != nil {
		err = r.Damaged(r.damage)
	}
	if err != nil {
		return err
	}
	r.head.Synced = r.last
	r.head.release(r.Applied)
	if !found {
		return r.begin(0, 0)
	}
	return r.writeHead()
}

func (r *recovery) damaged(format string, args ...any) {
	r.damage = cmp.Or(r.damage, fmt.Errorf(format, args...))
}

func (r *recovery) length(i int) (int64, error) {
	f, err := r.file(i)
	if err != nil {
		return 0, err
	}
	return f.Size()
}

// checkNew makes sure that a journal without a head never had one.
func (r *recovery) checkNew() error {
	size, err := r.length(0)
	if r.Existed || size > 0 {
		r.damaged("the journal's head file in %s is missing or unreadable", r.Dir)
	}
	return err
}

func (r *recovery) replay() error {
	if r.Applied < r.head.Released {
		r.damaged("the data files in %s end at change %d, but held %d", r.Dir, r.Applied, r.head.Released)
	}
	r.head.release(r.Applied)
	for i := range r.head.Segments {
		if err := r.checkLength(i); err != nil {
			return err
		}
	}
	newest := r.head.Synced
	for _, i := range r.head.live() {
		last, err := r.replaySegment(i)
		if err != nil {
			return err
		}
		newest = max(newest, last)
	}
	if newest < r.Applied {
		r.damaged("the journal in %s ends at change %d, but held %d", r.Dir, newest, r.Applied)
	}
	r.expect(r.head.Synced)
	return nil
}

func (r *recovery) checkLength(i int) error {
	seg := &r.head.Segments[i]
	if seg.Size == 0 {
		return nil
	}
	size, err := r.length(i)
	if size < seg.Size {
		r.damaged("%s has %d bytes, but had %d", r.path(i), size, seg.Size)
		seg.Size = size
	}
	return err
}

// expect takes note of proof that every entry through seq was durable.
func (r *recovery) expect(seq Seq) {
	if r.last < seq {
		r.damaged("the journal in %s has lost changes %d to %d", r.Dir, r.last+1, seq)
		r.last = seq
	}
}

// replaySegment replays the whole batches of segment i, leaves the write
// position after them, and returns the number of their last entry.
func (r *recovery) replaySegment(i int) (last Seq, err error) {
	size, err := r.length(i)
	if err != nil {
		return 0, err
	}
	r.current, r.offset = i, 0
	if size == 0 {
		return 0, nil
	}
	r.buf = slices.Grow(r.buf[:0], int(size))[:size]
	if n, err := r.open[i].ReadAt(r.buf, 0); n < len(r.buf) {
		return 0, err
	}
	seg := &r.head.Segments[i]
	var start int // of the last whole batch
	for b := range findBatches(r.buf, seg.Salt) {
		r.expect(b.first - 1)
		for seq, entry := range b.entries {
			last, start, r.offset = seq, b.start, int64(b.start+headerSize+len(b.body))
			if seq <= r.last {
				continue
			}
			if err := r.Replay(seq, entry); err != nil {
				return 0, err
			}
			r.last = seq
		}
	}
	seg.Size = max(seg.Size, r.offset)
	if last <= r.head.Synced {
		return last, nil
	}
	// If only the process ended, the last batch may be readable but not durable.
	// After a failed sync, it stays so unless it is written again.
	return last, writeSynced(r.open[i], r.buf[start:r.offset], int64(start))
}
