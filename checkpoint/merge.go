package checkpoint

import (
	"context"
	"errors"
	"strconv"

	"freshet/checkpoint/backup"
	"freshet/state"
	"freshet/state/durable"
)

// mergeParcels makes the store of a cluster's head, which has been copied, hold the
// operators' state too.
func (c Config) mergeParcels(ctx context.Context, from origin) (err error) {
	if len(from.Head.Parcels) == 0 {
		return nil
	}
	var stores []*state.Store
	var parcels []state.Parcel
	staging := c.FS.PathJoin(c.Path, restoreName, "parcels")
	defer func() {
		for _, s := range stores {
			err = errors.Join(err, s.Close())
		}
		err = errors.Join(err, c.FS.RemoveAll(staging))
	}()
	for i, image := range from.Head.Parcels {
		if len(image.Files) == 0 {
			continue
		}
		store, err := c.copyParcel(ctx, from, image, c.FS.PathJoin(staging, strconv.Itoa(i)))
		if err != nil {
			return err
		}
		stores, parcels = append(stores, store), append(parcels, state.Parcel{Store: store, Owner: state.Owner{Worker: i, Workers: len(from.Head.Parcels)}})
	}
	head, err := state.Open(c.storeConfig(nil))
	if err != nil {
		return err
	}
	stores = append(stores, head)
	if err := head.Gather(parcels...); err != nil {
		return err
	}
	merged := head.Begin(head.Epoch())
	_, err = merged.Write(ctx.Err)
	head.Finish(merged)
	return err
}

func (c Config) copyParcel(ctx context.Context, from origin, image backup.Image, path string) (*state.Store, error) {
	err := durable.MakeDir(c.FS, path)
	for _, f := range image.Files {
		if err == nil {
			err = c.download(ctx, from, f.Object, c.FS.PathJoin(path, f.Name))
		}
	}
	if err != nil {
		return nil, err
	}
	return state.Open(state.Config{FS: c.FS, Path: path, MemoryBytes: c.MemoryBytes / state.Shards, Log: c.Log})
}
