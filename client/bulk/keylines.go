package bulk

import (
	"encoding/binary"
	"hash/maphash"
	"os"
	"slices"
)

const (
	// keyMemoryBytes holds about 380,000 keys.
	keyMemoryBytes = 8 << 20
	pageBytes      = 4 << 10
	// A slot is 88 bits of a key's hash and 40 of its line. The chance that two
	// of a billion keys are taken for each other is under 1 in 600 million.
	slotBytes = 16
	lineBits  = 40
)

// keyLines remembers the line on which each key first came. It is a hash table
// of pages that moves to a temporary file when it outgrows its memory. The low
// bits of a hash choose the page, and the table doubles when a page is full.
type keyLines struct {
	seeds       [2]maphash.Seed
	memoryBytes int64
	pages       int64
	memory      []byte
	file        *os.File // nil while the table is in memory
	scratch     [pageBytes]byte
}

func newKeyLines(memoryBytes int64) *keyLines {
	return &keyLines{
		seeds:       [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()},
		memoryBytes: memoryBytes, pages: 1, memory: make([]byte, pageBytes),
	}
}

// add returns the line on which key first came, or 0 if that is this one.
func (k *keyLines) add(key string, line int) (first int, err error) {
	hash, check := maphash.String(k.seeds[0], key), maphash.String(k.seeds[1], key)>>lineBits
	for {
		number := int64(hash) & (k.pages - 1)
		page, err := k.read(number)
		if err != nil {
			return 0, err
		}
		for at := 0; at < pageBytes; at += slotBytes {
			slot := page[at : at+slotBytes]
			switch rest := binary.LittleEndian.Uint64(slot[8:]); {
			case rest == 0: // no line is 0
				binary.LittleEndian.PutUint64(slot, hash)
				binary.LittleEndian.PutUint64(slot[8:], check<<lineBits|uint64(line))
				return 0, k.write(slot, number*pageBytes+int64(at))
			case rest>>lineBits == check && binary.LittleEndian.Uint64(slot) == hash:
				return int(rest & (1<<lineBits - 1)), nil
			}
		}
		if err := k.double(); err != nil {
			return 0, err
		}
	}
}

func (k *keyLines) read(number int64) ([]byte, error) {
	if k.file == nil {
		return k.memory[number*pageBytes:][:pageBytes], nil
	}
	_, err := k.file.ReadAt(k.scratch[:], number*pageBytes)
	return k.scratch[:], err
}

func (k *keyLines) write(data []byte, offset int64) (err error) {
	if k.file == nil {
		copy(k.memory[offset:], data)
	} else {
		_, err = k.file.WriteAt(data, offset)
	}
	return err
}

// double splits every page in two, by the next bit of its hashes.
func (k *keyLines) double() error {
	if err := k.makeRoom(2 * k.pages * pageBytes); err != nil {
		return err
	}
	var halves [2][pageBytes]byte
	for number := range k.pages {
		page, err := k.read(number)
		if err != nil {
			return err
		}
		var used [2]int
		for at := 0; at < pageBytes && binary.LittleEndian.Uint64(page[at+8:]) != 0; at += slotBytes {
			half := min(binary.LittleEndian.Uint64(page[at:])&uint64(k.pages), 1)
			used[half] += copy(halves[half][used[half]:], page[at:at+slotBytes])
		}
		for half := range halves {
			clear(halves[half][used[half]:])
			if err := k.write(halves[half][:], (number+int64(half)*k.pages)*pageBytes); err != nil {
				return err
			}
		}
	}
	k.pages *= 2
	return nil
}

func (k *keyLines) makeRoom(size int64) (err error) {
	switch {
	case k.file != nil:
		return nil
	case size <= k.memoryBytes:
		k.memory = append(make([]byte, 0, size), k.memory...)[:size]
		return nil
	}
	if k.file, err = os.CreateTemp("", "shoal-keys-"); err != nil {
		return err
	}
	// With no name, the file goes however the process ends.
	if err := os.Remove(k.file.Name()); err != nil {
		return err
	}
	// One large write would make the kernel cache the file in large units,
	// which are slow to change a slot in.
	for page := range slices.Chunk(k.memory, pageBytes) {
		if _, err := k.file.Write(page); err != nil {
			return err
		}
	}
	k.memory = nil
	return nil
}

func (k *keyLines) close() {
	if k.file != nil {
		k.file.Close()
	}
}
