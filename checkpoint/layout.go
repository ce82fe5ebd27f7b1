package checkpoint

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"

	"freshet/checkpoint/journal"
	"freshet/checkpoint/vault"
	"freshet/state"
	"freshet/state/durable"
)

const (
	formatName  = "FORMAT"
	draftName   = "FORMAT.new"
	lockName    = "LOCK"
	journalName = "journal"
	storeName   = "state"

	formatPrefix  = "freshet data directory, format "
	formatVersion = "1"
)

func (c Config) path(name string) string { return c.FS.PathJoin(c.Path, name) }

func (c Config) journalConfig(failure *journal.Failure) journal.Config {
	return journal.Config{FS: c.FS, Path: c.path(journalName), Log: c.Log, Failure: failure}
}

func (c Config) storeConfig(fail func(error)) state.Config {
	return state.Config{FS: c.FS, Path: c.path(storeName), MemoryBytes: c.MemoryBytes, Log: c.Log, Fail: fail}
}

// claim locks the directory, and calls setUp if it is new.
func (c Config) claim(setUp func() error) (io.Closer, error) {
	if err := durable.MakeDir(c.FS, c.Path); err != nil {
		return nil, fmt.Errorf("create the data directory %s: %w", c.Path, err)
	}
	// Looking first keeps the lock file out of a directory that is not ours.
	if _, err := c.survey(); err != nil {
		return nil, err
	}
	lock, err := c.FS.Lock(c.path(lockName))
	if _, unopened := errors.AsType[*fs.PathError](err); unopened || errors.Is(err, syscall.ENOLCK) {
		return nil, fmt.Errorf("lock the data directory %s: %w", c.Path, err)
	} else if err != nil {
		return nil, fmt.Errorf("the data directory %s is in use by another server: stop it, or choose another directory (%w)", c.Path, err)
	}
	ready, err := c.survey()
	if err == nil && !ready {
		err = setUp()
	}
	if err == nil {
		// Also for an old directory, whose maker may have been killed just before this.
		err = durable.SyncDir(c.FS, c.Path)
	}
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return lock, nil
}

// survey reports whether the directory is set up. It fails unless that is so, or
// the directory is empty, or setting it up was interrupted.
func (c Config) survey() (ready bool, err error) {
	names, err := c.FS.List(c.Path)
	if err != nil {
		return false, fmt.Errorf("read the data directory %s: %w", c.Path, err)
	}
	if slices.Contains(names, formatName) {
		return true, c.checkFormat()
	}
	allowed := []string{lockName, "lost+found"}
	if slices.Contains(names, draftName) {
		allowed = append(allowed, draftName, journalName, storeName, restoreName, namedName, fetchingName, tieName, tieName+".new")
	}
	slices.Sort(names)
	for _, name := range names {
		if !slices.Contains(allowed, name) {
			return false, fmt.Errorf("%s is not a Freshet data directory: it holds %q but no %s file; choose an empty or new directory",
				c.Path, name, formatName)
		}
	}
	return false, nil
}

func (c Config) checkFormat() error {
	path := c.path(formatName)
	file, err := c.FS.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, 256))
	if err != nil {
		return fmt.Errorf("read %s: %w", path, err)
	}
	version, ok := strings.CutPrefix(strings.TrimSpace(string(text)), formatPrefix)
	if strings.HasPrefix(string(text), vault.FormatPrefix) {
		return fmt.Errorf("%s belongs to a node of a cluster, and is only a cache: start with --cluster, or use the cluster's backup", c.Path)
	} else if !ok {
		return fmt.Errorf("%s is damaged, or this is not a Freshet data directory", path)
	}
	if version != formatVersion {
		return fmt.Errorf("%s names format %q, and this server reads format %s: use the release that wrote it", path, version, formatVersion)
	}
	return nil
}

// create sets up the directory. The format file gets its name last, so a
// directory that has one lacks nothing unless it is damaged.
func (c Config) create() error {
	for _, step := range []func() error{
		c.checkNoRestore,
		c.writeDraft,
		func() error { return c.renew(journalName) },
		func() error { return journal.Create(c.journalConfig(nil)) },
		func() error { return c.renew(storeName) },
		c.createStore,
		func() error { return c.FS.Rename(c.path(draftName), c.path(formatName)) },
	} {
		if err := step(); err != nil {
			return fmt.Errorf("set up the data directory %s: %w", c.Path, err)
		}
	}
	return nil
}

func (c Config) writeDraft() error {
	file, err := c.FS.OpenReadWrite(c.path(draftName), vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	_, err = file.WriteAt([]byte(formatPrefix+formatVersion+"\n"), 0)
	return errors.Join(err, file.Sync(), file.Close(), durable.SyncDir(c.FS, c.Path))
}

func (c Config) renew(name string) error {
	if err := c.FS.RemoveAll(c.path(name)); err != nil {
		return err
	}
	return durable.MakeDir(c.FS, c.path(name))
}

func (c Config) createStore() error {
	config := c.storeConfig(nil)
	config.Create = true
	store, err := state.Open(config)
	if err != nil {
		return err
	}
	return store.Close()
}
