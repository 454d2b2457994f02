package journal

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"testing"
)

// The input gets a right checksum, which a fuzzer would never find.
func FuzzAnyHeadIsOpenedOrRefused(f *testing.F) {
	good := head{Segments: [Segments]segment{{Salt: 1, First: 1}}}
	f.Add(good.encode(), []byte{})
	good.Synced, good.Segments[0].Size, good.Segments[1] = 5, 1<<60, segment{Salt: 2, First: 3, Size: -1}
	f.Add(good.encode(), []byte("segment"))
	f.Fuzz(func(t *testing.T, fields, first []byte) {
		var h head
		if _, err := binary.Decode(fields, binary.LittleEndian, &h); err != nil {
			return
		}
		dir := t.TempDir()
		for name, content := range map[string][]byte{"journal.head": h.encode(), "journal.0": first} {
			if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
				t.Fatal(err)
			}
		}
		damaged := false
		j, err := Open(Options{
			Files: OS{}, Dir: dir, SegmentBytes: 1 << 10, Existed: true,
			Replay: func(Seq, []byte) error { return nil },
			Damaged: func(error) error {
				damaged = true
				return nil
			},
		})
		if err != nil {
			return
		}
		defer j.Close()
		if h.Synced > j.Last() && !damaged {
			t.Errorf("entry %d was synced, and the journal ends at %d with no word of damage", h.Synced, j.Last())
		}
	})
}
