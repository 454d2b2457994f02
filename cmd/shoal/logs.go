package main

import (
	"errors"
	"log/slog"

	"github.com/spf13/cobra"
)

// jsonLogs is the flag --log-format.
type jsonLogs bool

func (j *jsonLogs) Type() string { return "format" }

func (j *jsonLogs) String() string {
	if *j {
		return "json"
	}
	return "text"
}

func (j *jsonLogs) Set(text string) error {
	if *j = text == "json"; text != j.String() {
		return errors.New("it must be text or json")
	}
	return nil
}

func newLogger(cmd *cobra.Command, level slog.Level, asJSON bool) *slog.Logger {
	options := &slog.HandlerOptions{Level: level}
	if asJSON {
		return slog.New(slog.NewJSONHandler(cmd.ErrOrStderr(), options))
	}
	return slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), options))
}
