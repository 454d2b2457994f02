package httpapi

import (
	"net/http"
	"unicode/utf8"

	"github.com/shoal/shoal/client/wire"
)

// previewBytes is how much of each value an inspection shows. Whole, the copies
// of one key could come to hundreds of megabytes.
const previewBytes = 4 << 10

type inspection struct {
	Bucket string `json:"bucket"`
	keyName
	Partition uint32    `json:"partition"`
	Copies    []replica `json:"copies"`
	Links     links     `json:"links"`
}

// A replica is one owner's record of a key, or one hint.
type replica struct {
	Member   string    `json:"member"`
	HintFor  string    `json:"hint_for,omitzero"`
	Unsure   bool      `json:"unsure,omitzero"`
	Error    string    `json:"error,omitzero"`
	Versions []version `json:"versions"`
	Clock    []string  `json:"clock"`
}

type version struct {
	Dot       string `json:"dot"`
	Tombstone bool   `json:"tombstone,omitzero"`
	Counter   bool   `json:"counter,omitzero"`
	value
	Bytes     int  `json:"bytes"`
	Truncated bool `json:"truncated,omitzero"`
}

func (c *call) inspect() *problem {
	ctx, cancel := c.timed()
	defer cancel()
	found, err := c.member.Inspect(ctx, &wire.InspectRequest{Bucket: c.bucket, Key: []byte(c.key), ValueBytes: previewBytes + 1})
	if err != nil {
		return problemOf(wire.FailureOf(err, wire.Code_UNAVAILABLE))
	}
	out := inspection{
		Bucket: c.bucket, keyName: keyNameOf([]byte(c.key)), Partition: found.Partition,
		Links: links{"value": keyLink(kvPath, c.bucket, c.key), "up": bucketLink(c.bucket)},
	}
	for _, held := range found.Copies {
		r := replica{Member: held.GetMember(), HintFor: held.GetHintFor(), Unsure: held.GetUnsure(), Error: held.GetError()}
		for _, v := range held.GetVersions() {
			r.Versions = append(r.Versions, versionOf(v))
		}
		for _, e := range held.GetClock() {
			r.Clock = append(r.Clock, e.Dot)
		}
		out.Copies = append(out.Copies, r)
	}
	return c.send(http.StatusOK, "Copies of a key", out)
}

func versionOf(v *wire.Copy_Version) version {
	if v.Tombstone {
		return version{Dot: v.Dot, Tombstone: true, value: value{Written: timeOf(v.WrittenMs)}}
	}
	end := min(len(v.Value), previewBytes)
	// A cut inside a character would make text look like bytes.
	for end < len(v.Value) && end > previewBytes-utf8.UTFMax && !utf8.RuneStart(v.Value[end]) {
		end--
	}
	return version{
		Dot: v.Dot, Counter: v.Counter, value: valueOf(v.Value[:end], v.ContentType, v.WrittenMs, v.ExpiresMs),
		Bytes: int(v.Size), Truncated: end < len(v.Value),
	}
}
