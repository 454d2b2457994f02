package bulk

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"
)

func TestEveryRepeatIsFoundInMemoryAndOnDisk(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	k := newKeyLines(4 * pageBytes)
	defer k.close()
	const count = 5000
	for line := 1; line <= 2*count; line++ {
		first, err := k.add(strconv.Itoa(line%count), line)
		if want := max(line-count, 0); err != nil || first != want {
			t.Fatalf("line %d: got %d and %v, want %d", line, first, err, want)
		}
	}
	if left, err := os.ReadDir(dir); k.file == nil || k.memory != nil || len(left) > 0 || err != nil {
		t.Errorf("the table is in file %v and %d bytes of memory, and left %v; error %v", k.file, len(k.memory), left, err)
	}
}

func TestNoRoomForKeysIsAnError(t *testing.T) {
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "missing"))
	k := newKeyLines(pageBytes)
	for line := 1; line <= pageBytes/slotBytes+1; line++ {
		if _, err := k.add(strconv.Itoa(line), line); (err != nil) != (line > pageBytes/slotBytes) {
			t.Fatalf("line %d: got %v", line, err)
		}
	}
}
