package httpapi

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/node/internal/httpapi/dashboard"
	"github.com/shoal/shoal/ring"
)

// home is the dashboard, unless the caller would rather have JSON.
func (c *call) home() *problem {
	if c.quality(jsonType) > c.quality(htmlType) {
		return c.index()
	}
	c.w.Header().Set("Link", "<"+indexPath+`>; rel="index"`)
	page := dashboard.Page()
	c.sendPage(http.StatusOK, page.Policy, page.HTML)
	return nil
}

func (c *call) index() *problem {
	return c.send(http.StatusOK, "Shoal", struct {
		Shoal  string   `json:"shoal"`
		Node   string   `json:"node"`
		Routes []string `json:"routes"`
		Links  links    `json:"links"`
	}{"A leaderless key-value cluster", c.server.options.Name, c.server.routes, links{
		"dashboard": "/", "buckets": kvPath, "status": statusPath, "ring": ringPath, "health": healthPath, "ready": readyPath,
	}})
}

type probe struct {
	Status string `json:"status"`
}

func (c *call) health() *problem { return c.send(http.StatusOK, "Health", probe{"ok"}) }

// ready asks no other member: one that is cut off can still serve level any.
func (c *call) ready() *problem {
	if f := c.member.Unready(); f != nil {
		return problemOf(f.WithCode(wire.Code_UNAVAILABLE))
	}
	return c.send(http.StatusOK, "Readiness", probe{"ready"})
}

func (c *call) status() *problem {
	status, err := protojson.MarshalOptions{UseProtoNames: true, EmitDefaultValues: true}.Marshal(c.member.Status(c.ctx))
	if err != nil {
		return internal(err)
	}
	return c.send(http.StatusOK, "Status", struct {
		Node   string         `json:"node"`
		Links  links          `json:"links"`
		Status jsontext.Value `json:",embed"`
	}{c.server.options.Name, links{"up": indexPath, "ring": ringPath}, status})
}

// An arc is the partitions that have the same owners, in the same order.
type arc struct {
	Owners     []string `json:"owners"`
	Partitions []int    `json:"partitions"`
}

type table struct {
	N       int      `json:"n"`
	Buckets []string `json:"buckets"`
	Arcs    []arc    `json:"arcs"`
}

func (c *call) ring() *problem {
	layout := c.member.Layout()
	names := map[ring.ID]string{}
	for _, m := range layout.Members {
		names[ring.ID(m.Id)] = m.Name
	}
	var tables []table
	for _, encoded := range layout.Tables {
		var t ring.Table
		if err := t.UnmarshalBinary(encoded); err != nil {
			return internal(err)
		}
		out := table{N: t.N(), Arcs: arcsOf(&t, names)}
		for _, b := range layout.Buckets {
			if int(b.N) == t.N() {
				out.Buckets = append(out.Buckets, b.Name)
			}
		}
		tables = append(tables, out)
	}
	return c.send(http.StatusOK, "Ring", struct {
		Version uint64  `json:"version"`
		Links   links   `json:"links"`
		Tables  []table `json:"tables"`
	}{layout.Version, links{"up": indexPath}, tables})
}

// arcsOf returns the arcs in the order of their owners' names.
func arcsOf(t *ring.Table, names map[ring.ID]string) []arc {
	byOwners := map[string]arc{}
	for p := range ring.Partition(ring.Partitions) {
		var owners []string
		for _, id := range t.Owners(p) {
			owners = append(owners, cmp.Or(names[id], id.String())) // a lost member has no name in a layout
		}
		joined := strings.Join(owners, " ")
		byOwners[joined] = arc{owners, append(byOwners[joined].Partitions, int(p))}
	}
	return slices.SortedFunc(maps.Values(byOwners), func(a, b arc) int { return slices.Compare(a.Owners, b.Owners) })
}
