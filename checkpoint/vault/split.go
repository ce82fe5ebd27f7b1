package vault

import (
	"context"
	"errors"

	"freshet/checkpoint/backup"
	"freshet/state"
)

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
	defer s.Discard(splitName)
	v, err := s.Open(ctx, Options{Name: splitName, Generation: generation})
	if err != nil {
		return backup.Image{}, err
	}
	var saved Saved
	if err = v.store.Gather(from); err == nil {
		saved, err = v.Begin(from.Store.Epoch()).Result()
	}
	return saved.Image, errors.Join(err, v.Close())
}
