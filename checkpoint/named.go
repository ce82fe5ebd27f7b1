package checkpoint

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"time"

	"freshet/checkpoint/backup"
	"freshet/state"
	"freshet/state/durable"
)

const (
	namedName = "checkpoints"
	imageName = "IMAGE" // describes the files beside it
	// A directory with this suffix is being made or removed, and counts for nothing.
	looseSuffix = ".loose"

	// MaxNames bounds the named checkpoints, since each manifest of a backup lists them all.
	MaxNames = 100
)

// The errors of Shelf.
var (
	ErrNameTaken    = errors.New("a checkpoint has that name")
	ErrNoSuchName   = errors.New("no checkpoint has that name")
	ErrTooManyNames = errors.New("there are too many named checkpoints")
)

// Shelf holds the named checkpoints. It is safe for concurrent use.
type Shelf struct {
	config Config
	store  *state.Store

	mu     sync.Mutex
	images []backup.Local // oldest first
}

// namedPath keeps the user's text out of the path.
func (c Config) namedPath(name string) string {
	sum := sha256.Sum256([]byte(name))
	return c.FS.PathJoin(c.Path, namedName, fmt.Sprintf("%x", sum[:16]))
}

// readNamed returns the named checkpoints, and the paths of loose directories.
func (c Config) readNamed() (images []backup.Local, loose []string, err error) {
	names, err := c.FS.List(c.path(namedName))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, nil, err
	}
	for _, name := range names {
		path := c.FS.PathJoin(c.Path, namedName, name)
		if strings.HasSuffix(name, looseSuffix) {
			loose = append(loose, path)
			continue
		}
		image, err := durable.ReadJSON[backup.Image](c.FS, c.FS.PathJoin(path, imageName))
		if err != nil || c.namedPath(image.Name) != path {
			return nil, nil, errors.Join(fmt.Errorf("the named checkpoint in %s is damaged: put it back, or remove that directory", path), err)
		}
		images = append(images, backup.Local{Image: image, Path: path})
	}
	slices.SortFunc(images, func(a, b backup.Local) int {
		return cmp.Or(cmp.Compare(a.Epoch, b.Epoch), a.TakenAt.Compare(b.TakenAt))
	})
	return images, loose, nil
}

func openShelf(c Config, store *state.Store) (*Shelf, error) {
	images, loose, err := c.readNamed()
	for _, path := range append(loose, c.path(outboxName)) {
		err = errors.Join(err, c.FS.RemoveAll(path))
	}
	return &Shelf{config: c, store: store, images: images}, err
}

// List returns the named checkpoints, oldest first.
func (s *Shelf) List() []backup.Local {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.images)
}

func (s *Shelf) index(name string) int {
	return slices.IndexFunc(s.images, func(i backup.Local) bool { return i.Name == name })
}

// link makes an image of the last complete checkpoint at a path.
func (s *Shelf) link(path string) (image backup.Local, err error) {
	files := s.config.FS
	if err = files.RemoveAll(path); err == nil {
		image.Epoch, err = s.store.Link(path)
	}
	if err != nil {
		return image, err
	}
	names, err := files.List(path)
	slices.Sort(names)
	for _, name := range names {
		info, err := files.Stat(files.PathJoin(path, name))
		if err != nil {
			return image, err
		}
		image.Files = append(image.Files, backup.File{Name: name, Object: backup.Object{Size: info.Size()}})
	}
	image.Path = path
	return image, err
}

// Keep gives the last complete checkpoint a name.
func (s *Shelf) Keep(name string, now time.Time) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.index(name) >= 0 {
		return ErrNameTaken
	} else if len(s.images) >= MaxNames {
		return ErrTooManyNames
	}
	files, path := s.config.FS, s.config.namedPath(name)
	image, err := s.link(path + looseSuffix)
	image.Name, image.TakenAt, image.Path = name, now, path
	if err == nil {
		err = durable.WriteJSON(files, files.PathJoin(path+looseSuffix, imageName), image.Image)
	}
	if err == nil {
		err = files.Rename(path+looseSuffix, path)
	}
	if err != nil {
		return errors.Join(err, files.RemoveAll(path+looseSuffix))
	}
	s.images = append(s.images, image)
	return errors.Join(durable.SyncDir(files, s.config.path(namedName)), durable.SyncDir(files, s.config.Path))
}

// Drop removes a named checkpoint.
func (s *Shelf) Drop(name string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	i, files, path := s.index(name), s.config.FS, s.config.namedPath(name)
	if i < 0 {
		return ErrNoSuchName
	}
	if err := files.Rename(path, path+looseSuffix); err != nil {
		return err
	}
	s.images = slices.Delete(s.images, i, i+1)
	if err := durable.SyncDir(files, s.config.path(namedName)); err != nil {
		return err
	}
	return files.RemoveAll(path + looseSuffix)
}
