package vault

import (
	"errors"
	"io"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"freshet/checkpoint/backup"
	"freshet/state"
)

const (
	parallelUploads = 4 // of each vault

	// An upload holds up to bufferBytes of its file in memory, and those of a site
	// hold allBufferBytes.
	bufferBytes    = 16 << 20
	allBufferBytes = 4 * bufferBytes
)

// Saved is the outcome of an upload.
type Saved struct {
	Image    backup.Image
	NewBytes int64
	Needs    []string // the objects that the vault may yet fetch
}

// Upload is a checkpoint between Begin and Finish.
type Upload struct {
	checkpoint *state.Checkpoint
	done       chan struct{}
	saved      Saved
	err        error
}

// Done is closed when the upload has ended.
func (u *Upload) Done() <-chan struct{} { return u.done }

// Result waits for that. After an error the vault must be closed.
func (u *Upload) Result() (Saved, error) {
	<-u.done
	return u.saved, u.err
}

// Begin notes what is dirty after an epoch, and makes an image of it in the background,
// for as long as the object store takes. A parcel that has not changed keeps its image.
func (v *Vault) Begin(epoch uint64) *Upload {
	u := &Upload{checkpoint: v.store.Begin(epoch), done: make(chan struct{})}
	v.uploading.Go(func() {
		defer close(u.done)
		if v.options.Name == Head || !u.checkpoint.Skip() {
			if u.saved.NewBytes, u.err = u.checkpoint.Write(v.ctx.Err); u.err == nil {
				u.err = v.upload()
			}
		}
		if u.saved.Image = v.last(); v.fetcher != nil {
			u.saved.Needs = v.fetcher.Needed()
		}
	})
	return u
}

// Finish follows Done, between two epochs.
func (v *Vault) Finish(u *Upload) { v.store.Finish(u.checkpoint) }

func (v *Vault) last() backup.Image {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.image
}

func (v *Vault) upload() (err error) {
	outbox, known := v.path(outboxName), map[string]backup.File{}
	defer func() { err = errors.Join(err, v.files.RemoveAll(outbox)) }()
	for _, f := range v.last().Files {
		known[f.Name] = f
	}
	var image backup.Image
	if image.Epoch, err = v.store.Link(outbox); err != nil {
		return err
	}
	names, err := v.files.List(outbox)
	if err != nil {
		return err
	}
	names = slices.DeleteFunc(names, func(name string) bool { return strings.HasPrefix(name, "OPTIONS") }) // each Open writes its own
	slices.Sort(names)
	image.Files = make([]backup.File, len(names))
	var uploads errgroup.Group
	uploads.SetLimit(parallelUploads)
	for i, name := range names {
		if f, ok := known[name]; ok && f.Shared() {
			image.Files[i] = f
			continue
		}
		image.Files[i].Name = name
		uploads.Go(func() error { return v.uploadFile(&image.Files[i], v.path(outboxName, name)) })
	}
	if err := uploads.Wait(); err != nil {
		return err
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.image = image
	return nil
}

func (v *Vault) uploadFile(f *backup.File, path string) error {
	c := v.site.config
	file, err := v.files.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || info.Size() == 0 {
		return err
	}
	size := info.Size()
	if err := v.site.buffers.Acquire(v.ctx, min(size, bufferBytes)); err != nil {
		return err
	}
	defer v.site.buffers.Release(min(size, bufferBytes))
	local := &watchedFile{ReaderAt: file}
	err = backup.Persist(v.ctx, c.Log, func() error {
		f.Object = backup.NewObject(backup.FilesDir, v.options.Generation, f.Name, size)
		if err := f.Upload(v.ctx, c.Store, io.NewSectionReader(local, 0, size)); local.err == nil {
			return err
		}
		return nil
	})
	if err = errors.Join(err, local.err); err != nil || !f.Shared() {
		return err
	}
	return v.site.keep(v.options.Name, *f, path)
}

// watchedFile tells a disk that fails from an object store that does.
type watchedFile struct {
	io.ReaderAt
	err error
}

func (w *watchedFile) ReadAt(p []byte, offset int64) (int, error) {
	n, err := w.ReaderAt.ReadAt(p, offset)
	if n < len(p) {
		w.err = err
	}
	return n, err
}
