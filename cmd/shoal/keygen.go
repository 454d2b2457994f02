package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/shoal/shoal/client/trust"
)

// rotationSteps are the flags of keygen that change a key file, in their order.
var rotationSteps = []struct {
	flag, usage, done string
	take              func(*trust.Keys) (*trust.Keys, error)
}{
	{"add", "step 1 of a rotation: add a new key, which is accepted and not yet used", "Key %[1]s is still in use, and the new key %[2]s is accepted.", (*trust.Keys).Add},
	{"use", "step 2: use the new key, and still accept the old one", "Key %[1]s is now in use, and the old key %[2]s is still accepted.", (*trust.Keys).Use},
	{"remove", "step 3: remove the old key", "Only key %[1]s is accepted.", (*trust.Keys).Remove},
}

func keygenCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "keygen FILE",
		Short: "Make a cluster's key file, or rotate its key",
		Long: `Make a key file, which secures a cluster's gossip, members, clients and HTTP.
Give every node a copy. Whoever can read it controls the cluster.

To rotate the key, take the steps --add, --use and --remove in turn. After each,
copy the file to every node and restart the nodes one at a time.`,
		Example: `  shoal keygen cluster.key
  shoal serve --name a --data data/a --listen 10.0.0.1:7420 --key-file cluster.key`,
		Args: takes(1, 1),
	}
	chosen := make([]bool, len(rotationSteps))
	for i, step := range rotationSteps {
		cmd.Flags().BoolVar(&chosen[i], step.flag, false, step.usage)
	}
	asJSON := jsonFlag(cmd, "print the ids of the file's keys as JSON, the one in use first")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		at := -1
		for i := range chosen {
			if chosen[i] && at >= 0 {
				return usagef("take one step at a time, and restart the nodes after each")
			} else if chosen[i] {
				at = i
			}
		}
		if at >= 0 {
			err = rotate(cmd, args[0], at)
		} else {
			err = makeKeyFile(cmd, args[0])
		}
		if err != nil || !*asJSON || args[0] == "-" {
			return err
		}
		keys, err := trust.ReadKeys(args[0])
		if err != nil {
			return err
		}
		return writeJSON(jsonOutput(cmd), struct {
			File   string   `json:"file"`
			KeyIDs []string `json:"key_ids"`
		}{args[0], keys.IDs()})
	}
	return cmd
}

func makeKeyFile(cmd *cobra.Command, path string) error {
	keys := trust.NewKeys()
	if path == "-" {
		_, err := cmd.OutOrStdout().Write(keys.Encode())
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists, and may be a cluster's only key; choose another name, or rotate it with --add", path)
	} else if err != nil {
		return err
	}
	if err := errors.Join(saveKeys(file, keys), syncDirOf(path)); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	notef(cmd, "Key %s is in %s. Give it to every node with --key-file, and to no application.", keys.IDs()[0], path)
	return nil
}

func saveKeys(file *os.File, keys *trust.Keys) error {
	_, err := file.Write(keys.Encode())
	return errors.Join(err, file.Sync(), file.Close())
}

func rotate(cmd *cobra.Command, path string, step int) error {
	keys, err := trust.ReadKeys(path)
	if err != nil {
		return usageError{err}
	}
	if keys, err = rotationSteps[step].take(keys); err != nil {
		return usagef("%s: %w", path, err)
	}
	if err := replaceKeyFile(path, keys); err != nil {
		return fmt.Errorf("replace %s: %w", path, err)
	}
	ids := keys.IDs()
	notef(cmd, rotationSteps[step].done, ids[0], ids[len(ids)-1])
	notef(cmd, "Copy %s to every node, and restart the nodes one at a time.", path)
	if step+1 < len(rotationSteps) {
		notef(cmd, "Then run: %s", shellLine([]string{"shoal", "keygen", "--" + rotationSteps[step+1].flag, path}))
	}
	return nil
}

// replaceKeyFile changes the file whole or not at all, and keeps who may read it.
func replaceKeyFile(path string, keys *trust.Keys) error {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	old, err := os.Stat(path)
	if err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name()) // gone already if all went well
	owner := old.Sys().(*syscall.Stat_t)
	if err := errors.Join(file.Chown(int(owner.Uid), int(owner.Gid)), file.Chmod(old.Mode().Perm()), saveKeys(file, keys)); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return err
	}
	return syncDirOf(path)
}

// addKeyFile adds the flag --key-file.
func addKeyFile(flags *pflag.FlagSet, path *string, usage string) {
	flags.StringVar(path, "key-file", "", "the cluster's key `file`, "+usage)
}

func caCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ca [KEYFILE]",
		Short: "Print the certificate of a cluster's authority",
		Long: `Print the certificate of the authority that a key file stands for, as PEM.

It is no secret. Programs such as curl need it to know the nodes; Shoal's own
clients do not, since a token pins the authority.`,
		Example: `  shoal ca --key-file cluster.key > ca.pem
  curl --cacert ca.pem https://10.0.0.1:7422/healthz`,
		Args: takes(0, 1),
	}
	var path string
	flags := pflag.NewFlagSet("ca", pflag.ContinueOnError)
	addKeyFile(flags, &path, "in place of the argument")
	addWithVariables(cmd, flags)
	asJSON := jsonFlag(cmd, "print the PEM, and the ids of the keys, as JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 {
			path = args[0]
		}
		if path == "" {
			return usagef("ca needs --key-file")
		}
		keys, err := trust.ReadKeys(path)
		if err != nil {
			return usageError{err}
		}
		if *asJSON {
			return writeJSON(jsonOutput(cmd), struct {
				PEM    string   `json:"pem"`
				KeyIDs []string `json:"key_ids"`
			}{string(keys.Authorities()), keys.IDs()})
		}
		_, err = cmd.OutOrStdout().Write(keys.Authorities())
		return err
	}
	return cmd
}
