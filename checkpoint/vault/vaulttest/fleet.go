package vaulttest

import (
	"context"
	"errors"

	"freshet/checkpoint/backup"
	"freshet/checkpoint/vault"
	"freshet/state"
)

// Fleet does with parcels what the hosts of a cluster do, on one goroutine.
type Fleet struct {
	*Tables
	Vaults []*vault.Vault

	ctx        context.Context
	generation uint64
	hosts      []*vault.Site
	images     []backup.Image // of the last checkpoint
	uploads    []*vault.Upload
}

// OpenFleet opens each image at its host. The fleet changes hosts when a parcel moves.
func OpenFleet(ctx context.Context, head *state.Store, hosts []*vault.Site, images []backup.Image, generation uint64) (*Fleet, error) {
	f := &Fleet{ctx: ctx, generation: generation, hosts: hosts, images: images}
	var stores []*state.Store
	for i, image := range images {
		v, err := hosts[i].Open(ctx, vault.Options{Name: vault.ParcelName(i), Image: image, Generation: generation})
		if err != nil {
			return nil, errors.Join(err, f.Close())
		}
		f.Vaults, stores = append(f.Vaults, v), append(stores, v.Store())
	}
	f.Tables = NewTables(head, stores...)
	return f, nil
}

// Apply runs an epoch.
func (f *Fleet) Apply(epoch uint64, record []byte) error {
	err := f.Tables.Apply(epoch, record)
	for _, v := range f.Vaults {
		v.Tidy()
	}
	return err
}

// Begin starts an image of each parcel.
func (f *Fleet) Begin(epoch uint64) (wait func() ([]vault.Saved, error)) {
	f.Finish()
	for _, v := range f.Vaults {
		f.uploads = append(f.uploads, v.Begin(epoch))
	}
	uploads := f.uploads
	return func() (all []vault.Saved, failed error) {
		for _, u := range uploads {
			saved, err := u.Result()
			all, failed = append(all, saved), errors.Join(failed, err)
		}
		return all, failed
	}
}

// Finish ends the images that have begun, if any have.
func (f *Fleet) Finish() {
	for i, u := range f.uploads {
		if _, err := u.Result(); err == nil {
			f.Vaults[i].Finish(u)
		}
	}
	f.uploads = nil
}

// Committed says that the images are those of a checkpoint.
func (f *Fleet) Committed(images []backup.Image) {
	f.images = images
	for i, v := range f.Vaults {
		v.Committed(images[i])
	}
}

// Move gives a parcel to a site, between two checkpoints.
func (f *Fleet) Move(parcel int, to *vault.Site, epoch uint64, prefetch bool) error {
	from, giver, name := f.hosts[parcel], f.Vaults[parcel], vault.ParcelName(parcel)
	if f.Finish(); to == from {
		return nil
	} else if prefetch {
		_, _ = to.Prefetch(f.ctx, name, f.images[parcel]) // what it leaves is a hole
	}
	upload := giver.Begin(epoch)
	saved, err := upload.Result()
	if err != nil {
		return err
	}
	giver.Finish(upload)
	v, err := to.Open(f.ctx, vault.Options{Name: name, Image: saved.Image, Generation: f.generation})
	if err != nil {
		return err
	}
	f.hosts[parcel], f.Vaults[parcel] = to, v
	f.Seat(parcel, v.Store())
	defer from.Discard(name)
	return giver.Close()
}

// Close abandons all changes.
func (f *Fleet) Close() (err error) {
	for _, v := range f.Vaults {
		err = errors.Join(err, v.Close())
	}
	return err
}
