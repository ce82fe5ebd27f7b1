package backup

import (
	"context"
	"errors"
	"io/fs"
	"slices"
)

// uploadImages brings the backup's checkpoints up to date, and then collects.
func (w *Writer) uploadImages(ctx context.Context) error {
	m, err := w.own(ctx)
	if err == nil {
		_, err = checkOwner(ctx, w.Store, w.owner)
	}
	if err != nil && (m == nil || !lasting(err)) { // a lost manifest is replaced
		return err
	}
	// What has gone from the store is uploaded again.
	listing, err := ListObjects(ctx, w.Store)
	if err != nil {
		return err
	}
	for _, f := range m.Files() {
		if _, newer := w.uploaded[f.Name]; f.Shared() && !newer {
			w.uploaded[f.Name] = f
		}
	}
	w.Log.Debug().Msg("uploading a checkpoint")
	defer func() { w.Log.Debug().Msg("the upload has ended") }()
	head, named, err := w.uploadPinned(ctx, m, listing)
	if err != nil {
		return err
	}
	m, err = w.commit(ctx, func(m *Manifest) error {
		m.Advance(head)
		m.Named = named
		w.Tie.Images = m.Images
		return w.Source.SaveTie(w.Tie)
	})
	if err != nil {
		return err
	}
	clear(w.uploaded)
	Collect(ctx, w.Store, w.Log, m.Garbage(w.generation, listing, w.Source.Needs))
	return nil
}

func (w *Writer) uploadPinned(ctx context.Context, m *Manifest, listing map[string]int64) (head Image, named []Image, err error) {
	defer w.Source.Unpin()
	last, locals, err := w.Source.Pin()
	if err != nil {
		return head, nil, err
	}
	for _, local := range locals {
		i := slices.IndexFunc(m.Named, func(i Image) bool { return i.Name == local.Name && i.Epoch == local.Epoch })
		if i >= 0 && !slices.ContainsFunc(m.Named[i].Files, func(f File) bool { return !f.in(listing) }) {
			named = append(named, m.Named[i])
			continue
		}
		image, err := w.uploadImage(ctx, local, listing)
		if err == nil {
			named = append(named, image)
		} else if _, dropped := w.FS.Stat(local.Path); !errors.Is(dropped, fs.ErrNotExist) {
			return head, nil, err
		}
	}
	head, err = w.uploadImage(ctx, last, listing)
	return head, named, err
}

func (w *Writer) uploadImage(ctx context.Context, local Local, listing map[string]int64) (Image, error) {
	image := local.Image
	image.Files = slices.Clone(image.Files)
	for i, f := range image.Files {
		if known := w.uploaded[f.Name]; known.Size == f.Size && known.in(listing) {
			image.Files[i].Object = known.Object
			continue
		} else if f.Size == 0 {
			continue
		}
		file, err := w.FS.Open(w.FS.PathJoin(local.Path, f.Name))
		if err != nil {
			return image, err
		}
		f.Object = NewObject(FilesDir, w.generation, f.Name, f.Size)
		if err := errors.Join(f.Upload(ctx, w.Store, file), file.Close()); err != nil {
			return image, err
		}
		if image.Files[i], listing[f.Key] = f, f.storedBytes(); f.Shared() {
			w.uploaded[f.Name] = f
		}
	}
	return image, nil
}
