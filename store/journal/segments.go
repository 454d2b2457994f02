package journal

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
)

// A segment grows ahead of its batches, by as much as it holds, within these
// bounds. It is filled with zeros, because a sync that need not record new
// blocks is faster.
const (
	minGrowthBytes = 64 << 10
	maxGrowthBytes = 4 << 20
)

// segments is the journal's files, and the place where the next batch goes.
type segments struct {
	files        Files
	dir          string
	segmentBytes int64

	head     head // what the head file will say when it is next written
	headFile File
	open     [Segments]File // opened on first use
	current  int
	offset   int64
}

func newSalt() uint64 { return max(rand.Uint64(), 1) }

func (s *segments) path(i int) string { return filepath.Join(s.dir, fmt.Sprintf("journal.%d", i)) }

func (s *segments) file(i int) (File, error) {
	if s.open[i] == nil {
		f, err := s.files.Open(s.path(i))
		if err != nil {
			return nil, err
		}
		s.open[i] = f
	}
	return s.open[i], nil
}

func (s *segments) size() (bytes int64) {
	for _, seg := range s.head.Segments {
		bytes += seg.Size
	}
	return bytes
}

func (s *segments) writeHead() error { return s.head.write(s.headFile) }

// write makes b, whose final entry is last, durable.
func (s *segments) write(b *batch, last, released Seq) error {
	if s.offset > 0 && s.offset+b.size() > s.segmentBytes {
		if err := s.rotate(released); err != nil {
			return err
		}
	}
	f, err := s.file(s.current)
	if err != nil {
		return err
	}
	seg := &s.head.Segments[s.current]
	b.seal(seg.Salt, s.head.Synced+1)
	for p := range b.pieces(0) {
		if _, err := f.WriteAt(p, s.offset); err != nil {
			return err
		}
		s.offset += int64(len(p))
	}
	grew := s.offset > seg.Size
	if grew {
		ahead := min(max(s.offset, minGrowthBytes), maxGrowthBytes, max(s.segmentBytes-s.offset, 0))
		if err := writeZeros(f, s.offset, ahead); err != nil {
			return err
		}
		seg.Size = s.offset + ahead
	}
	if err := f.Sync(); err != nil {
		return err
	}
	s.head.Synced = last
	if grew {
		return s.writeHead()
	}
	return nil
}

func writeZeros(f File, at, n int64) error {
	zeros := make([]byte, min(n, minGrowthBytes))
	for end := at + n; at < end; at += int64(len(zeros)) {
		if _, err := f.WriteAt(zeros[:min(end-at, int64(len(zeros)))], at); err != nil {
			return err
		}
	}
	return nil
}

// rotate moves to the lowest free segment, so that a light load keeps to two
// files. If none is free, the current one goes on growing.
func (s *segments) rotate(released Seq) error {
	s.head.release(released)
	free := slices.IndexFunc(s.head.Segments[:], func(seg segment) bool { return seg.Salt == 0 })
	if free < 0 {
		return nil
	}
	return s.begin(free, s.segmentBytes)
}

// trim empties every segment. All entries must have been released.
func (s *segments) trim() error {
	s.head.release(s.head.Synced)
	s.head.Segments[s.current].Salt = 0
	return s.begin(0, 0)
}

// begin makes the free segment i current, and cuts those that were free to at
// most keep bytes. The head goes first: a file shorter than it says is damage.
func (s *segments) begin(i int, keep int64) error {
	var long []int
	for n := range s.head.Segments {
		if seg := &s.head.Segments[n]; seg.Salt == 0 && seg.Size > keep {
			seg.Size, long = keep, append(long, n)
		}
	}
	seg := &s.head.Segments[i]
	seg.Salt, seg.First = newSalt(), s.head.Synced+1
	s.current, s.offset = i, 0
	if err := s.writeHead(); err != nil {
		return err
	}
	for _, n := range long {
		if err := s.open[n].Truncate(keep); err != nil {
			return err
		}
	}
	return nil
}

func (s *segments) close() error {
	err := s.headFile.Close()
	for _, f := range s.open {
		if f != nil {
			err = errors.Join(err, f.Close())
		}
	}
	return err
}
