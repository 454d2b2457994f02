package replica

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/shoal/shoal/node/internal/statefile"
	"github.com/shoal/shoal/ring"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openMarks(t *testing.T, dir string) *Marks {
	t.Helper()
	m, err := OpenMarks(filepath.Join(dir, "unsure"))
	must(t, err)
	return m
}

func wantUnsure(t *testing.T, m *Marks, from, to ring.Partition) {
	t.Helper()
	if got, _ := m.Unsure(); got != ring.Range(from, to) || m.Sure(from) != (from == to) {
		t.Fatalf("%d partitions are unsure, want those in [%d, %d)", got.Len(), from, to)
	}
}

func TestMarksAddUpAndLastUntilCleared(t *testing.T) {
	dir := t.TempDir()
	m := openMarks(t, dir)
	wantUnsure(t, m, 0, 0)
	must(t, m.Lose(ring.Range(3, 5)))
	_, beforeSecond := m.Unsure()
	must(t, m.Lose(ring.Range(5, 6)))
	if len(m.News()) != 1 {
		t.Error("there is no news of the losses")
	}

	must(t, m.Clear(beforeSecond, ring.Set{}))
	wantUnsure(t, m, 3, 6)
	wantUnsure(t, openMarks(t, dir), 3, 6)

	_, losses := m.Unsure()
	must(t, m.Clear(losses, ring.Set{}))
	wantUnsure(t, m, 0, 0)
	wantUnsure(t, openMarks(t, dir), 0, 0)
}

func TestUnreadableMarksMeanAll(t *testing.T) {
	for _, write := range []func(string) error{
		func(path string) error { return os.WriteFile(path, []byte("damaged"), 0o600) },
		func(path string) error { return statefile.Write(path, []byte("too short")) },
	} {
		dir := t.TempDir()
		must(t, write(filepath.Join(dir, "unsure")))
		wantUnsure(t, openMarks(t, dir), 0, ring.Partitions)
	}
}

func TestAMarkThatCannotBeStoredFailsAndStillHolds(t *testing.T) {
	m := openMarks(t, filepath.Join(t.TempDir(), "gone"))
	if m.Lose(ring.Range(1, 2)) == nil {
		t.Error("Lose succeeded without its file")
	}
	wantUnsure(t, m, 1, 2)
}

func TestEveryStartAndEveryLossTakesANewActor(t *testing.T) {
	dir := t.TempDir()
	m := openMarks(t, dir)
	first := m.Actor()
	must(t, m.Lose(ring.Set{})) // as for a hint, which is in no partition
	if second, third := m.Actor(), openMarks(t, dir).Actor(); first == second || second == third || first == third {
		t.Errorf("the actors are %v, %v and %v", first, second, third)
	}
}
