package main

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/shoal/shoal/client/bulk"
	"github.com/shoal/shoal/node"
)

type formats struct {
	Directory int `json:"data_directory"`
	Store     int `json:"store"`
	Config    int `json:"config"`
	Backup    int `json:"backup"`
	Protocol  int `json:"protocol"`
}

func versionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "version",
		Short:             "Print the release of this program, and the versions of its formats",
		Example:           `  shoal version --json | jq -r .version`,
		Args:              takes(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	asJSON := jsonFlag(cmd, "print it as JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		current := formats{node.DirectoryFormat, node.StoreFormat, node.ConfigFormat, bulk.BackupFormat, node.Protocol}
		if !*asJSON {
			return printf(cmd, "shoal version %s\nformats: data directory %d, store %d, config %d, backup %d, protocol %d",
				buildVersion(), current.Directory, current.Store, current.Config, current.Backup, current.Protocol)
		}
		return writeJSON(jsonOutput(cmd), struct {
			Version string  `json:"version"`
			Go      string  `json:"go"`
			OS      string  `json:"os"`
			Arch    string  `json:"arch"`
			Formats formats `json:"formats"`
		}{moduleVersion(), runtime.Version(), runtime.GOOS, runtime.GOARCH, current})
	}
	return cmd
}

// moduleVersion is the release: the go command takes it from the commit's tag.
func moduleVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

func buildVersion() string {
	return fmt.Sprintf("%s %s %s/%s", moduleVersion(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
