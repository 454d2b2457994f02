package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync/atomic"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/htmlindex"

	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/bulk"
)

// formatFlags say how to read a file.
type formatFlags struct {
	key, encoding, delimiter string
	headerLine               count
	noQuotes, allowRepeats   bool
}

var (
	tableFlags = []string{"delimiter", "header-line", "no-quotes"}
	fileFlags  = append([]string{"key", "encoding", "allow-repeats"}, tableFlags...)
)

func (f *formatFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.key, "key", "", "the `column` or field that holds each row's key")
	flags.BoolVar(&f.allowRepeats, "allow-repeats", false, "let a later row replace an earlier one with its key")
	flags.StringVar(&f.encoding, "encoding", "utf-8", "the `name` of the encoding of text with no byte order mark")
	flags.StringVar(&f.delimiter, "delimiter", "", "the `character` between cells (default: found from the header)")
	flags.Var(&f.headerLine, "header-line", "the header's line (default: the first with the key's column)")
	flags.BoolVar(&f.noQuotes, "no-quotes", false, `take " in a table as an ordinary character`)
}

// firstGiven returns the first of the named flags that is on the command line.
func firstGiven(cmd *cobra.Command, names []string) string {
	for _, name := range names {
		if cmd.Flags().Changed(name) {
			return name
		}
	}
	return ""
}

func (f formatFlags) options(cmd *cobra.Command) (o bulk.ReadOptions, err error) {
	o = bulk.ReadOptions{Key: f.key, HeaderLine: int(f.headerLine), NoQuotes: f.noQuotes}
	if name := firstGiven(cmd, append([]string{"key"}, tableFlags...)); name != "" && strings.TrimSpace(f.key) == "" {
		return o, usagef("--%s needs the name of the key's column, as in --key id", name)
	}
	if o.Encoding, err = htmlindex.Get(f.encoding); err != nil {
		return o, usagef("--encoding %q is not known; use a name such as windows-1252, shift_jis or utf-16le", f.encoding)
	}
	switch {
	case f.delimiter == "tab" || f.delimiter == `\t`:
		o.Delimiter = '\t'
	case utf8.RuneCountInString(f.delimiter) > 1:
		return o, usagef(`--delimiter must be one character, or "tab"`)
	case f.delimiter != "":
		o.Delimiter, _ = utf8.DecodeRuneInString(f.delimiter)
	}
	return o, nil
}

// An inputFile is a file or standard input, with a count of what has been read.
type inputFile struct {
	name string
	r    io.Reader
	// again is nil for a pipe. Otherwise it can be read any number of times.
	again *io.SectionReader
	read  atomic.Int64
	close func()
}

func openInput(cmd *cobra.Command, path string) (*inputFile, error) {
	in := &inputFile{name: "standard input", close: func() {}}
	if path == "-" {
		in.r = standardInput(cmd)
	} else {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		in.name, in.r, in.close = path, file, func() { file.Close() }
	}
	if file, ok := in.r.(*os.File); ok {
		info, statErr := file.Stat()
		start, seekErr := file.Seek(0, io.SeekCurrent)
		if statErr == nil && seekErr == nil && info.Mode().IsRegular() && info.Size() > 0 {
			in.again = io.NewSectionReader(file, start, info.Size()-start)
		}
	}
	return in, nil
}

// pass returns a reader from the start, which gives up when ctx ends.
func (in *inputFile) pass(ctx context.Context) io.ReadCloser {
	r := in.r
	if in.again != nil {
		r = io.NewSectionReader(in.again, 0, in.again.Size())
	}
	in.read.Store(0)
	return interruptible(ctx, io.TeeReader(r, in))
}

// Write counts p as read.
func (in *inputFile) Write(p []byte) (int, error) {
	in.read.Add(int64(len(p)))
	return len(p), nil
}

func (in *inputFile) bar() string {
	if in.again == nil {
		return ""
	}
	return bar(in.read.Load(), in.again.Size())
}

func (in *inputFile) rows(ctx context.Context, o bulk.ReadOptions) bulk.Source {
	return func(yield func(client.Row, error) bool) {
		text := in.pass(ctx)
		defer text.Close()
		for row, err := range bulk.Read(text, o) {
			if _, ok := errors.AsType[bulk.Repeat](err); ok {
				err = fmt.Errorf("%w; choose a column with no repeats, or pass --allow-repeats to keep the last row", err)
			}
			if err != nil {
				// The class is dropped: bad data is not a mistake in usage.
				err = errors.New(in.name + ": " + err.Error())
			}
			if !yield(row, err) {
				return
			}
		}
	}
}

// shownRepeats is how many repeated keys are named; the rest are counted.
const shownRepeats = 10

func importFile(ctx context.Context, s *session, path string, format formatFlags, options []client.WriteOption) error {
	o, err := format.options(s.cmd)
	if err != nil {
		return err
	}
	file, err := openInput(s.cmd, path)
	if err != nil {
		return err
	}
	defer file.close()
	in := &input{bar: func(bulk.Imported) string { return file.bar() }}
	o.Note = func(text string) { notef(s.cmd, "%s: %s", file.name, text) }
	// Exports may be joined, so that the later ones win.
	if format.allowRepeats || o.Key == "" {
		o.Repeated = func(r bulk.Repeat) {
			if in.repeats++; in.repeats <= shownRepeats {
				notef(s.cmd, "%s: line %d: %v; the later row is kept", file.name, r.Line, r)
			}
		}
	}
	if o.Key != "" && file.again != nil {
		if err := checkRows(ctx, s.cmd, file, o); err != nil {
			return fmt.Errorf("%w\nNothing was written", err)
		}
		o.Note, o.SkipRepeatCheck = nil, true
	}
	in.rows = file.rows(ctx, o)
	return runImport(ctx, s, in, options)
}

func checkRows(ctx context.Context, cmd *cobra.Command, file *inputFile, o bulk.ReadOptions) error {
	m := startMeter(cmd, func(rows int) string { return file.bar() + "checked " + counted(rows, "row") })
	defer m.stop()
	rows := 0
	for _, err := range file.rows(ctx, o) {
		if err != nil {
			return err
		}
		rows++
		m.set(rows)
	}
	return nil
}
