package main

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"
	"golang.org/x/term"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

// terminal returns stream as a file if it is a terminal.
func terminal(stream any) (*os.File, bool) {
	file, ok := stream.(*os.File)
	return file, ok && term.IsTerminal(int(file.Fd()))
}

// notef tells the user something that is not a result.
func notef(cmd *cobra.Command, format string, args ...any) {
	fmt.Fprintln(cmd.ErrOrStderr(), safeText(fmt.Sprintf(format, args...)))
}

// printf prints a result that is meant for people.
func printf(cmd *cobra.Command, format string, args ...any) error {
	_, err := fmt.Fprintln(cmd.OutOrStdout(), safeText(fmt.Sprintf(format, args...)))
	return err
}

// jsonOutput returns standard output, for JSON that is written in whole lines.
func jsonOutput(cmd *cobra.Command) io.Writer {
	if file, ok := terminal(cmd.OutOrStdout()); ok {
		return jsonTerminal{file}
	}
	return cmd.OutOrStdout()
}

type jsonTerminal struct{ file *os.File }

func (t jsonTerminal) Write(lines []byte) (int, error) {
	if _, err := t.file.WriteString(safeJSON(string(lines))); err != nil {
		return 0, err
	}
	return len(lines), nil
}

// writeJSON writes v as one line. Invalid UTF-8 is let through, replaced, for
// the sake of file names; keys and values come as base64 before they get here.
func writeJSON(w io.Writer, v any) error {
	line, err := json.Marshal(v, jsontext.AllowInvalidUTF8(true))
	if err == nil {
		_, err = w.Write(append(line, '\n'))
	}
	return err
}

// printMessage prints m in the JSON form of the gRPC API.
func printMessage(cmd *cobra.Command, m proto.Message) error {
	text, err := protojson.MarshalOptions{UseProtoNames: true, EmitDefaultValues: true}.Marshal(m)
	if err != nil {
		return err
	}
	return writeJSON(jsonOutput(cmd), jsontext.Value(text))
}

// interruptible returns a reader of r that gives up when ctx ends, which a read
// of a terminal or a pipe would not.
func interruptible(ctx context.Context, r io.Reader) io.ReadCloser {
	out, in := io.Pipe()
	stop := context.AfterFunc(ctx, func() { in.CloseWithError(ctx.Err()) })
	go func() {
		defer stop()
		_, err := io.Copy(in, r)
		in.CloseWithError(err)
	}()
	return out
}

// standardInput returns the command's input, and says so if it has to be typed.
func standardInput(cmd *cobra.Command) io.Reader {
	if _, ok := terminal(cmd.InOrStdin()); ok {
		notef(cmd, "Reading from the terminal; end with Ctrl-D.")
	}
	return cmd.InOrStdin()
}
