package disk

import (
	"encoding/binary"
	"log/slog"
	"testing"
	"time"
)

// Badger has no hook in its compactions but a line of its log, which a new
// version may word differently.
func TestRoutineCompactionsRest(t *testing.T) {
	rested := make(chan struct{}, 1)
	e, err := openEngine(t.TempDir(), Options{Logger: slog.New(slog.DiscardHandler), MemTableBytes: MinMemTableBytes, Rest: func(time.Duration) {
		select {
		case rested <- struct{}{}:
		default:
		}
	}}, true)
	if err != nil {
		t.Fatal(err)
	}
	defer e.Close()
	batch, value := e.NewWriteBatch(), make([]byte, valueLogThreshold-1)
	for i := range (e.Opts().NumLevelZeroTables + 3) * MinMemTableBytes / len(value) {
		if err := batch.Set(binary.LittleEndian.AppendUint32([]byte{RecordTag}, uint32(i)), value); err != nil {
			t.Fatal(err)
		}
	}
	if err := batch.Flush(); err != nil {
		t.Fatal(err)
	}
	select {
	case <-rested:
	case <-time.After(30 * time.Second):
		t.Error("level 0 is full, and no compaction has rested")
	}
}
