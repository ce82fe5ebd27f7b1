package crew

import (
	"sync"

	"golang.org/x/sync/errgroup"

	"freshet/checkpoint/archive"
	"freshet/checkpoint/backup"
	"freshet/checkpoint/vault"
	"freshet/state/scratch"
)

const (
	// parallelOpens staggers the restores of a node.
	parallelOpens = 4
	// loadStepBytes of changes pass between two reports to the leader.
	loadStepBytes = 1 << 20
)

type parcel struct {
	*vault.Vault
	id int
}

// own yields the parcels that are here.
func (h *host) own(yield func(*parcel) bool) {
	for _, p := range h.parcels {
		if p != nil && !yield(p) {
			return
		}
	}
}

func (h *host) prefetch(images map[int]backup.Image, r *reply) error {
	for id, image := range images {
		bytes, err := h.server.Site.Prefetch(h.ctx, vault.ParcelName(id), image)
		if r.Bytes += bytes; err != nil {
			return err
		}
	}
	return nil
}

// take opens parcels, and makes each a worker of all graphs.
func (h *host) take(images map[int]backup.Image) error {
	h.leaving.Wait()
	var opening errgroup.Group
	opening.SetLimit(parallelOpens)
	for id, image := range images {
		opening.Go(func() error { return h.openParcel(id, image) })
	}
	if err := opening.Wait(); err != nil {
		h.failStore(err)
		return err
	}
	for id := range images {
		for _, g := range h.graphs {
			g.adopt(h.parcels[id])
		}
	}
	return nil
}

func (h *host) openParcel(id int, image backup.Image) error {
	v, err := h.server.Site.Open(h.ctx, vault.Options{Name: vault.ParcelName(id), Image: image, Generation: h.generation, Fail: h.failStore})
	if err != nil {
		return err
	}
	store := v.Store()
	store.Space = &scratch.Space{Policy: &scratch.Policy{Dir: store.ScratchDir(), HoldBytes: h.server.HoldBytes}}
	store.Throttle(true)
	h.parcels[id] = &parcel{v, id}
	return nil
}

func (h *host) failStore(err error) {
	if h.ctx.Err() == nil {
		h.end(err)
		h.server.StoreFault(err)
	}
}

// place lets go of the parcels that others own.
func (h *host) place(owners []int) error {
	working := false
	for p := range h.own {
		if owners[p.id] == h.seat {
			working = true
			continue
		}
		for _, g := range h.graphs {
			g.Release(p.id)
		}
		h.parcels[p.id] = nil
		h.leaving.Go(func() {
			_ = p.Close() // nothing in it is needed
			h.server.Site.Discard(vault.ParcelName(p.id))
		})
	}
	if !working {
		clear(h.graphs)
	}
	return h.mail.route(owners)
}

// sweep frees the files of what has gone elsewhere: parcels while this node was away, or the lead.
func (h *host) sweep() {
	for _, name := range h.server.Site.Unused() {
		h.leaving.Go(func() { h.server.Site.Discard(name) })
	}
}

func (h *host) closeParcels() {
	for p := range h.own {
		h.leaving.Go(func() { _ = p.Close() }) // the next crew starts from the checkpoint
	}
	h.leaving.Wait()
	h.parcels, h.graphs, h.shares = nil, nil, nil
}

// give saves a parcel that is about to move, while the epochs wait.
func (h *host) give(id int, epoch uint64) (map[int]vault.Saved, error) {
	p := h.parcels[id]
	p.Store().Throttle(false)
	defer p.Store().Throttle(true)
	uploads := map[int]*vault.Upload{id: p.Begin(epoch)}
	<-uploads[id].Done()
	return h.finish(uploads)
}

// save begins a checkpoint of all parcels, and replies when it has ended.
func (h *host) save(c *command) {
	uploads := map[int]*vault.Upload{}
	var noting sync.WaitGroup
	var mu sync.Mutex
	for p := range h.own {
		noting.Go(func() {
			u := p.Begin(c.Epoch)
			mu.Lock()
			defer mu.Unlock()
			uploads[p.id] = u
		})
	}
	noting.Wait()
	h.reportLoad()
	h.background.Go(func() {
		for _, u := range uploads {
			select {
			case <-u.Done():
			case <-h.ctx.Done():
				return
			}
		}
		h.queue(func() error {
			saved, err := h.finish(uploads)
			if err == nil {
				h.tell(reply{ID: c.ID, Saved: saved})
			}
			return err
		})
	})
}

func (h *host) finish(uploads map[int]*vault.Upload) (all map[int]vault.Saved, err error) {
	all = map[int]vault.Saved{}
	for id, u := range uploads {
		if all[id], err = u.Result(); err != nil {
			h.failStore(err)
			return nil, err
		}
		h.parcels[id].Finish(u)
	}
	h.reportLoad()
	return all, nil
}

// tidy ends an epoch.
func (h *host) tidy() {
	for p := range h.own {
		p.Store().Space.Leave()
		p.Tidy()
	}
	h.reportLoad()
}

func (h *host) reportLoad() {
	var load archive.Load
	for p := range h.own {
		s := p.Store()
		load.Pressing, load.Overloaded = load.Pressing || s.Pressing(), load.Overloaded || s.Overloaded()
		load.ChangedBytes += s.ChangedBytes()
	}
	if load.ChangedBytes -= load.ChangedBytes % loadStepBytes; load != h.reported {
		h.reported = load
		h.tell(reply{Load: load, HasLoad: true})
	}
}

func (h *host) figures() Figures {
	f := h.server.Figures()
	for p := range h.own {
		f.MemoryBytes += p.Store().MemoryBytes()
		f.DiskBytes += p.Store().DiskBytes()
		f.UnfetchedBytes += p.UnfetchedBytes()
	}
	return f
}
