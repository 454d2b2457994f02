package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"

	"github.com/shoal/shoal/chaos"
)

// Run plays the story to out, and leaves no data behind however it ends.
func Run(ctx context.Context, out io.Writer) error {
	return play(ctx, out, chaos.Config{Nodes: nodes})
}

func play(ctx context.Context, out io.Writer, config chaos.Config) error {
	dir, err := os.MkdirTemp("", "shoal-demo-")
	if err != nil {
		return err
	}
	s, over := &stage{dir: dir}, make(chan struct{})
	go func() {
		defer close(over)
		defer s.clear()
		(&story{stage: s, ctx: ctx, out: out, cluster: chaos.Start(s, config)}).tell()
	}()
	if <-over; s.err != nil && ctx.Err() != nil {
		s.err = ctx.Err() // the step was cut short, and is not to blame
	}
	return errors.Join(s.err, os.RemoveAll(dir))
}

// A stage is to the story what a testing.T is to a test. It is a chaos.TB.
type stage struct {
	dir      string
	cleanups []func()
	err      error
}

func (*stage) Helper()             {}
func (*stage) Logf(string, ...any) {}
func (s *stage) Cleanup(f func())  { s.cleanups = append(s.cleanups, f) }
func (s *stage) TempDir() string   { return s.dir }
func (s *stage) Failed() bool      { return s.err != nil }

func (s *stage) Fatalf(format string, args ...any) {
	s.err = errors.New("the demo did not go as told: " + fmt.Sprintf(format, args...))
	runtime.Goexit()
}

func (s *stage) clear() {
	for _, cleanup := range slices.Backward(s.cleanups) {
		cleanup()
	}
}
