package bulk

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/wire"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func makeTree(t *testing.T, files ...client.Row) string {
	root := t.TempDir()
	for _, f := range files {
		path := filepath.Join(root, f.Key)
		must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		must(t, os.WriteFile(path, f.Values[0].Data, 0o600))
	}
	return root
}

func TestSurveyAccountsForEveryPath(t *testing.T) {
	good := []client.Row{plain(".hidden", "h"), plain("a/b/c", "\xff\x00"), plain("empty", ""), plain("new\nline", "n")}
	deep := strings.Repeat(strings.Repeat("d", 204)+"/", 5) + "f"
	root := makeTree(t, append(good, plain(deep, ""), plain("huge", ""))...)
	must(t, os.Truncate(filepath.Join(root, "huge"), wire.MaxValueBytes+1))
	must(t, os.Symlink("empty", filepath.Join(root, "link")))
	must(t, os.Symlink(".", filepath.Join(root, "loop")))
	must(t, syscall.Mkfifo(filepath.Join(root, "pipe"), 0o600))
	alias := filepath.Join(t.TempDir(), "alias")
	must(t, os.Symlink(root, alias))

	d, err := Survey(t.Context(), alias, nil)
	must(t, err)
	rows, err := collect(d.Rows())
	if diff := diffRows(good, rows); err != nil || diff != "" || d.Bytes != 4 {
		t.Errorf("%d bytes, error %v, rows %s", d.Bytes, err, diff)
	}
	want := [][]Omission{
		{{"link", "it is a symbolic link"}, {"loop", "it is a symbolic link"}, {"pipe", "it is not a regular file"}},
		{{deep, "the key has 1026 bytes; the limit is 1024"}, {"huge", "the value has 8388609 bytes; the limit is 8388608 (8 MiB)"}},
	}
	if diff := cmp.Diff(want, [][]Omission{d.Ignored, d.Bad}); diff != "" {
		t.Error(diff)
	}
}

// Permissions would not stop root, so the paths vanish under the survey instead.
func TestSurveyListsWhatItCannotOpen(t *testing.T) {
	root := makeTree(t, plain("a", ""), plain("dir/x", ""), plain("file", ""))
	d, err := Survey(t.Context(), root, func(int) { must(t, os.RemoveAll(root)) })
	must(t, err)
	if diff := cmp.Diff([]Omission{{"dir", syscall.ENOENT.Error()}, {"file", syscall.ENOENT.Error()}}, d.Bad); diff != "" {
		t.Error(diff)
	}
	if _, err := collect(d.Rows()); !errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), `"a"`) {
		t.Errorf("reading a file that has gone: got %v", err)
	}
}

func TestSurveyFails(t *testing.T) {
	root := makeTree(t, plain("file", ""))
	for _, name := range []string{"file", "missing"} {
		if _, err := Survey(t.Context(), filepath.Join(root, name), nil); err == nil {
			t.Errorf("%s was taken for a directory", name)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Survey(ctx, root, nil); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want it cancelled", err)
	}
}
