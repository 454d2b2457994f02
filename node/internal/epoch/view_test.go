package epoch

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shoal/shoal/node/internal/statefile"
	"github.com/shoal/shoal/vclock"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func synced() error { return nil }

func viewOf(t *testing.T, s state) *View {
	t.Helper()
	path := filepath.Join(t.TempDir(), "epoch")
	must(t, statefile.Save(path, s))
	return open(t, path)
}

func open(t *testing.T, path string) *View {
	t.Helper()
	v, err := Open(path)
	must(t, err)
	return v
}

func wantSwept(t *testing.T, v *View, e vclock.Epoch, swept bool) {
	t.Helper()
	if gotEpoch, got := v.Swept(); gotEpoch != e || got != swept {
		t.Fatalf("the view is in epoch %d, swept %t; want %d, %t", gotEpoch, got, e, swept)
	}
}

func TestAdmit(t *testing.T) {
	for _, c := range []struct {
		readIn                 vclock.Epoch
		admitted, late, serves bool
	}{
		{0, false, false, true},
		{3, false, false, true},
		{4, true, true, true},
		{5, true, false, true},
		{6, true, false, true},
		{7, false, false, false},
	} {
		v := viewOf(t, state{Epoch: 5})
		now, late, f := v.Admit(c.readIn)
		if (f == nil) != c.admitted || late != c.late || c.admitted && now != 5 || (v.Refusal() == nil) != c.serves {
			t.Errorf("in epoch 5 Admit gave %d, %t, %v, and then Refusal %v; want %+v", now, late, f, v.Refusal(), c)
		}
	}
}

func TestWhileTheJournalSyncsTheNewEpochJudgesAndTheOldLabels(t *testing.T) {
	v := viewOf(t, state{Epoch: 5, Swept: true})
	must(t, v.Enter(6, func() error {
		wantSwept(t, v, 5, false)
		if now, late, f := v.Admit(5); now != 6 || !late || f != nil || v.Entered() != 6 {
			t.Errorf("Admit gave %d, %t, %v", now, late, f)
		}
		return nil
	}))
	wantSwept(t, v, 6, false)
}

func TestAFailedSyncLabelsNothingWithTheNewEpoch(t *testing.T) {
	v, broken := viewOf(t, state{Epoch: 5}), errors.New("broken")
	if err := v.Enter(6, func() error { return broken }); !errors.Is(err, broken) || v.Current() != 5 {
		t.Errorf("Enter gave %v, and the epoch is %d", err, v.Current())
	}
}

func TestWhatCannotBeStoredIsNotAnnounced(t *testing.T) {
	v := viewOf(t, state{Epoch: 5})
	must(t, os.RemoveAll(filepath.Dir(v.path)))
	if v.MarkSwept(5, 0) == nil || v.Enter(6, synced) == nil || v.Entered() != 5 {
		t.Error("the view changed without its file")
	}
	wantSwept(t, v, 5, false)
}

func TestASweepCountsForItsOwnEpochAndSurvivesARestart(t *testing.T) {
	path := filepath.Join(t.TempDir(), "epoch")
	must(t, Create(path))
	v := open(t, path)
	must(t, v.Enter(1, synced))
	must(t, v.MarkSwept(0, 0))
	wantSwept(t, open(t, path), 1, false)
	must(t, v.MarkSwept(1, 0))
	wantSwept(t, open(t, path), 1, true)
}

func TestADamagedFileIsNotTakenForEpochZero(t *testing.T) {
	path := filepath.Join(t.TempDir(), "epoch")
	must(t, os.WriteFile(path, []byte(`{"epoch": 5}`), 0o600))
	if _, err := Open(path); !errors.Is(err, statefile.ErrDamaged) {
		t.Errorf("Open gave %v", err)
	}
}

func TestAnOldCopyRefusesEverythingUntilItIsEmptied(t *testing.T) {
	v := viewOf(t, state{Epoch: 5})
	if f := v.Hear(7); f == nil || !strings.Contains(f.Message, "old copy") {
		t.Fatalf("Hear gave %v", f)
	}
	if _, _, f := v.Admit(5); f == nil || v.Hear(5) == nil {
		t.Error("word from its own epoch was accepted")
	}

	must(t, MarkEmptied(v.path))
	v = open(t, v.path)
	if f := v.Hear(7); f == nil || strings.Contains(f.Message, "old copy") {
		t.Fatalf("once emptied, Hear gave %v", f)
	}
	must(t, v.Enter(7, synced))
	if v.Hear(8) != nil || open(t, v.path).Refusal() != nil {
		t.Errorf("in step again, the view refuses: %v", v.Refusal())
	}
}
