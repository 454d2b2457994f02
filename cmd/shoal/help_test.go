package main

import (
	"strings"
	"testing"
)

func TestEveryCommandHasJSONAndExamplesThatParse(t *testing.T) {
	for cmd := range everyCommand(rootCommand()) {
		// The demo's result is a story.
		if !cmd.HasSubCommands() && cmd.Flag("json") == nil && cmd.Name() != "demo" {
			t.Errorf("%s has no --json", cmd.CommandPath())
		}
		if !strings.Contains(cmd.Example, cmd.CommandPath()) {
			t.Errorf("%s has no example of itself", cmd.CommandPath())
		}
		for line := range strings.Lines(cmd.Example) {
			words := strings.Fields(line)
			if len(words) == 0 || words[0] != "shoal" {
				continue
			}
			shown, rest, err := rootCommand().Find(words[1:])
			must(t, err)
			for _, word := range rest {
				if strings.ContainsAny(word, "|&#($") { // the rest is the shell's, or another program's
					break
				}
				if name, isFlag := strings.CutPrefix(word, "--"); isFlag && name != "" && shown.Flag(strings.Split(name, "=")[0]) == nil {
					t.Errorf("the example %q has a flag that %s lacks: %s", line, shown.CommandPath(), word)
				}
			}
		}
	}
}
