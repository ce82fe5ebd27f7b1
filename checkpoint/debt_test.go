package checkpoint

import (
	"slices"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// A simulated server computes all the time, and its checkpoints take a share of the
// time that they cover.
func TestScheduleBoundsTheReplay(t *testing.T) {
	const epoch, length = 100 * time.Millisecond, 10 * time.Minute
	for _, test := range []struct {
		share       float64
		checkpoints int // at most
		waits       bool
	}{{0.05, 172, false}, {0.3, 212, false}, {0.7, 290, false}, {3, 110, true}} {
		start := time.Unix(0, 0)
		d, checkpoints, waited := NewDebt(start), 0, time.Duration(0)
		var ends time.Time // zero while none runs
		for now := start; now.Sub(start) < length; now = now.Add(epoch) {
			if !ends.IsZero() && !now.Before(ends) {
				d.Pay(now.Sub(d.began))
				ends = time.Time{}
			}
			if ends.IsZero() && d.Due() {
				d.Begin(now, 0)
				ends, checkpoints = now.Add(time.Duration(test.share*float64(d.covered))), checkpoints+1
			}
			if ends.IsZero() || d.Strain(false) == Easy {
				d.epochs += epoch
			} else if checkpoints > 1 {
				waited += epoch
			}
			if d.total() > maxDebt+epoch {
				t.Fatalf("%+v: a replay would take %v", test, d.total())
			}
		}
		if checkpoints > test.checkpoints || waited > 0 != test.waits {
			t.Errorf("%+v: %d checkpoints, and sources waited for %v", test, checkpoints, waited)
		}
	}
}

func TestScheduleBoundsThePause(t *testing.T) {
	for _, perMiB := range []time.Duration{100 * time.Microsecond, time.Millisecond, 3 * time.Millisecond} {
		d, pause := NewDebt(time.Time{}), time.Duration(0)
		for range 5 {
			for !d.Due() {
				d.changeBytes += 1 << 20
			}
			pause = time.Duration(d.changeBytes>>20) * perMiB
			d.Begin(time.Time{}, pause)
		}
		if (pause - aimedPause).Abs() > aimedPause/10 {
			t.Errorf("at %v for a MiB, the pause settles at %v", perMiB, pause)
		}
	}
}

func TestDebtLastsUntilACheckpointEnds(t *testing.T) {
	l, err := openLedger(Config{FS: vfs.NewMem(), Path: "data"})
	check(t, err)
	expect := func(pressing bool, strain Strain) {
		t.Helper()
		if l.Pressing() != pressing || l.Strain() != strain {
			t.Errorf("%+v: Pressing = %v, Strain = %v", l.debt, l.Pressing(), l.Strain())
		}
	}
	check(t, l.commit())
	l.Computed(time.Second, 1)
	expect(false, Easy)
	l.Computed(0, 1, slices.Repeat([][]byte{make([]byte, 1<<20)}, 4<<10)...)
	expect(true, Easy)
	l.Begin()
	expect(false, Behind)
	l.Computed(commitGrace, 1)
	expect(false, Stalled)
	check(t, l.Finish().Err)
	expect(false, Easy)
	check(t, l.Close())
}
