package checkpoint

import (
	"context"
	"errors"
	"strconv"

	"github.com/cockroachdb/pebble/v2"
	"golang.org/x/sync/errgroup"

	"freshet/checkpoint/backup"
	"freshet/state"
	"freshet/state/durable"
)

// parcelsName holds a cluster's parcels within restoreName, until they are merged.
const parcelsName = "parcels"

func (c Config) parcelPath(parcel int) string {
	return c.FS.PathJoin(c.Path, restoreName, parcelsName, strconv.Itoa(parcel))
}

// mergeParcels makes the store of a cluster's head, which has been copied, hold the
// operators' state too.
func (c Config) mergeParcels(ctx context.Context, from origin) error {
	images, staging := from.Head.Parcels, c.FS.PathJoin(c.Path, restoreName, parcelsName)
	if len(images) == 0 {
		return nil
	}
	if err := c.FS.RemoveAll(staging); err != nil { // an earlier try had other files
		return err
	}
	if err := c.copyParcels(ctx, from); err != nil {
		return err
	}
	if err := c.gather(ctx, images); err != nil {
		return err
	}
	err := c.FS.RemoveAll(staging)
	for _, f := range (backup.Image{Parcels: images}).AllFiles() {
		if f.Size > 0 {
			err = errors.Join(err, c.FS.RemoveAll(c.heldPath(f.Object)))
		}
	}
	return err
}

func (c Config) copyParcels(ctx context.Context, from origin) (err error) {
	copies, ctx := errgroup.WithContext(ctx)
	copies.SetLimit(parallelDownloads)
	for i, image := range from.Head.Parcels {
		if err = durable.MakeDir(c.FS, c.parcelPath(i)); err != nil {
			break
		}
		for _, f := range image.Files {
			copies.Go(func() error { return c.download(ctx, from, f.Object, c.FS.PathJoin(c.parcelPath(i), f.Name)) })
		}
	}
	return errors.Join(err, copies.Wait())
}

func (c Config) gather(ctx context.Context, images []backup.Image) (err error) {
	config := c.storeConfig(nil)
	config.Cache = pebble.NewCache(state.BlockCacheBytes(c.MemoryBytes))
	defer config.Cache.Unref()
	head, err := state.Open(config)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, head.Close()) }()
	var parcels []state.Parcel
	defer func() {
		for _, p := range parcels {
			err = errors.Join(err, p.Store.Close())
		}
	}()
	for i, image := range images {
		if len(image.Files) == 0 {
			continue
		}
		config.Path = c.parcelPath(i)
		store, err := state.Open(config)
		if err != nil {
			return err
		}
		parcels = append(parcels, state.Parcel{Store: store, Owner: state.Owner{Worker: i, Workers: len(images)}})
	}
	if err := head.Gather(parcels...); err != nil {
		return err
	}
	_, err = head.Begin(head.Epoch()).Write(ctx.Err)
	return err
}
