package disk

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/shoal/shoal/store/journal"
)

// ErrInUse reports a directory that another store has open.
var ErrInUse = errors.New("the data directory is in use; stop the other node, or give this one a directory of its own")

// Format is the newest format of directory that this release opens.
const Format = 1

const (
	formatFile  = "FORMAT"
	formatText  = "shoal store format %d\n"
	currentText = "data.%d\n"
	// damagedName is where files that Badger cannot open at all are left for
	// an operator. Only the latest such set is kept.
	damagedName = "damaged"
)

// A directory is a store's locked home.
type directory struct {
	path       string
	lock       *os.File
	generation int // names the Badger directory in use; rises with each salvage
}

func openDirectory(path string) (*directory, error) {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, err
	}
	lock, err := os.OpenFile(filepath.Join(path, "LOCK"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	d := &directory{path: path, lock: lock}
	if err = unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		err = ErrInUse
	}
	if err == nil {
		err = d.readFormat()
	}
	if err != nil {
		return nil, errors.Join(err, d.close())
	}
	return d, nil
}

// close unlocks first, as a child that is being started may share the file.
func (d *directory) close() error {
	return errors.Join(unix.Flock(int(d.lock.Fd()), unix.LOCK_UN), d.lock.Close())
}

func (d *directory) data(generation int) string {
	return filepath.Join(d.path, fmt.Sprintf("data.%d", generation))
}

// generations lists the Badger directories that exist.
func (d *directory) generations() (all []int, err error) {
	entries, err := os.ReadDir(d.path)
	for _, e := range entries {
		var n int
		if _, err := fmt.Sscanf(e.Name()+"\n", currentText, &n); err == nil {
			all = append(all, n)
		}
	}
	return all, err
}

func (d *directory) readFormat() error {
	all, err := d.generations()
	if err != nil {
		return err
	}
	text, err := os.ReadFile(filepath.Join(d.path, formatFile))
	if errors.Is(err, fs.ErrNotExist) {
		if len(all) > 0 {
			return fmt.Errorf("there is data but no %s file; put it back, or empty the directory and join as a new member", formatFile)
		}
		return errors.Join(d.use(1), journal.SyncDir(filepath.Dir(d.path)))
	} else if err != nil {
		return err
	}
	var version int
	_, err = fmt.Sscanf(string(text), formatText+currentText, &version, &d.generation)
	if version > Format {
		return fmt.Errorf("the data has format %d and this release reads only format %d; run a newer release", version, Format)
	}
	if err != nil || string(text) != formatContent(d.generation) {
		return fmt.Errorf("the %s file is unreadable; put it back, or empty the directory and join as a new member", formatFile)
	}
	// A salvage that was cut short leaves the generation before or after. They
	// are leftovers only if the one in use is there.
	if _, err := os.Stat(d.data(d.generation)); err == nil {
		return errors.Join(os.RemoveAll(d.data(d.generation-1)), os.RemoveAll(d.data(d.generation+1)))
	}
	return nil
}

func formatContent(generation int) string {
	return fmt.Sprintf(formatText+currentText, Format, generation)
}

// use durably makes generation the one in use.
func (d *directory) use(generation int) error {
	path := filepath.Join(d.path, formatFile)
	if err := writeFile(path+".new", os.O_CREATE|os.O_TRUNC, []byte(formatContent(generation))); err != nil {
		return err
	}
	if err := os.Rename(path+".new", path); err != nil {
		return err
	}
	d.generation = generation
	return journal.SyncDir(d.path)
}

// setAside moves the Badger directory out of use.
func (d *directory) setAside() error {
	aside := filepath.Join(d.path, damagedName)
	if err := os.RemoveAll(aside); err != nil {
		return err
	}
	return os.Rename(d.data(d.generation), aside)
}

func writeFile(path string, flags int, b []byte) error {
	f, err := os.OpenFile(path, os.O_WRONLY|flags, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(b)
	return errors.Join(err, f.Sync(), f.Close())
}

// eachFile calls visit, in order of name, for the files in dir that have the
// given suffix. Files may vanish meanwhile, and are then left out.
func eachFile(dir, suffix string, visit func(path string, info fs.FileInfo)) {
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		if !strings.HasSuffix(e.Name(), suffix) {
			continue
		}
		if info, err := e.Info(); err == nil {
			visit(filepath.Join(dir, e.Name()), info)
		}
	}
}

// allocated returns the space that a file takes. Badger's files are sparse.
func allocated(info fs.FileInfo) int64 { return info.Sys().(*syscall.Stat_t).Blocks * 512 }
