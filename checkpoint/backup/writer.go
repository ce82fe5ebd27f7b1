package backup

import (
	"cmp"
	"context"
	"crypto/rand"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/rs/zerolog"

	"freshet/checkpoint/retry"
)

const (
	// DefaultInterval is the time between uploads of the journal, and between retries.
	DefaultInterval = 500 * time.Millisecond
	// idleIntervals pass before a writer with nothing to upload looks whether it is fenced.
	idleIntervals = 10
	// patience is how long a start and a stop wait for the store.
	patience = 5 * time.Second
)

// Source is the data directory, as a Writer's goroutines see it.
type Source interface {
	// Pin returns the last checkpoint, and the named ones, none of which is newer.
	// The first keeps its files until Unpin.
	Pin() (head Local, named []Local, err error)
	Unpin()
	SaveTie(Tie) error
	// Needs reports whether the directory has yet to fetch an object.
	Needs(key string) bool
}

// Local is an image whose files are in a directory, and have no keys.
type Local struct {
	Image
	Path string `json:"-"`
}

// Config describes a Writer.
type Config struct {
	Store     Store
	Source    Source
	FS        vfs.FS // of the source
	Tie       Tie
	TiePath   string        // for messages
	TailBytes int64         // of memory, for records that wait
	Interval  time.Duration // DefaultInterval if zero
	Log       zerolog.Logger
}

// Status is the progress of a Writer.
type Status struct {
	Location    string
	Manifest    Manifest // the last that it committed
	CommittedAt time.Time
	Err         error // why uploads fail; final if it is a Refusal
}

// Writer keeps a backup up to date. One goroutine uploads checkpoints and another
// the journal, so that a large checkpoint holds no record back. Nothing but Sync,
// Start and Close waits for the store. It is safe for concurrent use.
type Writer struct {
	Config
	owner      string
	startEpoch uint64

	tail       tail
	wanted     atomic.Uint64   // see WantedEpoch
	uploaded   map[string]File // since the last image, by name; the images' goroutine's alone
	imageDue   chan struct{}
	journalDue chan struct{}
	stop       context.CancelFunc
	running    sync.WaitGroup

	committing sync.Mutex // also guards Tie
	base       *Manifest  // nil until the backup is claimed
	generation uint64

	mu                   sync.Mutex
	status               Status
	imageErr, journalErr error
	waiters              []chan<- error
}

// NewWriter returns a writer that gathers records until Start.
func NewWriter(c Config) *Writer {
	c.Interval = cmp.Or(c.Interval, DefaultInterval)
	return &Writer{
		Config: c, owner: rand.Text(), uploaded: map[string]File{}, status: Status{Location: c.Store.URL("")},
		imageDue: make(chan struct{}, 1), journalDue: make(chan struct{}, 1),
	}
}

// Start claims the backup for a directory that has reached an epoch. If that was
// tied to it before and the store is out of reach, the claim is made later.
func (w *Writer) Start(epoch uint64) error {
	w.startEpoch = epoch
	ctx, tied := context.Background(), w.Tie.Location == w.Store.URL("")
	if tied {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, patience)
		defer cancel()
	}
	_, err := w.own(ctx)
	if err != nil && (!tied || Refused(err)) {
		return err
	}
	w.report(&w.imageErr, err)
	ctx, w.stop = context.WithCancel(context.Background())
	w.running.Go(func() { w.runImages(ctx) })
	w.running.Go(func() { w.runJournal(ctx) })
	return nil
}

func signal(event chan<- struct{}) {
	select {
	case event <- struct{}{}:
	default:
	}
}

// Changed says that the source has a new checkpoint.
func (w *Writer) Changed() { signal(w.imageDue) }

// Sync uploads the source's checkpoints as they are now, or returns why it could not.
func (w *Writer) Sync(ctx context.Context) error {
	result := make(chan error, 1)
	w.mu.Lock()
	w.waiters = append(w.waiters, result)
	w.mu.Unlock()
	w.Changed()
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// WantedEpoch returns an epoch that the next checkpoint should reach soon, since
// the backup's journal is long or cannot be continued.
func (w *Writer) WantedEpoch() uint64 { return w.wanted.Load() }

// Status returns the writer's progress.
func (w *Writer) Status() Status {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.status
}

// Close uploads what is left, if the store takes it within a few seconds.
func (w *Writer) Close() {
	if w.stop == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	signal(w.journalDue)
	err := w.Sync(ctx)
	w.stop()
	w.running.Wait()
	if m := w.Status().Manifest; err != nil && !Refused(err) {
		w.Log.Warn().Err(err).Uint64("uploaded_epoch", m.Epoch()).Msg("stopping before the backup is complete; the next start goes on with it")
	}
}

func (w *Writer) committed(m *Manifest) {
	w.base = m
	w.mu.Lock()
	defer w.mu.Unlock()
	w.status.Manifest, w.status.CommittedAt = *m, time.Now()
}

// report notes how one goroutine's attempt has ended, and logs what is news.
func (w *Writer) report(slot *error, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	before := w.status.Err
	if *slot = err; Refused(before) {
		return
	}
	switch w.status.Err = cmp.Or(err, w.imageErr, w.journalErr); {
	case Refused(err):
		w.Log.Error().Err(err).Msg("this server is fenced off from its backup: nothing that it commits is backed up any more")
	case before == nil && err != nil:
		w.Log.Warn().Err(err).Msg("the backup is failing and will be retried")
	case before != nil && w.status.Err == nil:
		w.Log.Info().Msg("the backup works again")
	}
}

func (w *Writer) runImages(ctx context.Context) {
	backoff := retry.Backoff{First: w.Interval, Longest: idleIntervals * w.Interval}
	for pause := backoff.First; ctx.Err() == nil; {
		w.mu.Lock()
		waiters, err := w.waiters, w.status.Err
		w.waiters = nil
		w.mu.Unlock()
		if !Refused(err) {
			if err = w.uploadImages(ctx); ctx.Err() == nil {
				w.report(&w.imageErr, err)
			}
		}
		for _, result := range waiters {
			result <- err
		}
		var due <-chan time.Time
		if err == nil {
			pause = backoff.First
			signal(w.journalDue)
		} else if !Refused(err) {
			due, pause = time.After(pause), backoff.Next(pause)
		}
		select {
		case <-due:
		case <-w.imageDue:
		case <-ctx.Done():
		}
	}
}

func (w *Writer) runJournal(ctx context.Context) {
	ticker := time.NewTicker(w.Interval)
	defer ticker.Stop()
	var err error
	for idle := 0; !Refused(w.Status().Err); idle++ {
		due := w.journalDue
		if err != nil {
			due = nil
		}
		select {
		case <-ticker.C:
		case <-due:
		case <-ctx.Done():
			return
		}
		m := w.Status().Manifest
		if first, records := w.waiting(&m); len(records) > 0 {
			err = w.uploadRecords(ctx, first, records)
		} else if m.Sequence > 0 && (idle >= idleIntervals || err != nil) {
			_, err = checkOwner(ctx, w.Store, w.owner)
		} else {
			continue
		}
		if idle = 0; ctx.Err() == nil {
			w.report(&w.journalErr, err)
		}
	}
}
