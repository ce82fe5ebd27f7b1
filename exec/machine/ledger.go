package machine

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"maps"
	"slices"
	"time"

	"freshet/exec/intake"
	"freshet/exec/stored"
	"freshet/sql/catalog"
	"freshet/sql/types"
	"freshet/sql/vec"
	"freshet/state"
)

// RejectedRows is the side output. It is stored like any updating relation, so
// views, sinks and subscribers can follow it.
var RejectedRows = &catalog.Relation{
	ID: catalog.RejectedRowsID, Schema: catalog.SystemSchema, Name: "rejected_rows", Kind: catalog.System, Retention: time.Hour, Zone: "UTC",
	Columns: []catalog.Column{
		{Name: "relation", Type: types.Of(types.Text)},
		{Name: "reader", Type: types.Of(types.Text)},
		{Name: "reason", Type: types.Of(types.Text)},
		{Name: "detail", Type: types.Of(types.Text)},
		{Name: "data", Type: types.Of(types.Text)},
		{Name: "position", Type: types.Of(types.Text)},
		{Name: "rejected_at", Type: types.Of(types.TimestampTZ)},
		{Name: "relation_id", Type: types.Of(types.Int8)}, // decides who may see the row
	},
}

const rejectedAtColumn = 6

// The bounds of the side output. The counts in each Status have none.
const (
	rejectLife     = 7 * 24 * time.Hour
	maxRejectBytes = 64 << 20 // of rejected input, and again of rows with errors
)

// ledger decides what enters and leaves RejectedRows. It indexes the listed rows
// by what will remove them:
//
//	'i' epoch, number         rejected input, oldest first, until it expires
//	'e' relation ID, hash     a row on which a view failed, until it is retracted
//	'a' time, 'e' ...         the same rows, oldest first, for when they exceed the cap
//
// The values of the first two are entries as in package stored.
type ledger struct {
	index   *state.Rows
	size    ledgerSize
	scratch *vec.Batch

	// The running epoch's changes.
	clogged bool // nothing is added
	rejects []listing
	errors  map[string]listing // by index key
	renamed *stored.Collector  // nil if no listed row has changed its names
}

type ledgerSize struct {
	InputBytes, ErrorBytes int64
	OldestMicros           int64 // of the rejected input
}

type listing struct {
	id               catalog.ID
	relation, reader string
	intake.Reject
	weight int64
}

func newLedger(store *state.Store) *ledger {
	return &ledger{index: store.Rows(state.TableID{Index: 1}), scratch: vec.NewBatch(RejectedRows.Types()), errors: map[string]listing{}}
}

func (l *ledger) addRejects(r *catalog.Relation, reader string, rejects []intake.Reject) {
	if l.clogged {
		return
	}
	for _, reject := range rejects {
		l.rejects = append(l.rejects, listing{r.ID, r.DisplayName(), reader, reject, 1})
	}
}

func errorKey(id catalog.ID, hash rowHash) string {
	return string(append(metaKey('e', id), hash[:]...))
}

func ageKey(micros int64, errorKey []byte) []byte {
	return append(binary.BigEndian.AppendUint64([]byte{'a'}, uint64(micros)), errorKey...)
}

// rejectedAt returns the time of a listed row.
func (l *ledger) rejectedAt(row []byte) int64 {
	l.scratch.Reset()
	vec.DecodeRow(l.scratch.Cols, row)
	return l.scratch.Cols[rejectedAtColumn].Ints[0]
}

// listedAt returns when a row with an error was listed, or 0 if it is not.
func (l *ledger) listedAt(key string) (micros int64, err error) {
	index := l.index.Reader()
	defer index.Close()
	value, err := index.Get([]byte(key))
	if copies, row := stored.SplitValue(value); copies > 0 {
		micros = l.rejectedAt(row)
	}
	return micros, err
}

// withdrawErrors unlists the rows on which a dropped view had failed.
func (l *ledger) withdrawErrors(id catalog.ID) error {
	index := l.index.Reader()
	defer index.Close()
	return stored.ScanEntries(index, stored.Under(metaKey('e', id)), func(key, _ []byte, copies int64) error {
		l.errors[string(key)] = listing{weight: -copies}
		return nil
	})
}

// rename changes a relation's name in the rows that are listed.
func (l *ledger) rename(from, to string) error {
	if from == to {
		return nil
	}
	if l.renamed == nil {
		l.renamed = stored.NewCollector(RejectedRows)
	}
	index, run, scratch := l.index.Reader(), new(state.Run), vec.NewBatch(RejectedRows.Types())
	err := stored.ScanEntries(index, stored.Span{From: []byte{'e'}}, func(key, row []byte, copies int64) error {
		scratch.Reset()
		names := scratch.Cols[:2] // relation and reader
		rest := vec.DecodeRow(names, row)
		for _, name := range names {
			if string(name.Bytes(0)) == from {
				name.Reset()
				name.AppendString(to)
			}
		}
		if renamed := append(vec.AppendRow(nil, names, 0), rest...); !bytes.Equal(renamed, row) {
			run.Put(key, stored.AppendValue(nil, copies, renamed))
			l.renamed.AddRow(row, -copies)
			l.renamed.AddRow(renamed, copies)
			if growth := int64(len(renamed) - len(row)); key[0] == 'i' {
				l.size.InputBytes += growth
			} else {
				l.size.ErrorBytes += growth
			}
		}
		return nil
	})
	index.Close()
	l.index.Apply(run)
	return err
}

func (l *ledger) expiring(clockMicros int64) bool {
	return l.size.InputBytes > 0 && clockMicros-l.size.OldestMicros > rejectLife.Microseconds()
}

// settlement is the change of RejectedRows and of the index in one epoch.
type settlement struct {
	*ledger
	clockMicros int64
	listed      *state.RowReader
	run         *state.Run
	out         *stored.Collector
}

// settle returns the epoch's changes to RejectedRows.
func (l *ledger) settle(epoch uint64, clockMicros int64) ([]vec.Chunk, error) {
	if len(l.rejects) == 0 && len(l.errors) == 0 && l.renamed == nil && !l.expiring(clockMicros) {
		return nil, nil
	}
	s := settlement{l, clockMicros, l.index.Reader(), new(state.Run), cmp.Or(l.renamed, stored.NewCollector(RejectedRows))}
	s.listRejects(epoch)
	err := s.expireRejects()
	if err == nil && len(l.errors) > 0 {
		err = s.expireErrors()
	}
	// In key order, so that the cap leaves out the same rows on replay.
	for _, key := range slices.Sorted(maps.Keys(l.errors)) {
		if err == nil {
			err = s.listError([]byte(key), l.errors[key])
		}
	}
	s.listed.Close()
	l.index.Apply(s.run)
	l.rejects, l.errors, l.renamed = nil, map[string]listing{}, nil
	changes := s.out.Take()
	return append(changes.Retractions, changes.Insertions...), err
}

func (s *settlement) row(l listing) []byte {
	s.scratch.Reset()
	for c, text := range []string{l.relation, l.reader, string(l.Reason), l.Detail, l.Data, l.Position} {
		if text == "" {
			s.scratch.Cols[c].AppendNull()
		} else {
			s.scratch.Cols[c].AppendString(text)
		}
	}
	at, id := s.scratch.Cols[rejectedAtColumn], s.scratch.Cols[rejectedAtColumn+1]
	at.Ints, id.Ints = append(at.Ints, s.clockMicros), append(id.Ints, int64(l.id))
	return vec.AppendRow(nil, s.scratch.Cols, 0)
}

func (s *settlement) listRejects(epoch uint64) {
	prefix := binary.BigEndian.AppendUint64([]byte{'i'}, epoch)
	for i, reject := range s.rejects {
		row := s.row(reject)
		s.run.Put(binary.BigEndian.AppendUint32(prefix, uint32(i)), stored.AppendValue(nil, reject.weight, row))
		s.out.AddRow(row, reject.weight)
		s.size.InputBytes += int64(len(row))
	}
}

// expireRejects unlists the oldest rejected input of earlier epochs.
func (s *settlement) expireRejects() error {
	s.size.OldestMicros = s.clockMicros
	return s.listed.Scan([]byte{'i'}, []byte{'j'}, func(key, value []byte) bool {
		copies, row := stored.SplitValue(value)
		at := s.rejectedAt(row)
		if s.size.InputBytes <= maxRejectBytes && s.clockMicros-at <= rejectLife.Microseconds() {
			s.size.OldestMicros = at
			return false
		}
		s.run.Delete(key)
		s.out.AddRow(row, -copies)
		s.size.InputBytes -= int64(len(row))
		return true
	})
}

// expireErrors makes room for new errors, since those of append-only input are
// never retracted. It adds the oldest to the epoch's retractions.
func (s *settlement) expireErrors() (err error) {
	excess, entries := s.size.ErrorBytes-maxRejectBytes, s.index.Reader()
	defer entries.Close()
	for _, failed := range s.errors {
		if failed.weight > 0 {
			excess += int64(failed.Size())
		}
	}
	scanErr := s.listed.Scan([]byte{'a'}, []byte{'b'}, func(key, _ []byte) bool {
		if excess <= 0 {
			return false
		}
		var value []byte
		key = key[len(ageKey(0, nil)):]
		value, err = entries.Get(key)
		copies, row := stored.SplitValue(value)
		s.errors[string(key)], excess = listing{weight: -copies}, excess-int64(len(row))
		return err == nil
	})
	return cmp.Or(err, scanErr)
}

func (s *settlement) listError(key []byte, failed listing) error {
	value, err := s.listed.Get(key)
	copies, row := stored.SplitValue(bytes.Clone(value))
	if copies == 0 {
		if err != nil || failed.weight <= 0 || s.size.ErrorBytes > 2*maxRejectBytes {
			return err
		}
		row = s.row(failed)
		s.run.Put(ageKey(s.clockMicros, key), []byte{0})
		s.size.ErrorBytes += int64(len(row))
	}
	weight := max(failed.weight, -copies)
	s.out.AddRow(row, weight)
	if copies += weight; copies > 0 {
		s.run.Put(key, stored.AppendValue(nil, copies, row))
	} else {
		s.run.Delete(key)
		s.run.Delete(ageKey(s.rejectedAt(row), key))
		s.size.ErrorBytes -= int64(len(row))
	}
	return nil
}
