package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"freshet/checkpoint"
	"freshet/checkpoint/backup"
)

// within reports whether a path is a directory or lies below it.
func within(path, dir string) bool {
	path, _ = filepath.Abs(path)
	dir, _ = filepath.Abs(dir)
	relative, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(relative)
}

// openBackup returns nil for no location.
func openBackup(location, dataDir string) (backup.Store, error) {
	if location == "" {
		return nil, nil
	}
	store, err := backup.OpenStore(location)
	if folder, ok := store.(backup.Folder); ok && (within(folder.Path, dataDir) || within(dataDir, folder.Path)) {
		return nil, errors.New("neither the backup nor the data directory may be inside the other")
	}
	return store, err
}

func restoreCommand() *cobra.Command {
	var from, name, data string
	c := &cobra.Command{
		Use:   "restore --from BACKUP|DIR --checkpoint NAME --data NEW_DIR",
		Short: "Bring a checkpoint back into a new data directory",
		Long:  "Copy a checkpoint from a backup or a data directory, which is only read, into a new data directory.",
		Args:  cobra.NoArgs,
	}
	c.Flags().StringVar(&from, "from", "", "`place` of the checkpoint: s3://BUCKET/PREFIX, file://DIR or a data directory")
	c.Flags().StringVar(&name, "checkpoint", "", "`name` of the checkpoint; without one, the newest epoch of a backup")
	c.Flags().StringVar(&data, "data", "", "`directory` to fill, which must be empty or missing")
	c.RunE = func(c *cobra.Command, _ []string) error {
		if err := readEnvironment(c.Flags()); err != nil {
			return err
		}
		var epoch uint64
		var err error
		switch to := (checkpoint.Config{Path: data}); {
		case from == "" || data == "":
			return errors.New("--from and --data are required; see 'freshet restore --help'")
		case strings.Contains(from, "://"):
			var store backup.Store
			if store, err = openBackup(from, data); err != nil {
				return fmt.Errorf("--from: %w", err)
			}
			epoch, err = checkpoint.FromBackup(c.Context(), to, store, name)
		case name == "":
			return errors.New("--checkpoint is required with a data directory; a backup in a folder is named file://DIR")
		case within(data, from):
			return errors.New("--data must be a new directory, outside that of --from")
		default:
			epoch, err = checkpoint.FromDirectory(c.Context(), to, from, name)
		}
		if err == nil {
			fmt.Fprintf(c.OutOrStdout(), "restored epoch %d into %s\n", epoch, data)
		}
		return err
	}
	return c
}
