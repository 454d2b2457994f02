package workload

import (
	"reflect"
	"time"

	"github.com/shoal/shoal/client"
)

type settings struct {
	R, W           int
	Sloppy, NoSync bool
	TTL            time.Duration
	Expires        time.Time
}

// settingsOf returns b's options as they apply to a key with that many owners.
func settingsOf(b *client.Bucket, owners int) settings {
	s := reflect.ValueOf(b).Elem().FieldByName("defaults")
	count := func(name string) int {
		c := s.FieldByName(name)
		if c.FieldByName("exact").Bool() {
			return int(c.FieldByName("n").Int())
		}
		return [...]int{client.Quorum: owners/2 + 1, client.One: 1, client.All: owners, client.Any: 1}[c.FieldByName("level").Uint()]
	}
	out := settings{R: count("read"), W: count("write"), Sloppy: s.FieldByName("sloppy").Bool(), NoSync: s.FieldByName("noSync").Bool(), TTL: time.Duration(s.FieldByName("ttl").Int())}
	if !s.FieldByName("expires").IsZero() {
		out.Expires = time.Now()
	}
	return out
}
