package httpapi

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"time"

	"github.com/shoal/shoal/client/wire"
)

const (
	defaultLimit = 100
	// maxScans bounds the work for one page among many deleted keys.
	maxScans = 16
)

type bucketItem struct {
	Name      string `json:"name"`
	N         uint32 `json:"n"`
	TTL       string `json:"ttl,omitzero"`
	Newest    bool   `json:"newest"`
	Keys      int64  `json:"keys"`
	Bytes     int64  `json:"bytes"`
	MaxBytes  int64  `json:"max_bytes,omitzero"`
	Estimated bool   `json:"estimated,omitzero"`
	Links     links  `json:"links"`
}

func (c *call) buckets() *problem {
	var items []bucketItem
	for _, b := range c.member.Buckets(c.ctx).Buckets {
		item := bucketItem{Name: b.Name, N: b.N, Newest: b.Newest, Keys: b.Keys, Bytes: b.Bytes, MaxBytes: b.MaxBytes, Estimated: b.Estimated, Links: links{"keys": bucketLink(b.Name)}}
		if b.TtlMs > 0 {
			item.TTL = (time.Duration(b.TtlMs) * time.Millisecond).String()
		}
		items = append(items, item)
	}
	return c.send(http.StatusOK, "Buckets", struct {
		Buckets []bucketItem `json:"buckets"`
		Links   links        `json:"links"`
	}{items, links{"up": indexPath}})
}

type keyItem struct {
	keyName
	Links links `json:"links"`
}

type keyPage struct {
	Bucket string    `json:"bucket"`
	Keys   []keyItem `json:"keys"`
	Links  links     `json:"links"`
}

// list fills a page from several scans, since each may come back short.
func (c *call) list() *problem {
	ctx, cancel := c.timed()
	defer cancel()
	c.ctx = ctx // one deadline for them all
	page, limit := keyPage{Bucket: c.bucket, Links: links{"up": kvPath}}, cmp.Or(c.params.limit, defaultLimit)
	q := &wire.ScanRequest{Bucket: c.bucket, Prefix: []byte(c.params.prefix), After: []byte(c.params.after), Consistency: c.params.consistency(), KeysOnly: true}
	for scans := 0; scans < maxScans && len(page.Keys) < limit; scans++ {
		// What is wanted beyond the first scan lies behind deleted keys, so those take long strides.
		q.Limit = uint32(min(limit<<scans, wire.MaxPageEntries))
		scanned, p := ask[wire.Page](c, wire.MethodScan, q)
		if p != nil && scans > 0 && p.status == http.StatusTooManyRequests {
			break // a low rate would refuse every page at this same point
		} else if p != nil {
			return p
		}
		entries := scanned.Entries
		if q.After = scanned.Cursor; len(page.Keys)+len(entries) > limit {
			entries = entries[:limit-len(page.Keys)]
			q.After = entries[len(entries)-1].Key
		}
		for _, e := range entries {
			page.Keys = append(page.Keys, keyItem{keyNameOf(e.Key), keyLinks(c.bucket, string(e.Key))})
		}
		if len(q.After) == 0 {
			break
		}
	}
	if len(q.After) > 0 {
		query := url.Values{}
		maps.Copy(query, c.params.given)
		query.Set("after", string(q.After))
		page.Links["next"] = bucketLink(c.bucket) + "?" + query.Encode()
		c.w.Header().Set("Link", "<"+page.Links["next"]+`>; rel="next"`)
	}
	return c.send(http.StatusOK, "Keys in "+c.bucket, page)
}
