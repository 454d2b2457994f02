package cluster

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/shoal/shoal/ring"
)

func newConfig(t testing.TB, n int, names ...string) *Config {
	var members []Member
	for _, name := range names {
		members = append(members, Member{ID: ring.ID(name[0]), Name: name, Weight: 1, Addr: "addr of " + name})
	}
	c, err := New(members, n)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// brokenConfigs returns encoded configs, by the words that must refuse them.
func brokenConfigs(t testing.TB) map[string][][]byte {
	edited := func(edit func(*Config)) []byte {
		c := newConfig(t, 2, "b", "a")
		edit(c)
		b, err := json.Marshal(c)
		if err != nil {
			t.Fatal(err)
		}
		return b
	}
	return map[string][][]byte{
		"upgrade":   {[]byte(`{"format": 9, "members": "of a new shape"}`)},
		"two nodes": {edited(func(c *Config) { c.Members[1].Name = "a" })},
		"the name":  {edited(func(c *Config) { c.Members[1].Name = "b\n" })},
		"weight":    {edited(func(c *Config) { c.Members[1].Weight = 0 })},
		"malformed": {
			nil, []byte("null"), []byte("[]"),
			edited(func(c *Config) { c.Secret = "" }),
			edited(func(c *Config) { c.Buckets = nil }),
			edited(func(c *Config) { c.Buckets[0].N = 3 }),
			edited(func(c *Config) { c.Members = c.Members[:1] }),
			edited(func(c *Config) { c.Members[1].ID = c.Members[0].ID }),
			edited(func(c *Config) { c.Tables = append(c.Tables, nil) }),
			edited(func(c *Config) { c.Tables = append(c.Tables, newConfig(t, 1, "stranger").Tables...) }),
		},
	}
}

func TestParseNamesWhatIsWrong(t *testing.T) {
	for words, configs := range brokenConfigs(t) {
		for i, b := range configs {
			if _, err := Parse(b); err == nil || !strings.Contains(err.Error(), words) {
				t.Errorf("config %d should be refused with %q, and gave %v", i, words, err)
			}
		}
	}
}

func TestALayoutKeepsTheSecretFromClients(t *testing.T) {
	c := newConfig(t, 2, "b", "a")
	layout := c.ForClients('a', func(id ring.ID) string { return "now at " + string(rune(id)) })
	if len(layout.Members) != 2 || layout.Members[1].Address != "now at b" || strings.Contains(layout.String(), c.Secret) {
		t.Errorf("the layout is %.300s", layout)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(newConfig(f, 3, "c", "a", "b", "d").Encode())
	f.Add(newConfig(f, 3, "a").Encode())
	for _, configs := range brokenConfigs(f) {
		for _, b := range configs {
			f.Add(b)
		}
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		c, err := Parse(b)
		if err != nil {
			return
		}
		if again, err := Parse(c.Encode()); err != nil || !bytes.Equal(again.Encode(), c.Encode()) {
			t.Fatalf("the config does not survive encoding: %v", err)
		}
		for _, bucket := range c.Buckets {
			if bucket.Placement().N() != bucket.N {
				t.Fatalf("bucket %q has no table", bucket.Name)
			}
		}
		for _, table := range c.Tables {
			for p := range ring.Partition(ring.Partitions) {
				for _, id := range table.Owners(p) {
					if _, ok := c.Member(id); !ok {
						t.Fatalf("the owner %v is no member", id)
					}
				}
			}
		}
	})
}
