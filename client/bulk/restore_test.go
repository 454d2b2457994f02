package bulk

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/bulk/internal/archive"
	"github.com/shoal/shoal/client/internal/solo"
)

// format1 is a backup that every release must restore. Never make it anew.
const format1 = "testdata/format1.bak"

// inFormat1 is what it holds, as dump prints it.
const inFormat1 = `default N=1, TTL=0s, newest=false, max bytes=0
{"key":"cart","siblings":[{"value":"tea"},{"value_base64":"/w==","content_type":"image/png","expires":"2100-01-01T00:00:00Z"}]}
{"key":"empty","value":""}
{"key":"hits","value":"42","counter":true}
{"key":"mixed","siblings":[{"value":"-7","counter":true},{"value":"text"}]}
{"key":"zero","value":"0","counter":true}
{"key_base64":"/wA=","value":"binary key"}
latest N=5, TTL=0s, newest=true, max bytes=0
{"key":"motd","value":"hello"}
sessions N=2, TTL=1h0m0s, newest=false, max bytes=20
{"key":"lasting","value":"for ever"}
{"key":"lasting count","value":"1","counter":true}
{"key":"limit","value":"9","counter":true,"expires":"2100-01-01T00:00:00Z"}
unused N=1, TTL=0s, newest=false, max bytes=0
`

// seconds is the part of an expiry in which a counter's may be late.
var seconds = regexp.MustCompile(`("counter":true,"expires":"[^"]*:)[\d.]+Z`)

func dump(t *testing.T, c *client.Client) string {
	t.Helper()
	buckets, err := c.Buckets(t.Context())
	must(t, err)
	var text strings.Builder
	for _, b := range buckets {
		fmt.Fprintf(&text, "%s %s\n%s", b.Name, describe(settingsOf(b)), exported(t, c.Bucket(b.Name), ""))
	}
	return seconds.ReplaceAllString(text.String(), "${1}00Z")
}

func restoreFile(t *testing.T, c *client.Client, o RestoreOptions) (Restored, error) {
	file, err := os.Open(format1)
	must(t, err)
	defer file.Close()
	return Restore(t.Context(), c, file, o)
}

func importText(t *testing.T, b *client.Bucket, text string) {
	t.Helper()
	_, err := Import(t.Context(), b, Lines(strings.NewReader(text)), nil)
	must(t, err)
}

func expectText(t *testing.T, want, got string) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatal(diff)
	}
}

func TestFormat1RestoresAndIsBackedUpAgain(t *testing.T) {
	first, second := solo.Start(t), solo.Start(t)
	done, err := restoreFile(t, first, RestoreOptions{})
	if want := (Restored{Buckets: 4, Keys: 10, Bytes: 38, Expired: 1}); err != nil || done != want {
		t.Fatalf("restored %+v, want %+v; error %v", done, want, err)
	}
	expectText(t, inFormat1, dump(t, first))

	var file bytes.Buffer
	saved, err := Backup(t.Context(), first, &file, BackupOptions{})
	if err != nil || saved.Keys != 10 || saved.Bytes != int64(file.Len()) {
		t.Fatalf("backed up %+v in %d bytes; error %v", saved, file.Len(), err)
	}
	for range 2 { // the second time, nothing may change
		done, err := Restore(t.Context(), second, bytes.NewReader(file.Bytes()), RestoreOptions{Merge: true})
		if err != nil || done.Siblings+done.Declined != 0 {
			t.Fatalf("merged %+v; error %v", done, err)
		}
		expectText(t, inFormat1, dump(t, second))
	}
	if e, err := second.Bucket("default").Read(t.Context(), "cart"); err != nil || len(e.Values) != 2 {
		t.Errorf("the cart has %q; error %v", e.Values, err)
	}
	if total, err := second.Bucket("default").Incr(t.Context(), "hits", 1); err != nil || total != 43 {
		t.Errorf("the counter went on to %d; error %v", total, err)
	}
}

func TestAMergeKeepsWhatIsWrittenToABucketThatWasEmpty(t *testing.T) {
	c := solo.Start(t)
	must(t, c.EnsureBucket(t.Context(), "latest", client.BucketConfig{}))
	// The note on the bucket's settings comes after it was found empty, and before it is filled.
	done, err := restoreFile(t, c, RestoreOptions{Bucket: "latest", Merge: true, Note: func(string) {
		must(t, c.Bucket("latest").Put(t.Context(), "motd", []byte("newer")))
	}})
	must(t, err)
	if got, err := c.Bucket("latest").Get(t.Context(), "motd"); err != nil || string(got) != "newer" || done.Declined != 1 {
		t.Fatalf("the key has %q after %+v; error %v", got, done, err)
	}
}

func TestARefusalChangesNothing(t *testing.T) {
	c := solo.Start(t)
	must(t, c.EnsureBucket(t.Context(), "unused", client.BucketConfig{}))
	must(t, c.Bucket("unused").Put(t.Context(), "k", nil))
	before := dump(t, c)
	for want, o := range map[string]RestoreOptions{
		`records in "unused"; pass --merge`: {},
		`records in "unused"`:               {Bucket: "default", As: "unused"},
		`it has "default", "latest"`:        {Bucket: "missing"},
		"name the bucket":                   {As: "other"},
	} {
		if _, err := restoreFile(t, c, o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", o, err, want)
		}
	}
	expectText(t, before, dump(t, c))
}

func TestAnEmptyBucketTakesTheSettingsThatCanChange(t *testing.T) {
	c := solo.Start(t)
	var notes []string
	_, err := restoreFile(t, c, RestoreOptions{Bucket: "sessions", As: "default", Note: func(text string) { notes = append(notes, text) }})
	must(t, err)
	if got := dump(t, c); !strings.HasPrefix(got, "default N=1, TTL=1h0m0s, newest=false, max bytes=20\n"+`{"key":"lasting","value":"for ever"}`) || strings.Count(got, "\n") != 4 || len(notes) != 2 {
		t.Errorf("got the notes %q and\n%s", notes, got)
	}
}

func TestAMergeSetsTheQuotaOnlyAfterARestoreThatStopped(t *testing.T) {
	c := solo.Start(t)
	var file bytes.Buffer
	w, err := archive.NewWriter(&file, archive.Header{Buckets: []archive.Bucket{{Name: "small", N: 1, MaxBytes: 20}}})
	must(t, err)
	w.NextBucket()
	for _, key := range []string{"a", "b", "c"} {
		must(t, w.Write(plain(key, strings.Repeat("v", 1<<20)))) // each fills a block
	}
	must(t, w.Finish())
	if _, err := Restore(t.Context(), c, bytes.NewReader(file.Bytes()[:file.Len()-1]), RestoreOptions{}); !errors.Is(err, ErrDamaged) {
		t.Fatalf("a backup that is cut short gave %v", err)
	}
	if _, err := c.Bucket("small").Get(t.Context(), "a"); err != nil {
		t.Fatalf("the restore did not stop midway: %v", err)
	}
	for _, want := range []int64{20, 0} {
		_, err = Restore(t.Context(), c, bytes.NewReader(file.Bytes()), RestoreOptions{Merge: true})
		must(t, err)
		buckets, err := c.Buckets(t.Context())
		if must(t, err); buckets[1].MaxBytes != want {
			t.Errorf("the quota is %d, want %d", buckets[1].MaxBytes, want)
		}
		must(t, c.SetBucket(t.Context(), "small", client.BucketChange{MaxBytes: new(int64)}))
	}
}

func TestAMergeReplacesNothing(t *testing.T) {
	c := solo.Start(t)
	must(t, c.EnsureBucket(t.Context(), "latest", client.BucketConfig{Newest: true}))
	importText(t, c.Bucket("latest"), `{"key":"motd","value":"later"}`)
	importText(t, c.Bucket("default"), `{"key":"cart","value":"milk"}
{"key":"empty","value":"3","counter":true}
{"key":"hits","value":"50","counter":true}
{"key":"new","value":"stays"}
{"key":"zero","value":"0"}
{"key_base64":"/wA=","value":"binary key","expires":"2100-01-01T00:00:00Z"}`)
	for _, siblings := range []int64{2, 0} {
		declined := map[string]bool{}
		done, err := restoreFile(t, c, RestoreOptions{Merge: true, Differs: func(_, key string, _ client.Value, added bool) {
			if !added {
				declined[key] = true
			}
		}})
		if want := map[string]bool{"empty": true, "hits": true, "zero": true, "motd": true}; err != nil || done.Siblings != siblings || done.Declined != 4 || !cmp.Equal(declined, want) {
			t.Fatalf("merged %+v, and declined %v; error %v", done, declined, err)
		}
		expectText(t, `{"key":"cart","siblings":[{"value":"milk"},{"value":"tea"},{"value_base64":"/w==","content_type":"image/png","expires":"2100-01-01T00:00:00Z"}]}
{"key":"empty","value":"3","counter":true}
{"key":"hits","value":"50","counter":true}
{"key":"mixed","siblings":[{"value":"-7","counter":true},{"value":"text"}]}
{"key":"new","value":"stays"}
{"key":"zero","value":"0"}
{"key_base64":"/wA=","value":"binary key"}
{"key":"motd","value":"later"}
`, exported(t, c.Bucket("default"), "")+exported(t, c.Bucket("latest"), ""))
	}
}

func TestARestoreThatIsNotWholeFails(t *testing.T) {
	c := solo.Start(t)
	whole, err := os.ReadFile(format1)
	must(t, err)
	for _, file := range [][]byte{whole[:len(whole)-1], append(whole, 0)} {
		if _, err := Restore(t.Context(), c, bytes.NewReader(file), RestoreOptions{Bucket: "latest", Merge: true}); !errors.Is(err, ErrDamaged) {
			t.Errorf("%d bytes of %d: got %v", len(file), len(whole), err)
		}
	}

	var file bytes.Buffer
	w, err := archive.NewWriter(&file, archive.Header{Buckets: []archive.Bucket{{Name: "default", N: 1}}})
	must(t, err)
	w.NextBucket()
	must(t, w.Write(client.Row{Key: "crowded", Values: make([]client.Value, 101)}))
	must(t, w.Write(plain("later", "v")))
	must(t, w.Finish())
	if done, err := Restore(t.Context(), c, &file, RestoreOptions{}); !errors.Is(err, ErrExcess) || !strings.Contains(err.Error(), "crowded") || done.Keys != 2 {
		t.Errorf("too many siblings: restored %+v; error %v", done, err)
	}
}
