package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"

	"github.com/shoal/shoal/node"
	"github.com/shoal/shoal/ring"
)

const (
	// devShapeFile lets dev refuse flags that do not fit a stored cluster
	// before it starts a node. It is only a note: the nodes hold the truth.
	devShapeFile = "dev.json"
	// maxDevNodes is the number of one-letter names.
	maxDevNodes     = 26
	defaultDevNodes = 3
)

// A devShape is how a dev cluster began, and so which nodes dev runs.
// Zero is a field that was not given.
type devShape struct {
	Nodes count `json:"nodes"`
	N     count `json:"n"`
	// Port is kept because members look for each other where they last were.
	Port count `json:"port"`
}

// fit completes the shape that was asked for from the cluster in dir, if there
// is one, or else from the defaults.
func (s devShape) fit(dir string) (devShape, error) {
	if dir == "" {
		return devShape{}, usagef("--data is empty; name a directory")
	}
	stored, err := loadDevShape(dir)
	if err != nil {
		return devShape{}, err
	}
	shape := devShape{Nodes: cmp.Or(s.Nodes, stored.Nodes, defaultDevNodes), Port: cmp.Or(s.Port, stored.Port, defaultPort)}
	shape.N = cmp.Or(s.N, stored.N, min(node.DefaultN, shape.Nodes))
	switch highest := math.MaxUint16 - devPortStride*shape.Nodes; {
	case stored != devShape{} && shape != stored:
		return devShape{}, usagef("%s holds a cluster with --nodes %d --n %d --port %d; leave those flags out to run it, and add to it with \"shoal serve --join\"; or give another --data for a new cluster", dir, stored.Nodes, stored.N, stored.Port)
	case shape.Nodes > maxDevNodes:
		return devShape{}, usagef("--nodes %d is too many: dev runs from 1 to %d", shape.Nodes, maxDevNodes)
	case shape.Port > highest:
		return devShape{}, usagef("--port %d is impossible: for %s it must be from 1 to %d", shape.Port, counted(int(shape.Nodes), "node"), highest)
	case shape.N > shape.Nodes:
		return devShape{}, usagef("--n %d needs at least as many nodes, and --nodes is %d", shape.N, shape.Nodes)
	case shape.N > ring.MaxN:
		return devShape{}, usagef("--n %d is impossible: it must be from 1 to %d", shape.N, ring.MaxN)
	}
	return shape, nil
}

func loadDevShape(dir string) (shape devShape, err error) {
	path := filepath.Join(dir, devShapeFile)
	text, err := os.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return shape, nil
	case err != nil:
		return shape, err
	case len(text) == 0: // a crash came between its creation and its content
		return shape, nil
	case json.Unmarshal(text, &shape) != nil || shape.Nodes < 1 || shape.N < 1 || shape.Port < 1:
		return shape, fmt.Errorf("%s is damaged; delete it, and give the cluster's --nodes, --n and --port once", path)
	}
	return shape, nil
}

func (s devShape) save(dir string) error {
	if stored, err := loadDevShape(dir); err != nil || stored == s {
		return err
	}
	text, err := json.Marshal(s)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, devShapeFile), append(text, '\n'), 0o600)
}
