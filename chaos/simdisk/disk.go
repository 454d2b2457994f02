package simdisk

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/shoal/shoal/store/journal"
)

// ErrPoweredOff is the error of every call on what was opened before a power cut.
var ErrPoweredOff = errors.New("disk lost power")

const (
	// Roomy is the free space that a disk reports unless it is filled.
	Roomy = 1 << 40

	sectorSize = 512
)

// A Disk holds files across power cuts. It is safe for concurrent use.
type Disk struct {
	mu      sync.Mutex
	random  *rand.Rand
	files   map[string]*contents
	view    *view
	free    int64
	slow    time.Duration
	syncErr error
	lying   bool
}

// contents are a file as programs see it and as the medium holds it.
type contents struct {
	cached, durable image
	unsynced        []change
	settled         int // how many changes came before unsynced[0]
}

// New returns an empty disk. The seed decides what survives each power cut.
func New(seed uint64) *Disk {
	d := &Disk{random: rand.New(rand.NewPCG(seed, 0)), files: map[string]*contents{}, free: Roomy}
	d.view = newView(d)
	return d
}

// Files returns a view of the disk that works until the next power cut.
func (d *Disk) Files() journal.Files {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.view
}

// PowerCut kills every view and open file. Of each file's unsynced changes it
// keeps none, all, those up to some byte, or scattered sectors. Call
// [Disk.Files] to see what is left. The other faults stay in force.
func (d *Disk) PowerCut() {
	d.mu.Lock()
	defer d.mu.Unlock()
	close(d.view.off)
	d.view = newView(d)
	for _, path := range slices.Sorted(maps.Keys(d.files)) {
		f := d.files[path]
		for _, c := range d.survivors(f.unsynced) {
			f.durable.apply(c)
		}
		d.files[path] = &contents{cached: f.durable.clone(), durable: f.durable}
	}
}

func (d *Disk) survivors(unsynced []change) (kept []change) {
	if len(unsynced) == 0 {
		return nil
	}
	switch d.random.IntN(5) {
	case 0:
		return unsynced
	case 1:
		last := d.random.IntN(len(unsynced))
		torn := unsynced[last]
		return append(unsynced[:last:last], torn.part(0, d.random.Int64N(torn.length+1)))
	case 2:
		for _, c := range unsynced {
			if c.truncate && d.random.IntN(2) == 0 {
				kept = append(kept, c)
			}
			for sector := range c.blocks(sectorSize) {
				if d.random.IntN(2) == 0 {
					kept = append(kept, sector)
				}
			}
		}
	}
	return kept
}

// Slow makes each Sync take delay. Zero ends the fault.
func (d *Disk) Slow(delay time.Duration) { d.set(func() { d.slow = delay }) }

// Fill makes Free report that many bytes. Writes still succeed.
func (d *Disk) Fill(free int64) { d.set(func() { d.free = free }) }

// Unfill makes Free report [Roomy] again.
func (d *Disk) Unfill() { d.Fill(Roomy) }

// FailSync makes each Sync fail with err. Nil ends the fault. As on Linux, the
// changes that a failed Sync covered stay readable, but no later Sync saves them.
func (d *Disk) FailSync(err error) { d.set(func() { d.syncErr = err }) }

// LieAboutSync makes Sync succeed without saving anything. No store keeps its
// promises on such a disk: use it to see that a test notices.
func (d *Disk) LieAboutSync(lie bool) { d.set(func() { d.lying = lie }) }

func (d *Disk) set(fault func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	fault()
}

// Paths returns the paths of all files, sorted.
func (d *Disk) Paths() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Sorted(maps.Keys(d.files))
}

// FlipBit damages one bit, 0 to 7, of the byte at offset.
func (d *Disk) FlipBit(path string, offset int64, bit int) error {
	if bit < 0 || bit > 7 {
		return fmt.Errorf("damage %s: bit %d is not between 0 and 7", path, bit)
	}
	return d.damage(path, offset, func(m *image) { m.flip(offset, bit) })
}

// Truncate damages a file by cutting off everything from offset on.
func (d *Disk) Truncate(path string, offset int64) error {
	return d.damage(path, offset, func(m *image) { m.truncate(min(offset, m.size)) })
}

// damage reaches the medium too, but an unsynced write may yet cover it there.
func (d *Disk) damage(path string, offset int64, harm func(*image)) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	f := d.files[filepath.Clean(path)]
	if f == nil {
		return &fs.PathError{Op: "damage", Path: path, Err: fs.ErrNotExist}
	}
	if offset < 0 || offset >= f.cached.size {
		return fmt.Errorf("damage %s: offset %d is outside its %d bytes", path, offset, f.cached.size)
	}
	harm(&f.cached)
	harm(&f.durable)
	return nil
}
