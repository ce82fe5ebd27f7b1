package archive

import (
	"maps"
	"slices"
	"time"

	"freshet/checkpoint"
	"freshet/checkpoint/backup"
	"freshet/checkpoint/vault"
)

// longJournalParts ask for a checkpoint, since a replay fetches each.
const longJournalParts = 2000

// attempt is a checkpoint between Begin and Finish.
type attempt struct {
	head   *vault.Upload
	ended  chan struct{}
	result checkpoint.Result
}

// Epoch implements checkpoint.Home.
func (a *Archive) Epoch() uint64 { return a.Store().Epoch() }

// Computed implements checkpoint.Home.
func (a *Archive) Computed(took time.Duration, workers int, record ...[]byte) {
	a.debt.Add(took, workers, record, true, func() int64 { return a.Store().ChangedBytes() + a.parcels.Load().ChangedBytes })
}

// Pressing implements checkpoint.Home.
func (a *Archive) Pressing() bool {
	return a.running == nil && (a.debt.Due() || len(a.manifest().Journal) >= longJournalParts || a.parcels.Load().Pressing || a.Store().Pressing())
}

// Overloaded implements checkpoint.Home.
func (a *Archive) Overloaded() bool { return a.parcels.Load().Overloaded || a.Store().Overloaded() }

// Strain implements checkpoint.Home.
func (a *Archive) Strain() checkpoint.Strain {
	if a.running == nil {
		return checkpoint.Easy
	}
	return a.debt.Strain(a.Overloaded())
}

// Begin implements checkpoint.Home.
func (a *Archive) Begin() <-chan struct{} { return a.begin(false) }

func (a *Archive) begin(startsTimeline bool) <-chan struct{} {
	start, parcels := time.Now(), a.parcels.Begin(a.last)
	t := &attempt{head: a.head.Begin(a.last), ended: make(chan struct{}), result: checkpoint.Result{Epoch: a.last}}
	a.running = t
	a.debt.Begin(start, time.Since(start))
	a.background.Go(func() {
		defer close(t.ended)
		if t.result.Err = a.complete(t, parcels, startsTimeline); t.result.Err != nil {
			a.fail(t.result.Err)
		}
		t.result.Duration = time.Since(start)
	})
	return t.ended
}

func (a *Archive) complete(t *attempt, parcels func() ([]vault.Saved, error), startsTimeline bool) error {
	// Parcels that move upload objects between checkpoints, so only a listing that is
	// made during one shows nothing that a later one may name.
	listing, _ := backup.ListObjects(a.ctx, a.config.Store) // then the next one collects
	saved, err := parcels()
	if err != nil {
		return err
	}
	head, err := t.head.Result()
	if err != nil {
		return err
	}
	image, needed := head.Image, map[string]bool{}
	for _, s := range saved {
		image.Parcels = append(image.Parcels, s.Image)
	}
	for _, s := range append(saved, head) {
		t.result.NewBytes += s.NewBytes
		for _, key := range s.Needs {
			needed[key] = true
		}
	}
	t.result.TotalBytes = image.Bytes()
	if err := a.journal.awaitCommit(image.Epoch); err != nil {
		return err
	}
	parts := a.journal.committedParts()
	a.publishing.Lock()
	defer a.publishing.Unlock()
	err = a.publishLocked(func(m *backup.Manifest) {
		m.Extend(parts...)
		m.Advance(image)
		m.Adopted = m.Adopted && !startsTimeline
	})
	if err != nil {
		return err
	}
	a.needed = needed
	a.condemn(listing)
	a.head.Committed(head.Image)
	a.parcels.Committed(image.Parcels)
	return nil
}

// condemn has those of some objects deleted that nothing needs, or ever will again. It
// runs under the lock of publishing.
func (a *Archive) condemn(listing map[string]int64) {
	m := a.manifest()
	garbage := m.Garbage(a.generation, listing, func(key string) bool { return a.needed[key] })
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, key := range garbage {
		a.garbage[key] = true
	}
	select {
	case a.collectDue <- struct{}{}:
	default:
	}
}

func (a *Archive) collect() {
	for {
		select {
		case <-a.collectDue:
		case <-a.ctx.Done():
			return
		}
		a.mu.Lock()
		garbage := slices.Collect(maps.Keys(a.garbage))
		clear(a.garbage)
		a.mu.Unlock()
		backup.Collect(a.ctx, a.config.Store, a.config.Log, garbage)
	}
}

// Finish implements checkpoint.Home.
func (a *Archive) Finish() checkpoint.Result {
	t := a.running
	<-t.ended
	if a.running = nil; t.result.Err == nil {
		a.head.Finish(t.head)
		a.debt.Pay(t.result.Duration)
	}
	return t.result
}

// Shelved implements checkpoint.Home.
func (a *Archive) Shelved() checkpoint.Shelved { return shelf{a} }

// shelf is the named checkpoints, which only the manifest holds.
type shelf struct{ *Archive }

func (s shelf) Images() []backup.Image { return s.manifest().Named }

func without(images []backup.Image, name string) []backup.Image {
	return slices.DeleteFunc(slices.Clone(images), func(i backup.Image) bool { return i.Name == name })
}

func (s shelf) Keep(name string, now time.Time) error {
	s.publishing.Lock()
	defer s.publishing.Unlock()
	if named := s.Images(); len(without(named, name)) < len(named) {
		return checkpoint.ErrNameTaken
	} else if len(named) >= checkpoint.MaxNames {
		return checkpoint.ErrTooManyNames
	}
	return s.publishLocked(func(m *backup.Manifest) {
		image := *m.Head
		image.Name, image.TakenAt = name, now
		m.Named = append(without(m.Named, name), image)
	})
}

func (s shelf) Drop(name string) error {
	s.publishing.Lock()
	defer s.publishing.Unlock()
	named := s.Images()
	at := slices.IndexFunc(named, func(i backup.Image) bool { return i.Name == name })
	if at < 0 {
		return checkpoint.ErrNoSuchName
	}
	if err := s.publishLocked(func(m *backup.Manifest) { m.Named = without(m.Named, name) }); err != nil {
		return err
	}
	freed := map[string]int64{} // an idle cluster takes no checkpoint that would find them
	for _, f := range named[at].AllFiles() {
		freed[f.Key] = f.Size
	}
	s.condemn(freed)
	return nil
}
