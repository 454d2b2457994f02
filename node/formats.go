package node

import (
	"github.com/shoal/shoal/client/link"
	"github.com/shoal/shoal/node/internal/cluster"
	"github.com/shoal/shoal/store"
)

// The formats that this release writes. It opens these and all earlier ones, and
// refuses later ones.
const (
	DirectoryFormat = dirFormat
	StoreFormat     = store.Format
	ConfigFormat    = cluster.Format
)

// Protocol is the version of the links between members, and from the Go client.
// Both ends must have the same.
const Protocol = link.Protocol
