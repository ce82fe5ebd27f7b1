package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"

	"freshet/checkpoint/journal"
	"freshet/state"
	"freshet/state/durable"
)

// Stage makes a working copy of a stopped data directory, which it only reads, and
// keeps servers out of that until the result is closed. Unless the copy is to last,
// it refers to the original's tables. It has no named checkpoints and no backup.
func Stage(from, to string, lasting bool) (io.Closer, error) {
	c := Config{FS: vfs.Default, Path: from}
	if err := c.checkFormat(); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s is not a data directory (a backup is named s3://BUCKET/PREFIX or file://DIR): %w", from, err)
	} else if err != nil {
		return nil, err
	}
	if unfetched, err := c.unfetched(); err != nil || unfetched {
		return nil, errors.Join(fmt.Errorf("%s has not yet fetched all state from its backup: use that", from), err)
	}
	lock, err := lockShared(c.path(lockName))
	if err != nil {
		return nil, err
	}
	err = errors.Join(stageFiles(c.path(journalName), filepath.Join(to, journalName), lasting), stageFiles(c.path(storeName), filepath.Join(to, storeName), lasting))
	if _, absent := os.Stat(c.path(restoreName)); absent == nil {
		err = errors.Join(err, stageFiles(c.path(restoreName), filepath.Join(to, restoreName), lasting))
	}
	if err == nil {
		err = vfs.Copy(c.FS, c.path(formatName), filepath.Join(to, formatName))
	}
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return lock, nil
}

// stageFiles copies the files of one folder. It shares tables, which never change.
func stageFiles(from, to string, lasting bool) error {
	from, err := filepath.Abs(from)
	if err != nil {
		return err
	}
	entries, err := os.ReadDir(from)
	if err := errors.Join(err, durable.MakeDir(vfs.Default, to)); err != nil {
		return err
	}
	for _, entry := range entries {
		switch source, target := filepath.Join(from, entry.Name()), filepath.Join(to, entry.Name()); {
		case entry.IsDir():
		case filepath.Ext(source) != ".sst":
			err = vfs.Copy(vfs.Default, source, target)
		case lasting:
			err = vfs.LinkOrCopy(vfs.Default, source, target)
		default:
			err = os.Symlink(source, target)
		}
		if err != nil {
			return err
		}
	}
	return durable.SyncDir(vfs.Default, to)
}

// CheckStore reads all files of the last checkpoint of a working copy.
func CheckStore(ctx context.Context, path string) error {
	_, err := state.CheckFiles(ctx, Config{FS: vfs.Default, Path: path}.storeConfig(nil))
	return err
}

// CheckNamed reads all files of each named checkpoint of a data directory, by way of
// a scratch folder, and reports the outcome.
func CheckNamed(ctx context.Context, path, scratch string, report func(name string, damage error)) error {
	images, _, err := Config{FS: vfs.Default, Path: path}.readNamed()
	for _, image := range images {
		var found state.Probed
		damage := stageFiles(image.Path, scratch, false)
		if damage == nil {
			found, damage = state.CheckFiles(ctx, state.Config{FS: vfs.Default, Path: scratch})
		}
		if damage == nil {
			damage = checkReaches(found, image.Epoch)
		}
		report(image.Name, Relocate(damage, scratch, image.Path))
		err = errors.Join(err, os.RemoveAll(scratch))
	}
	return err
}

// Relocate makes an error that arose in a working copy name the original's files.
func Relocate(err error, copied, original string) error {
	if err == nil {
		return nil
	}
	return relocated{err, copied, original}
}

type relocated struct {
	error
	copied, original string
}

func (r relocated) Error() string { return strings.ReplaceAll(r.error.Error(), r.copied, r.original) }
func (r relocated) Unwrap() error { return r.error }

// Fork starts a timeline in a working copy after its Replay, as Restore does. The
// copy is of no use after a crash in the middle.
func (d *Dir) Fork(leap func(Leap) error) (err error) {
	c, l := d.config, NewLeap(d.last(), d.config.Now())
	config := c.journalConfig(&journal.Failure{Report: c.Fail})
	err = errors.Join(d.journal.Close(), c.renew(journalName), journal.CreateAfter(config, l.To))
	if err != nil {
		return err
	}
	next, err := journal.Open(config, l.To)
	if err != nil {
		return err
	}
	d.journal = next
	if err := errors.Join(next.Replay(nil), leap(l)); err != nil {
		return err
	}
	d.Begin()
	return d.Finish().Err
}
