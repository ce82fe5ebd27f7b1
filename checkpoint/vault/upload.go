package vault

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"freshet/checkpoint/backup"
	"freshet/state"
)

// parallelUploads is for each vault.
const parallelUploads = 2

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
	info, err := v.files.Stat(path)
	if err != nil || info.Size() == 0 {
		return err
	}
	err = backup.Persist(v.ctx, c.Log, func() error {
		file, err := v.files.Open(path)
		if err != nil {
			return backup.Refuse("%w", err)
		}
		defer file.Close()
		f.Object = backup.NewObject(backup.FilesDir, v.options.Generation, f.Name, info.Size())
		return f.Upload(v.ctx, c.Store, file)
	})
	if err != nil || !f.Shared() {
		return err
	}
	return v.site.keep(v.options.Name, *f, path)
}

// ParcelName returns that of a parcel's vault.
func ParcelName(parcel int) string { return fmt.Sprintf("parcel-%03d", parcel) }

// Split makes a cluster's image of a single server's, which may be empty. It copies the
// operators' state once, and the rest stays in the objects that have it.
func (s *Site) Split(ctx context.Context, whole backup.Image, parcels int, generation uint64) (_ backup.Image, err error) {
	head, err := s.Open(ctx, Options{Name: Head, Image: whole, Generation: generation})
	if err != nil {
		return whole, err
	}
	defer func() { err = errors.Join(err, head.Close()) }()
	images := make([]backup.Image, parcels)
	for i := 0; i < parcels && len(whole.Files) > 0; i++ {
		if images[i], err = s.cut(ctx, state.Parcel{Store: head.store, Owner: state.Owner{Worker: i, Workers: parcels}}, generation); err != nil {
			return whole, err
		}
	}
	if err := head.store.Scatter(); err != nil {
		return whole, err
	}
	saved, err := head.Begin(whole.Epoch).Result()
	saved.Image.Parcels = images
	return saved.Image, err
}

// cut uses a name of its own, since a host may have the parcel of an earlier database open.
func (s *Site) cut(ctx context.Context, from state.Parcel, generation uint64) (backup.Image, error) {
	const name = "split"
	defer s.Discard(name)
	v, err := s.Open(ctx, Options{Name: name, Generation: generation})
	if err != nil {
		return backup.Image{}, err
	}
	var saved Saved
	if err = v.store.Gather(from); err == nil {
		saved, err = v.Begin(from.Store.Epoch()).Result()
	}
	return saved.Image, errors.Join(err, v.Close())
}
