package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"
	"golang.org/x/sync/errgroup"

	"freshet/checkpoint/backup"
	"freshet/checkpoint/journal"
	"freshet/state"
	"freshet/state/durable"
)

const (
	parallelDownloads = 8
	maxRestoreTries   = 100
)

// origin is what a new data directory is filled from.
type origin struct {
	*backup.Manifest
	copy func(context.Context, backup.Object, io.Writer) error
	tie  *backup.Tie // if the directory continues the backup, and fetches its tables later

	look func() (*backup.Manifest, error) // again, if a server may be writing the backup
	held *sync.Map                        // the objects that are in the restore directory
}

func downloader(s backup.Store) func(context.Context, backup.Object, io.Writer) error {
	return func(ctx context.Context, o backup.Object, to io.Writer) error { return o.Download(ctx, s, to) }
}

// setUp returns what makes a new directory: the newest state of its backup, if
// there is one. It asks before the directory is touched, so that one is still new
// after a start that could not reach the store.
func (c Config) setUp() (func() error, error) {
	if _, err := c.FS.Stat(c.path(formatName)); c.Backup == nil || !errors.Is(err, fs.ErrNotExist) {
		return c.create, nil
	}
	ctx := context.Background()
	if m, err := backup.Newest(ctx, c.Backup); m == nil {
		if err == nil {
			c.Log.Warn().Str("backup", c.Backup.URL("")).Msg("the data directory and the backup are both empty: starting a new database")
		}
		return c.create, err
	}
	return func() error {
		m, tie, err := backup.TakeOver(ctx, c.Backup)
		if err != nil {
			return err
		}
		if m.Head == nil {
			return errors.Join(c.create(), durable.WriteJSON(c.FS, c.path(tieName), tie))
		}
		c.Log.Info().Str("backup", tie.Location).Uint64("epoch", m.Epoch()).Msg("restoring")
		return c.fill(ctx, origin{Manifest: m, copy: downloader(c.Backup), tie: &tie})
	}, nil
}

// FromBackup fills a new data directory with a named checkpoint of a backup, or
// without a name with its newest epoch, and returns the epoch. It only reads the backup.
func FromBackup(ctx context.Context, c Config, s backup.Store, name string) (uint64, error) {
	look := func() (*backup.Manifest, error) {
		m, err := backup.Newest(ctx, s)
		switch {
		case err != nil:
			return nil, err
		case m == nil || m.Head == nil:
			return nil, fmt.Errorf("%s holds no backup", s.URL(""))
		case name != "":
			return choose(m.Named, name, s.URL(""))
		}
		return &backup.Manifest{Head: m.Head, Journal: m.Journal, Images: m.Images}, nil
	}
	m, err := look()
	if err != nil {
		return 0, err
	}
	return c.withDefaults().restore(ctx, origin{Manifest: m, copy: downloader(s), look: look})
}

// FromDirectory is FromBackup for a named checkpoint of another data directory.
func FromDirectory(ctx context.Context, c Config, path, name string) (uint64, error) {
	c = c.withDefaults()
	from := Config{FS: c.FS, Path: path}
	if err := from.checkFormat(); err != nil {
		return 0, fmt.Errorf("%s is not a data directory (a backup is named s3://BUCKET/PREFIX or file://DIR): %w", path, err)
	}
	if unfetched, err := from.unfetched(); err != nil || unfetched {
		return 0, errors.Join(fmt.Errorf("%s has not yet fetched all state from its backup: restore from that", path), err)
	}
	locals, _, err := from.readNamed()
	if err != nil {
		return 0, err
	}
	var images []backup.Image
	for _, local := range locals {
		for i, f := range local.Files {
			local.Files[i].Key = c.FS.PathJoin(local.Path, f.Name)
		}
		images = append(images, local.Image)
	}
	chosen, err := choose(images, name, path)
	if err != nil {
		return 0, err
	}
	return c.restore(ctx, origin{Manifest: chosen, copy: func(ctx context.Context, o backup.Object, to io.Writer) error {
		file, err := c.FS.Open(o.Key)
		if err != nil {
			return err
		}
		defer file.Close()
		if n, err := io.Copy(to, file); err != nil || n == o.Size {
			return errors.Join(err, ctx.Err())
		}
		return fmt.Errorf("%s is damaged: it should have %d bytes", o.Key, o.Size)
	}})
}

func choose(images []backup.Image, name, place string) (*backup.Manifest, error) {
	var names []string
	for _, image := range images {
		if names = append(names, image.Name); image.Name == name {
			return &backup.Manifest{Head: &image}, nil
		}
	}
	return nil, fmt.Errorf("%s has no checkpoint named %q; it has %q", place, name, names)
}

func (c Config) restore(ctx context.Context, from origin) (uint64, error) {
	if _, err := c.FS.Stat(c.path(formatName)); err == nil {
		return 0, fmt.Errorf("%s is a data directory already: restore into a new one", c.Path)
	}
	from.held = new(sync.Map)
	lock, err := c.claim(func() error {
		// A running server collects what its newest checkpoint does not need. Most of
		// that one's files are here already, so each try is shorter than the last.
		for tries := 1; ; tries++ {
			err := c.fill(ctx, from)
			if !errors.Is(err, backup.ErrMissing) || from.look == nil || tries == maxRestoreTries {
				return err
			}
			newer, unread := from.look()
			if unread != nil || newer.Images == from.Images {
				return errors.Join(err, unread)
			}
			from.Manifest = newer
		}
	})
	if err != nil {
		return 0, err
	}
	return from.Epoch(), lock.Close()
}

// checkNoRestore keeps a restore that was interrupted from passing for an empty database.
func (c Config) checkNoRestore() error {
	if _, err := c.FS.Stat(c.path(restoreName)); err == nil {
		return errors.New("a restore into it did not finish: run that again, or remove the directory")
	}
	return nil
}

// fill is create for a restore.
func (c Config) fill(ctx context.Context, from origin) error {
	plan := restorePlan{Leap: NewLeap(from.Epoch(), c.Now()), Checkpoint: from.Head.Epoch, Journal: from.Journal}
	for _, step := range []func() error{
		c.writeDraft,
		func() error { return durable.MakeDir(c.FS, c.path(restoreName)) },
		func() error { return c.FS.RemoveAll(c.path(tieName)) },
		func() error {
			return errors.Join(c.renew(journalName), c.renew(storeName), c.renew(namedName), c.renew(fetchingName))
		},
		func() error { return journal.CreateAfter(c.journalConfig(nil), plan.To) },
		func() error { return c.makeHoles(from) },
		func() error { return c.copyFiles(ctx, from) },
		func() error { return c.mergeParcels(ctx, from) },
		func() error { return c.checkCopy(from) },
		func() error { return c.writePlan(plan) },
		func() error { return c.FS.Rename(c.path(draftName), c.path(formatName)) },
	} {
		if err := step(); err != nil {
			return fmt.Errorf("restore into %s: %w", c.Path, err)
		}
	}
	return nil
}

// checkCopy refuses a store that was damaged before it was copied.
func (c Config) checkCopy(from origin) error {
	if from.tie != nil { // its tables are not here yet, and the start checks it
		return nil
	}
	found, err := state.Probe(c.storeConfig(nil))
	if err != nil {
		return err
	}
	return checkReaches(found, from.Head.Epoch)
}

func (c Config) writePlan(plan restorePlan) error {
	for _, part := range plan.Journal {
		data, err := durable.ReadFile(c.FS, c.partPath(part))
		if err != nil {
			return err
		}
		plan.Sums = append(plan.Sums, durable.Checksum(data))
	}
	return durable.WriteJSON(c.FS, c.FS.PathJoin(c.Path, restoreName, planName), plan)
}

// download gives an object a path, and copies it unless an earlier try has.
func (c Config) download(ctx context.Context, from origin, o backup.Object, path string) error {
	write := func(to io.Writer) error { return from.copy(ctx, o, to) }
	if from.look == nil || o.Size == 0 {
		return durable.WriteFile(c.FS, path, write)
	}
	kept := c.heldPath(o)
	if _, held := from.held.Load(o); !held {
		if err := durable.WriteFile(c.FS, kept, write); err != nil {
			return err
		}
		from.held.Store(o, true)
	}
	return errors.Join(c.FS.RemoveAll(path), c.FS.Link(kept, path))
}

func (c Config) heldPath(o backup.Object) string {
	return c.FS.PathJoin(c.Path, restoreName, c.FS.PathBase(o.Key))
}

func (o origin) defers(f backup.File) bool { return o.tie != nil && f.Shared() && f.Size > 0 }

// makeHoles makes an empty file for each table that is fetched later.
func (c Config) makeHoles(from origin) error {
	if from.tie == nil {
		return nil
	}
	made := map[string]bool{}
	files := slices.DeleteFunc(from.Files(), func(f backup.File) bool {
		again := made[f.Name]
		made[f.Name] = true
		return again || !from.defers(f)
	})
	for _, f := range files {
		file, err := c.FS.Create(c.FS.PathJoin(c.Path, fetchingName, f.Name), vfs.WriteCategoryUnspecified)
		if err != nil {
			return err
		} else if err := file.Close(); err != nil {
			return err
		}
	}
	return errors.Join(durable.WriteJSON(c.FS, c.FS.PathJoin(c.Path, fetchingName, indexName), files), durable.WriteJSON(c.FS, c.path(tieName), from.tie))
}

func (c Config) copyFiles(ctx context.Context, from origin) error {
	copies, ctx := errgroup.WithContext(ctx)
	copies.SetLimit(parallelDownloads)
	fetch := func(o backup.Object, path string) {
		copies.Go(func() error { return c.download(ctx, from, o, path) })
	}
	images := map[string]backup.Image{c.path(storeName): *from.Head}
	for _, image := range from.Named {
		images[c.namedPath(image.Name)] = image
	}
	for _, part := range from.Journal {
		fetch(part.Object, c.partPath(part))
	}
	var err error
	for dir, image := range images {
		err = errors.Join(err, durable.MakeDir(c.FS, dir))
		for _, f := range image.Files {
			if !from.defers(f) {
				fetch(f.Object, c.FS.PathJoin(dir, f.Name))
			} else if err == nil {
				err = c.FS.Link(c.FS.PathJoin(c.Path, fetchingName, f.Name), c.FS.PathJoin(dir, f.Name))
			}
		}
	}
	err = errors.Join(err, copies.Wait())
	for _, image := range from.Named {
		err = errors.Join(err, durable.WriteJSON(c.FS, c.FS.PathJoin(c.namedPath(image.Name), imageName), image))
	}
	return errors.Join(err, durable.SyncDir(c.FS, c.path(storeName)))
}
