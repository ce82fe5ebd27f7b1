package checkpoint

import (
	"runtime"
	"time"

	"freshet/state/durable"
)

const (
	// maxDebt leaves a second of the five that a replay may take to the epoch that
	// crosses it, and to the commits that go on for commitGrace beyond it.
	maxDebt     = 4 * time.Second
	commitGrace = 400 * time.Millisecond

	// A replay reads the journal from the disk, and with cold caches also each entry
	// that it changes. These are the costs of a byte of either, on one core.
	journalByteTime = 2 * time.Nanosecond
	rereadByteTime  = 45 * time.Nanosecond

	// A checkpoint begins before there are so many changes that noting them would
	// pause epochs for longer than aimedPause. It learns how many from the last one.
	aimedPause       = 60 * time.Millisecond
	firstChangeBytes = 96 << 20
	minChangeBytes   = 16 << 20

	// surveyStep of debt passes between two looks at all tables.
	surveyStep = 10 * time.Millisecond
)

// Debt is how long a start would take to replay the journal. A checkpoint begins
// as late as lets it end before that is maxDebt.
type Debt struct {
	covered time.Duration // before the last Begin, unless that checkpoint has succeeded
	epochs  time.Duration // to read and compute those since
	reread  time.Duration // to fetch what they have changed

	changeBytes, maxChangeBytes int64

	surveyed time.Duration // epochs, when reread and changeBytes were set
	trigger  time.Duration
	began    time.Time     // the last checkpoint
	span     time.Duration // from the one before it
}

// NewDebt returns that of an empty journal.
func NewDebt(now time.Time) Debt {
	return Debt{trigger: maxDebt * 2 / 3, maxChangeBytes: firstChangeBytes, began: now}
}

func (d *Debt) fresh() time.Duration { return d.epochs + d.reread }
func (d *Debt) total() time.Duration { return d.covered + d.fresh() }

// Due reports whether a checkpoint should begin.
func (d *Debt) Due() bool { return d.total() >= d.trigger || d.changeBytes >= d.maxChangeBytes }

// Begin follows the pause with which a checkpoint starts.
func (d *Debt) Begin(now time.Time, paused time.Duration) {
	if d.changeBytes >= minChangeBytes {
		fitting := int64(float64(d.changeBytes) * float64(aimedPause) / float64(max(paused, time.Millisecond)))
		d.maxChangeBytes = max(min(fitting, 2*d.maxChangeBytes), minChangeBytes)
	}
	*d = Debt{covered: d.total(), trigger: d.trigger, maxChangeBytes: d.maxChangeBytes, began: now, span: now.Sub(d.began)}
}

// Pay ends a checkpoint that has succeeded, and learns from a large one by what
// share the debt grows while one is written.
func (d *Debt) Pay(took time.Duration) {
	if d.covered >= maxDebt/4 {
		const margin = 1.25
		growth := margin * max(float64(d.fresh())/float64(d.covered), float64(took)/float64(max(d.span, 1)))
		d.trigger = time.Duration(float64(maxDebt) / (1 + min(max(growth, 0.1), 1)))
	}
	d.covered = 0
}

// Strain says what must wait for the running checkpoint.
type Strain int

// The strains, in rising order.
const (
	Easy    Strain = iota
	Behind         // sources and backfills
	Stalled        // commits too
)

// Strain is that while a checkpoint is running.
func (d *Debt) Strain(overloaded bool) Strain {
	switch {
	case overloaded:
		return Stalled
	case d.total() < maxDebt:
		return Easy
	case d.total() < maxDebt+commitGrace || d.fresh() < commitGrace: // one huge epoch stops no small ones
		return Behind
	}
	return Stalled
}

// Add is Home.Computed. Changed measures the changes since the last checkpoint, and
// cold says that a replay would have to read what they replace.
func (d *Debt) Add(took time.Duration, workers int, record [][]byte, cold bool, changed func() int64) {
	size := durable.BlockBytes
	for _, part := range record {
		size += len(part)
	}
	if d.epochs += took + time.Duration(size)*journalByteTime; d.epochs-d.surveyed >= surveyStep {
		if d.surveyed, d.changeBytes = d.epochs, changed(); cold {
			d.reread = time.Duration(d.changeBytes) * rereadByteTime / time.Duration(min(workers, runtime.GOMAXPROCS(0)))
		}
	}
}

// Computed implements Home.
func (d *Dir) Computed(took time.Duration, workers int, record ...[]byte) {
	d.debt.Add(took, workers, record, d.Epoch() > 0 || d.running != nil, d.store.ChangedBytes)
}

// Pressing implements Home. The backup may need a checkpoint too.
func (d *Dir) Pressing() bool {
	return d.running == nil && (d.debt.Due() || d.backup != nil && d.backup.WantedEpoch() > d.Epoch() || d.store.Pressing())
}

// Strain implements Home.
func (d *Dir) Strain() Strain {
	if d.running == nil {
		return Easy
	}
	return d.debt.Strain(d.Overloaded())
}
