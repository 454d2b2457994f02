package demo

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/shoal/shoal/chaos"
)

// A listener is told each line of the story.
type listener func(line string) error

func (l listener) Write(line []byte) (int, error) { return len(line), l(string(line)) }

// cutShort plays a story that must fail with the given words, and leave nothing.
func cutShort(ctx context.Context, t *testing.T, config chaos.Config, hear listener, want string) {
	t.Helper()
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	if err := play(ctx, hear, config); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("the story ended with %v, want %q", err, want)
	}
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
		t.Errorf("it left %v (%v)", left, err)
	}
}

func TestAnInterruptedStoryLeavesNothing(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	cutShort(ctx, t, chaos.Config{Nodes: nodes}, func(line string) error {
		if strings.Contains(line, "gives up") {
			cancel()
		}
		return nil
	}, "canceled")
}

func TestAClosedOutputEndsTheStory(t *testing.T) {
	cutShort(t.Context(), t, chaos.Config{Nodes: nodes}, func(string) error { return errors.New("broken pipe") }, "broken pipe")
}

func TestAClusterThatIsNotAsToldEndsTheStory(t *testing.T) {
	cutShort(t.Context(), t, chaos.Config{Nodes: nodes, N: 2}, func(line string) error {
		t.Errorf("it said %q", line)
		return nil
	}, "2 owners")
}
