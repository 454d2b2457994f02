package statefile

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestEveryFlippedBitAndEveryCutIsFound(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state")
	must(t, Write(path, []byte("a\nb")))
	good, err := os.ReadFile(path)
	must(t, err)
	spoilt := [][]byte{append(bytes.Clone(good), '\n')}
	for i := range good {
		spoilt = append(spoilt, good[:i])
		for bit := range 8 {
			flipped := bytes.Clone(good)
			flipped[i] ^= 1 << bit
			spoilt = append(spoilt, flipped)
		}
	}
	for _, b := range spoilt {
		must(t, os.WriteFile(path, b, 0o600))
		if content, err := Read(path); !errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), path) {
			t.Errorf("%q reads as %q, %v", b, content, err)
		}
	}
}

func TestAFileIsReplacedWholeOrNotAtAll(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state")
	want := func(text string) {
		t.Helper()
		var got string
		if found, err := Load(path, &got); err != nil || got != text || found != (text != "") {
			t.Errorf("loaded %q, %t, %v; want %q", got, found, err, text)
		}
	}
	want("")
	must(t, os.WriteFile(path+".new", []byte(strings.Repeat("left by a crash", 9)), 0o600))
	want("")
	must(t, Save(path, "first"))
	want("first")
	if info, err := os.Stat(path); err != nil || info.Mode().Perm()&0o077 != 0 {
		t.Errorf("others may read the file: %v, %v", info, err)
	}

	must(t, os.Mkdir(path+".new", 0o700))
	if err := Save(path, "second"); err == nil {
		t.Error("a save with nowhere to write succeeded")
	}
	want("first")
	if _, err := Load(path, new(int)); err == nil || !strings.Contains(err.Error(), path) {
		t.Errorf("loading another type gave %v", err)
	}

	must(t, Remove(path))
	must(t, Remove(path))
	want("")
}
