package main

import (
	"errors"
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// variableAnnotation holds the name of a flag's environment variable.
const variableAnnotation = "variable"

// addWithVariables adds flags to cmd, each with its SHOAL_ variable. It leaves
// out those to whose names cmd has given a meaning of its own.
func addWithVariables(cmd *cobra.Command, flags *pflag.FlagSet) {
	flags.SortFlags = false
	flags.VisitAll(func(f *pflag.Flag) {
		if cmd.Flags().Lookup(f.Name) != nil {
			return
		}
		variable := "SHOAL_" + strings.ToUpper(strings.ReplaceAll(f.Name, "-", "_"))
		f.Annotations = map[string][]string{variableAnnotation: {variable}}
		f.Usage += " [$" + variable + "]"
		cmd.Flags().AddFlag(f)
	})
}

// jsonFlag adds --json to a command that is no client.
func jsonFlag(cmd *cobra.Command, usage string) *bool {
	flags := pflag.NewFlagSet("json", pflag.ContinueOnError)
	asJSON := flags.Bool("json", false, usage)
	addWithVariables(cmd, flags)
	return asJSON
}

// readEnvironment fills the flags that were not given from their variables. It
// leaves Changed alone, which so keeps meaning "on the command line".
func readEnvironment(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(f *pflag.Flag) {
		for _, variable := range f.Annotations[variableAnnotation] {
			if text := os.Getenv(variable); text != "" && !f.Changed {
				if e := f.Value.Set(text); e != nil {
					err = errors.Join(err, fmt.Errorf("invalid value %q for %s: %w", text, variable, e))
				}
			}
		}
	})
	return err
}

// A count is a flag for a number from 1 up. So zero means that it was not
// given, and a 0 that was typed cannot be taken for the default.
type count int

func (c *count) Type() string   { return "int" }
func (c *count) String() string { return strconv.Itoa(int(*c)) }

func (c *count) Set(text string) error {
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 {
		return errors.New("it must be a whole number, 1 or more")
	}
	*c = count(n)
	return nil
}

// off is how node.Config is told to do without something; zero is its default.
const off = -1

// A byteLimit is a flag for a size such as 512MiB, or "off".
type byteLimit int64

func (b *byteLimit) Type() string   { return "size" }
func (b *byteLimit) String() string { return size(int64(*b)) }

func (b *byteLimit) Set(text string) error {
	if text == "off" {
		*b = off
		return nil
	}
	n, err := humanize.ParseBytes(text)
	if err != nil || n == 0 || n > math.MaxInt64 {
		return errors.New(`it must be a size such as 512MiB, or "off"`)
	}
	*b = byteLimit(n)
	return nil
}

// A period is a flag for a positive duration or, if it can be, "off".
type period struct {
	value    *time.Duration
	canBeOff bool
}

func (p period) Type() string { return "duration" }

func (p period) String() string {
	if *p.value == 0 {
		return ""
	}
	return p.value.String()
}

func (p period) Set(text string) error {
	if p.canBeOff && text == "off" {
		*p.value = off
		return nil
	}
	d, err := time.ParseDuration(text)
	switch {
	case err == nil && d > 0:
		*p.value = d
		return nil
	case p.canBeOff:
		return errors.New(`it must be a positive duration such as 30s, or "off"`)
	}
	return errors.New("it must be a positive duration such as 30s")
}
