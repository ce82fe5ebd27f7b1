package timed

import (
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/rs/zerolog"

	"freshet/state"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// visited counts the rows that a search finds, and settles them if asked to.
func visited(t *testing.T, c *Chains, from, to int64, settle bool) (rows int) {
	t.Helper()
	check(t, c.Scan([]byte("key"), &Search{Spans: []Span{{From: from, To: to}}, Unsettled: true, Settles: settle, Visit: func(_ *Row, place *Place, _ []Span) error {
		if rows++; settle {
			place.Settle()
		}
		return nil
	}}))
	return rows
}

// A checkpoint reads the blocks while later epochs settle their rows.
func TestSettlingLeavesARunningCheckpointAlone(t *testing.T) {
	store, err := state.Open(state.Config{
		FS: vfs.NewMem(), Path: "state", Create: true, MemoryBytes: 16 << 20, Log: zerolog.Nop(), Fail: func(err error) { t.Error(err) },
	})
	check(t, err)
	defer func() { check(t, store.Close()) }()
	id, owner := state.TableID{Group: 1}, state.Owner{Workers: 1}
	c, rows := OpenChains(store, id, owner, 10), make([]Row, 3000)
	for i := range rows {
		rows[i] = Row{Time: int64(i - 1500), Weight: 1}
	}
	check(t, c.Append([]byte("key"), rows))

	checkpoint := store.Begin(1)
	if first, again := visited(t, c, -1000, 999, true), visited(t, c, -2000, 2000, false); first != 2000 || again != 1000 {
		t.Errorf("settled %d rows, and left %d", first, again)
	}
	_, err = checkpoint.Write(func() error { return nil })
	check(t, err)
	store.Finish(checkpoint)
	store.Abandon(id.Group)
	if n := visited(t, OpenChains(store, id, owner, 10), -2000, 2000, false); n != len(rows) {
		t.Errorf("the checkpoint holds %d unsettled rows of %d", n, len(rows))
	}
}
