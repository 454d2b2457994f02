package bulk

import (
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/internal/solo"
	"github.com/shoal/shoal/client/wire"
)

func exported(t *testing.T, b *client.Bucket, prefix string) string {
	t.Helper()
	var out strings.Builder
	done, err := Export(t.Context(), b, prefix, &out, nil)
	if want := (Exported{int64(strings.Count(out.String(), "\n")), int64(out.Len())}); err != nil || done != want {
		t.Fatalf("export counted %+v, want %+v; error %v", done, want, err)
	}
	return out.String()
}

func TestAnExportComesBackWhole(t *testing.T) {
	expires := time.Now().AddDate(1, 0, 0).UTC().Format("2006-01-02T15:04:05") + ".678Z"
	text := `{"key":"binary","value_base64":"/wAB"}
{"key":"cart","siblings":[{"value":"tea","expires":"` + expires + `"},{"value_base64":"/w==","content_type":"image/png"},{"value":""}]}
{"key":"empty","value":""}
{"key":"hits","value":"-42","counter":true}
{"key":"line\nbreak","value":"<é>\u0000\"\\","content_type":"text/plain","expires":"` + expires + `"}
`
	for i := range 2500 { // several pages, and several writes
		text += fmt.Sprintf(`{"key":"row/%04d","value":"%[1]d"}`+"\n", i)
	}
	text += `{"key_base64":"/w==","value":"last"}` + "\n"

	b := solo.Start(t).Bucket("default")
	for range 2 { // the second import must not add siblings, or double the counter
		var last Imported
		done, err := Import(t.Context(), b, Lines(strings.NewReader(text)), func(p Imported) { last = p })
		if err != nil || done.Rows != 2506 || last != done {
			t.Fatalf("imported %+v, last reported %+v; error %v", done, last, err)
		}
		if diff := cmp.Diff(text, exported(t, b, "")); diff != "" {
			t.Fatal(diff)
		}
	}
	if _, err := b.Get(t.Context(), "cart"); !errors.Is(err, client.ErrConflict) {
		t.Errorf("got %v, want siblings", err)
	}
	if got := strings.Count(exported(t, b, "row/24"), "\n"); got != 100 {
		t.Errorf("a prefix gave %d lines, want 100", got)
	}
	closed, w := io.Pipe()
	closed.Close()
	if _, err := Export(t.Context(), b, "empty", w, nil); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("an export to a closed pipe: got %v", err)
	}
}

func TestTheLargestFileComesBack(t *testing.T) {
	want := []client.Row{plain("binary", strings.Repeat("\xff", wire.MaxValueBytes)), plain("sub/empty", "")}
	d, err := Survey(t.Context(), makeTree(t, want...), nil)
	must(t, err)
	b := solo.Start(t).Bucket("default")
	_, err = Import(t.Context(), b, d.Rows(), nil)
	must(t, err)
	got, err := collect(Lines(strings.NewReader(exported(t, b, ""))))
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %d rows, which differ from the files; error %v", len(got), err)
	}
}

func TestImportLeavesOutWhatHasExpired(t *testing.T) {
	b := solo.Start(t).Bucket("default")
	must(t, b.Put(t.Context(), "gone", []byte("kept")))
	done, err := Import(t.Context(), b, Lines(strings.NewReader(`
{"key":"gone","value":"old","expires":"2001-01-01T00:00:00Z"}
{"key":"half","siblings":[{"value":"old","expires":"2001-01-01T00:00:00Z"},{"value":"new"}]}
not JSON
{"key":"late","value":""}`)), nil)
	if want := (Imported{client.Progress{Rows: 1, Bytes: 3}, 1}); done != want || err == nil || !strings.Contains(err.Error(), "line 4") {
		t.Errorf("imported %+v with error %v, want %+v and line 4", done, err, want)
	}
	if diff := cmp.Diff(`{"key":"gone","value":"kept"}`+"\n"+`{"key":"half","value":"new"}`+"\n", exported(t, b, "")); diff != "" {
		t.Error(diff)
	}
}

func TestARowsExpiryBeatsTheImportsTTL(t *testing.T) {
	b, own := solo.Start(t).Bucket("default"), time.Now().AddDate(1, 0, 0).Truncate(time.Second)
	text := `{"key":"none","value":""}` + "\n" + `{"key":"own","value":"","expires":"` + own.Format(time.RFC3339) + `"}`
	_, err := Import(t.Context(), b, Lines(strings.NewReader(text)), nil, client.TTL(time.Hour))
	must(t, err)
	rows, err := collect(Lines(strings.NewReader(exported(t, b, ""))))
	must(t, err)
	if len(rows) != 2 || time.Until(rows[0].Values[0].Expires).Round(time.Hour) != time.Hour || !rows[1].Values[0].Expires.Equal(own) {
		t.Errorf("got %+v, want an hour and %v", rows, own)
	}
}
