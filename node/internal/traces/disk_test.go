package traces

import (
	"sync/atomic"
	"time"

	"github.com/shoal/shoal/store/journal"
)

// A stage knows whose code the script is running. Fake time passes only while
// everything waits, so if it does, that member is waiting for its disk.
type stage struct {
	running atomic.Pointer[member]
	timer   *time.Timer
}

// tick is short enough that no script lasts until a timer of the members fires.
const tick = time.Nanosecond

func newStage() *stage {
	s := new(stage)
	s.timer = time.AfterFunc(time.Hour, func() {
		if m := s.running.Load(); m != nil {
			s.timer.Reset(tick)
			select {
			case m.diskTurn <- struct{}{}:
			default:
			}
		}
	})
	return s
}

// enter runs m until leave is called.
func (s *stage) enter(m *member) (leave func()) {
	caller := s.running.Swap(m)
	s.timer.Reset(tick)
	return func() { s.running.Store(caller) }
}

// lazyFiles holds each write back until it is given a turn.
type lazyFiles struct {
	journal.Files
	turn <-chan struct{}
}

type lazyFile struct {
	journal.File
	turn <-chan struct{}
}

func (l lazyFiles) Open(path string) (journal.File, error) {
	f, err := l.Files.Open(path)
	return lazyFile{f, l.turn}, err
}

func (l lazyFile) WriteAt(b []byte, offset int64) (int, error) {
	<-l.turn
	return l.File.WriteAt(b, offset)
}
