//go:build external

package main

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/shoal/shoal/cmd/internal/procs"
)

// It needs jq, and Debian's iso-codes.
func TestTheQueryGuideAgreesWithJq(t *testing.T) {
	guide, err := os.ReadFile("../../docs/query.md")
	if err != nil {
		t.Fatal(err)
	}
	cluster, err := procs.StartShoal(t.Context(), procs.ShoalConfig{Binary: "shoal", Dir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	defer cluster.Nodes.Kill()
	shell := func(script string) string {
		var stderr strings.Builder
		cmd := exec.CommandContext(t.Context(), "bash", "-o", "pipefail", "-c", script)
		cmd.Env, cmd.Stderr = append(os.Environ(), "SHOAL_ADDR="+cluster.Seeds()), &stderr
		out, err := cmd.Output()
		if err != nil {
			t.Fatalf("%s: %v\n%s", script, err, &stderr)
		}
		return string(out)
	}
	programs := []string{
		`map(select(.type == "Province")) | group_by(.code | split("-")[0])[] | [.[].name | length] as $sizes
			| [(.[0].code | split("-")[0]), length, ($sizes | max), ($sizes | add / length)]`,
		`map(select((.code | startswith("ES-")) and (has("parent") | not))) | sort_by(.code)[] | [.code, .name]`,
	}
	examples := regexp.MustCompile("(?s)```sh\n(.*?)\n```").FindAllStringSubmatch(string(guide), -1)
	if len(examples) != 1+len(programs) {
		t.Fatalf("the guide has %d examples; want the import, and one for each of jq's %d programs", len(examples), len(programs))
	}
	shell(examples[0][1])
	for i, program := range programs {
		want := shell(`jq -c '."3166-2" | ` + program + `' /usr/share/iso-codes/json/iso_3166-2.json`)
		got := shell(examples[1+i][1] + ` --json | jq -c '[.[]]'`)
		if diff := cmp.Diff(want, got); diff != "" || strings.Count(want, "\n") < 10 {
			t.Errorf("%s: jq gave %d bytes (-jq +shoal):\n%s", examples[1+i][1], len(want), diff)
		}
	}
}
