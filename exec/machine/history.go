package machine

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"freshet/exec/flow"
	"freshet/exec/stored"
	"freshet/sql/catalog"
	"freshet/state"
)

// The past is kept in the meta table, under these keys:
//
//	'r' epoch                     a Recovery, as JSON
//	'z' relation ID, ring, slot   a Size, as big-endian words

// Recovery is one start on existing state, or one rebalance of a cluster.
type Recovery struct {
	StartedMicros   int64
	Took            time.Duration
	CheckpointEpoch uint64
	ReplayedEpochs  int64
	Mismatches      int64
	Workers         int
	Restore         bool `json:",omitzero"`

	Change `json:",omitzero"`
}

// Change is what has happened to a cluster.
type Change struct {
	Failover  bool          `json:",omitzero"`
	Rebalance bool          `json:",omitzero"`
	Cause     string        `json:",omitzero"`
	Shards    int           `json:",omitzero"` // that have a new owner
	Bytes     int64         `json:",omitzero"` // of their files
	Pause     time.Duration `json:",omitzero"` // the longest of the epochs
}

const keptRecoveries = 100

func (m *Machine) noteRecovery(e *epoch) error {
	if e.Recovery == nil {
		return nil
	}
	var keys [][]byte
	err := m.scanMeta([]byte{'r'}, func(key, _ []byte) error {
		keys = append(keys, bytes.Clone(key))
		return nil
	})
	run := new(state.Run)
	for _, key := range keys[:max(0, len(keys)+1-keptRecoveries)] {
		run.Delete(key)
	}
	err = errors.Join(err, putJSON(run, binary.BigEndian.AppendUint64([]byte{'r'}, e.Epoch), e.Recovery))
	m.meta.table.Apply(run)
	return err
}

// Recoveries returns the last ones, oldest first.
func (m *Machine) Recoveries() (all []Recovery, err error) {
	err = m.scanMeta([]byte{'r'}, func(_, value []byte) error {
		all = append(all, Recovery{})
		return json.Unmarshal(value, &all[len(all)-1])
	})
	return all, err
}

func (m *Machine) scanMeta(prefix []byte, visit func(key, value []byte) error) error {
	return scanPrefix(m.meta.table.Reader(), prefix, visit)
}

func scanPrefix(table *state.RowReader, prefix []byte, visit func(key, value []byte) error) (stop error) {
	defer table.Close()
	err := table.Scan(prefix, stored.PrefixEnd(prefix), func(key, value []byte) bool {
		stop = visit(key, value)
		return stop == nil
	})
	return errors.Join(err, stop)
}

// Size is what a relation held at one time. Its bytes cover operator state,
// stored rows and the changelog. It is measured, so no epoch may depend on it.
type Size struct {
	Relation               catalog.ID
	Micros                 int64
	Epoch                  uint64
	Entries, StoredRows    int64
	MemoryBytes, DiskBytes int64
}

// A size goes to one slot of each ring, in place of what was there. The first
// ring has the last sizes, and each other one the last size of each of its steps.
const recentSizes = 60

var sizeRings = []struct {
	step  time.Duration
	slots int64
}{{10 * time.Minute, 144}, {6 * time.Hour, 120}, {7 * 24 * time.Hour, 52}}

// measure returns the present sizes of the relations that store something and
// that pass a test.
func (m *Machine) measure(clockMicros int64, wanted func(*node) bool) (sizes []Size) {
	usage := m.Usage()
	for _, n := range m.byID {
		if n.log == nil && n.entries == nil || n.Born == 0 || !wanted(n) {
			continue
		}
		size := Size{Relation: n.ID, Micros: clockMicros, Epoch: m.epoch}
		size.MemoryBytes, size.DiskBytes = usage.Bytes(uint32(n.ID))
		if n.Kind != catalog.Sink {
			size.StoredRows = n.Rows
		}
		if n.Plan != nil {
			for i, tables := range flow.Tables(n.Plan, stored.FirstOperatorID(n.Definition.Relation)) {
				for j, id := range tables {
					if !n.Plan.Nodes[i].State[j].Audit {
						size.Entries += usage.Entries(id)
					}
				}
			}
		}
		sizes = append(sizes, size)
	}
	return sizes
}

// NoteSizes precedes Save. It adds to the history of the relations that have
// changed since the last checkpoint.
func (m *Machine) NoteSizes(clockMicros int64) error {
	run := new(state.Run)
	for _, size := range m.measure(clockMicros, func(n *node) bool { return n.unsaved }) {
		value, err := binary.Append(nil, binary.BigEndian, size)
		if err != nil {
			return err
		}
		n := m.nodes[size.Relation]
		n.SizeSlot = (n.SizeSlot + 1) % recentSizes
		run.Put(append(metaKey('z', n.ID), 0, n.SizeSlot), value)
		for i, ring := range sizeRings {
			run.Put(append(metaKey('z', n.ID), byte(i+1), byte(clockMicros/ring.step.Microseconds()%ring.slots)), value)
		}
	}
	m.meta.table.Apply(run)
	return nil
}

func (m *Machine) forgetSizes(id catalog.ID) error {
	run := new(state.Run)
	err := m.scanMeta(metaKey('z', id), func(key, _ []byte) error {
		run.Delete(key)
		return nil
	})
	m.meta.table.Apply(run)
	return err
}

// Sizes returns a function that reads the history of each relation, which ends with
// its present size. That must be called once, and may be on any goroutine.
func (m *Machine) Sizes(clockMicros int64) func() ([]Size, error) {
	snapshot, present := m.store.Snapshot(), m.measure(clockMicros, func(*node) bool { return true })
	return func() (sizes []Size, err error) {
		defer snapshot.Release()
		err = scanPrefix(snapshot.Rows(state.TableID{}), []byte{'z'}, func(_, value []byte) error {
			sizes = append(sizes, Size{})
			_, err := binary.Decode(value, binary.BigEndian, &sizes[len(sizes)-1])
			return err
		})
		sizes = append(sizes, present...)
		slices.SortStableFunc(sizes, func(a, b Size) int {
			return cmp.Or(cmp.Compare(a.Relation, b.Relation), cmp.Compare(a.Epoch, b.Epoch))
		})
		return slices.Compact(sizes), err
	}
}
