package requests

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/shoal/shoal/chaos"
	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/wire"
)

func TestBadRequestsNameTheirCauseAndChangeNothing(t *testing.T) {
	var foreign client.Version
	chaos.Run(t, unhealed(1), func(t *testing.T, c *chaos.Cluster) {
		b := via(t, c, 0)
		must(t, b.Put(t.Context(), "k", []byte("elsewhere")))
		foreign = wantRead(t, b, "k", "elsewhere")
	})
	chaos.Run(t, unhealed(3), func(t *testing.T, c *chaos.Cluster) {
		ctx, b, v := t.Context(), via(t, c, 0), []byte("bad")
		longest := strings.Repeat("x", wire.MaxKeyBytes)
		putAll(t, b, []string{"k", longest}, "good")
		own, otherKeys := wantRead(t, b, "k", "good"), wantRead(t, b, longest, "good")
		began := time.Now()

		everyCall := func(b *client.Bucket, key string, class error, words ...string) {
			t.Helper()
			wantError(t, b.Put(ctx, key, v), class, words...)
			wantError(t, b.Delete(ctx, key), class, words...)
			wantError(t, errorOf(b.Write(ctx, key, v, own)), class, words...)
			wantError(t, errorOf(b.Get(ctx, key)), class, words...)
			wantError(t, errorOf(b.Read(ctx, key)), class, words...)
			if key != "" {
				wantError(t, errorOf(scanKeys(ctx, b, key)), class, words...)
			}
		}
		everyCall(b, "", client.ErrInvalid, "key is empty")
		everyCall(b, longest+"x", client.ErrTooLarge, "1025 bytes", "1024")
		everyCall(c.Client(0).Bucket("nope"), "k", client.ErrNoBucket, `"nope"`)
		everyCall(b.With(client.Level(9)), "k", client.ErrInvalid, "level 9")
		for _, n := range []int{-1, 0, 4, 8} {
			everyCall(b.With(client.R(n), client.W(n)), "k", client.ErrInvalid, fmt.Sprintf("count of %d", n))
		}

		wantError(t, b.Put(ctx, "k", make([]byte, wire.MaxValueBytes+1)), client.ErrTooLarge, "8388609 bytes", "8 MiB")
		wantError(t, b.Put(ctx, "k", v, client.TTL(-1)), client.ErrInvalid, "TTL")
		wantError(t, b.Put(ctx, "k", v, client.TTL(wire.MaxTTL+1)), client.ErrInvalid, "TTL")
		wantError(t, b.Put(ctx, "k", v, client.ExpiresAt(time.Now().AddDate(101, 0, 0))), client.ErrInvalid, "expiry")
		wantError(t, b.Put(ctx, "k", v, client.ContentType(longest[:wire.MaxContentTypeBytes+1])), client.ErrInvalid, "content type")
		wantError(t, b.Put(ctx, "k", v, client.ContentType("\xff")), client.ErrInvalid, "content type")

		versions := []client.Version{foreign, otherKeys, "not a version", "\xff", own[:len(own)-2], own + "AAAA"}
		for i := range len(own) - 1 { // the last letter may have bits to spare
			forged := []byte(own)
			if forged[i] = 'A'; own[i] == 'A' {
				forged[i] = 'B'
			}
			versions = append(versions, client.Version(forged))
		}
		for _, version := range versions {
			wantError(t, errorOf(b.Write(ctx, "k", v, version)), client.ErrInvalid, "version")
			wantError(t, b.DeleteVersion(ctx, "k", version), client.ErrInvalid, "version")
		}
		if took := time.Since(began); took > 0 {
			t.Errorf("the refusals took %v, so one was retried", took)
		}
		if now := wantRead(t, b.With(client.All), "k", "good"); now != own {
			t.Errorf("the version went from %s to %s", own, now)
		}
		wantKeys(t, b, "", []string{"k", longest})
		wantKeys(t, b, longest, []string{longest})

		far, cancel := context.WithDeadline(ctx, time.Now().AddDate(1000, 0, 0))
		defer cancel()
		must(t, b.Put(far, "k", v, client.TTL(wire.MaxTTL), client.ContentType(longest[:wire.MaxContentTypeBytes])))
	})
}

func TestAWriteMayLeaveAHundredSiblings(t *testing.T) {
	chaos.Run(t, unhealed(3), func(t *testing.T, c *chaos.Cluster) {
		ctx, b, values := t.Context(), via(t, c, 0), numbered("v", wire.MaxSiblings)
		isolate(c, 2)
		for _, v := range values {
			must(t, errorOf(b.Write(ctx, "k", []byte(v), "")))
		}
		wantError(t, errorOf(b.Write(ctx, "k", []byte("over"), "")), client.ErrTooLarge, "101 siblings", "100")
		wantRead(t, b, "k", values...)

		// A merge is never refused, and what it leaves can still be resolved.
		must(t, errorOf(via(t, c, 2).Write(ctx, "k", []byte("apart"), "", client.One)))
		mend(c)
		all := wantRead(t, b.With(client.All), "k", append(values, "apart")...)
		must(t, errorOf(b.Write(ctx, "k", []byte("one"), all)))
		wantRead(t, b.With(client.All), "k", "one")
	})
}

func TestAWriteMayLeave32MiBInValuesOf8MiB(t *testing.T) {
	chaos.Run(t, unhealed(1), func(t *testing.T, c *chaos.Cluster) {
		ctx, b := within(t, time.Minute), via(t, c, 0)
		value := bytes.Repeat([]byte("01234567"), wire.MaxValueBytes/8)
		for range 4 {
			must(t, errorOf(b.Write(ctx, "k", value, "")))
		}
		wantError(t, errorOf(b.Write(ctx, "k", value[:1], "")), client.ErrTooLarge, "32 MiB")

		e, err := b.Read(ctx, "k")
		must(t, err)
		if len(e.Values) != 4 || !bytes.Equal(e.Values[0], value) {
			t.Errorf("the key has %d values, or its first is changed", len(e.Values))
		}
		must(t, b.Put(ctx, "k", []byte("small")))
		wantRead(t, b, "k", "small")
	})
}
