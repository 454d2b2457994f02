package node

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/shoal/shoal/node/internal/cluster"
	"github.com/shoal/shoal/node/internal/epoch"
	"github.com/shoal/shoal/node/internal/replica"
	"github.com/shoal/shoal/node/internal/statefile"
	"github.com/shoal/shoal/ring"
	"github.com/shoal/shoal/store"
)

// dirFormat is the newest format of data directory that this release opens.
const dirFormat = 1

// The files of a data directory.
const (
	identityFile = "identity"
	configFile   = "config"
	addressFile  = "addresses"
	voteFile     = "vote"
	treesFile    = "trees"
	storeFolder  = "store"
	// These say how old and how whole the records are, so they lie with them.
	unsureFile = storeFolder + "/unsure"
	epochFile  = storeFolder + "/epoch"
)

// An identity is made with its directory, so a wiped node is a new member.
type identity struct {
	Format int     `json:"format"`
	ID     ring.ID `json:"id"`
	Name   string  `json:"name"`
}

// A dataDir is an open data directory. Its store holds the lock.
type dataDir struct {
	path     string
	identity identity
	config   *cluster.Config // nil on a blank node
	marks    *replica.Marks
	store    *store.Store
}

// StoreDir returns the folder of a data directory that holds its records and
// hints. If it is removed while the node is stopped, the node keeps its place
// in the cluster, and refills itself from the other owners.
func StoreDir(dir string) string { return filepath.Join(dir, storeFolder) }

func (d *dataDir) file(name string) string { return filepath.Join(d.path, name) }

func openDataDir(c Config) (*dataDir, error) {
	d := &dataDir{path: c.Dir}
	if err := d.open(c); err != nil {
		if d.store != nil {
			d.store.Close()
		}
		return nil, fmt.Errorf("data directory %s: %w", c.Dir, err)
	}
	return d, nil
}

func (d *dataDir) open(c Config) error {
	if err := os.MkdirAll(d.path, 0o700); err != nil {
		return err
	}
	err := d.load(c.Name)
	if err != nil {
		return err
	}
	if d.marks, err = replica.OpenMarks(d.file(unsureFile)); err != nil {
		return err
	}
	d.store, err = store.Open(store.Options{
		Dir: StoreDir(d.path), Files: c.Files, Logger: c.Logger, MemoryBytes: c.MemoryBytes,
		Damaged: func(damage store.Damage) error {
			c.Logger.Error("found damaged data; refilling it from the other owners", "error", damage.Cause)
			return d.marks.Lose(partitionsOf(damage))
		},
	})
	if err != nil {
		return err
	}
	// Only now is the directory locked, so what another process wrote is read again.
	if err := d.load(c.Name); err != nil {
		return err
	}
	if d.config == nil {
		for _, err := range d.store.Snapshot(func() {}) {
			return cmp.Or(err, fmt.Errorf("it holds records, but its file %q is missing; put back a copy from another member", configFile))
		}
	}
	if d.identity.ID == 0 {
		return d.create(c.Name)
	}
	if _, err := statefile.Read(d.file(epochFile)); !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, statefile.ErrDamaged) {
		return err
	}
	c.Logger.Warn("the node's records are gone, or of unknown age; refilling them from the other owners")
	if err := d.marks.Lose(everything); err != nil {
		return err
	}
	return epoch.MarkEmptied(d.file(epochFile))
}

// create writes the identity last, so an identity with no epoch means a lost store.
func (d *dataDir) create(name string) error {
	if err := epoch.Create(d.file(epochFile)); err != nil {
		return err
	}
	d.identity = identity{Format: dirFormat, ID: ring.NewID(), Name: name}
	return statefile.Save(d.file(identityFile), d.identity)
}

var everything = ring.Range(0, ring.Partitions)

func partitionsOf(damage store.Damage) (partitions ring.Set) {
	if damage.Key == nil {
		return everything
	}
	if damage.Key.Space == store.Records {
		p, _ := ring.Locate(damage.Key.Name)
		partitions.Add(p)
	}
	return partitions
}

// load reads the identity and the config, if they are there.
func (d *dataDir) load(name string) error {
	switch found, err := statefile.Load(d.file(identityFile), &d.identity); {
	case d.identity.Format > dirFormat:
		return fmt.Errorf("it has format %d, and this release knows %d; upgrade Shoal", d.identity.Format, dirFormat)
	case err != nil:
		return err
	case found && d.identity.Name != name:
		return fmt.Errorf("it belongs to the node %q, not to %q; use that name, or another directory", d.identity.Name, name)
	}
	b, err := statefile.Read(d.file(configFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return fmt.Errorf("%w; put back a copy from another member", err)
	}
	if d.config, err = cluster.Parse(b); err != nil {
		return err
	}
	if !d.config.Serves(d.identity.ID) {
		return fmt.Errorf("%w: its file %q is of cluster %s, in which its file %q names no member; to join again, start on an empty directory",
			ErrRemoved, configFile, d.config.Cluster, identityFile)
	}
	return nil
}
