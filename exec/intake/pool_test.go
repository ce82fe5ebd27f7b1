package intake

import (
	"context"
	"strings"
	"testing"
	"time"

	"freshet/exec/connector"
	"freshet/exec/connector/registry"
	"freshet/sql/catalog"
)

func TestQueuesFollowTheCostOfEpochs(t *testing.T) {
	const mib = 1 << 20
	pool := NewPool(1, 64*mib)
	for _, c := range []struct{ slice, cost, want int64 }{
		{mib, 2 * mib, 4 * mib},
		{0, 500 * mib, 4 * mib},
		{8 * mib, 16 * mib, maxQueueBytes},
		{8 * mib, 512 * mib, mib},
		{100, 200, minQueueBytes},
	} {
		if pool.Observe(c.slice, c.cost, time.Millisecond); pool.queueBytes.Load() != c.want {
			t.Errorf("%+v: got %d", c, pool.queueBytes.Load())
		}
	}
}

// buggySource panics after each read.
type buggySource struct{ connector.Source }

type buggyScan struct{ connector.Scan }

func (s buggySource) Open(columns []int, positions map[string][]byte) (connector.Scan, error) {
	scan, err := s.Source.Open(columns, positions)
	return buggyScan{scan}, err
}

func (s buggyScan) Read(ctx context.Context, id string, budget int, records *connector.Records, emit func()) (connector.Partition, error) {
	_, _ = s.Scan.Read(ctx, id, budget, records, emit)
	panic("a bug")
}

func TestPanicStopsOnlyItsReaderAndLosesNothing(t *testing.T) {
	r := newRig(t, true, catalog.Watermark{})
	r.events("a", 1, 2)
	r.reader = start(r.Config, func() (connector.Source, error) {
		source, err := registry.NewSource(r.Env, r.Relation)
		return buggySource{source}, err
	})
	for range 2 {
		if err := r.flush(); err == nil || !strings.Contains(err.Error(), "a bug") {
			t.Fatalf("got %v, want the panic", err)
		}
	}
	r.stop()
	r.expect(2*second, 1, 2)
}

func TestSlowEpochsShrinkTheQueues(t *testing.T) {
	pool := NewPool(1, 64<<20)
	if pool.Observe(8<<20, 0, 4*longestEpoch); pool.queueBytes.Load() != 2<<20 {
		t.Errorf("queues of %d bytes follow 8 MiB that took four times too long", pool.queueBytes.Load())
	}
}
