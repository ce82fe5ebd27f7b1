package machine

import (
	"encoding/binary"
	"maps"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"freshet/exec/intake"
	"freshet/sql/form"
	"freshet/sql/vec"
)

// maxLeftOutBytes bounds the text that one view adds to the side output in an epoch.
const maxLeftOutBytes = 8 << 20

// leftOut is the rows that a view leaves out in one epoch, by a hash of each row
// and its cause. All are counted. Only those of the least hashes keep their text,
// as many as fit, so the choice depends neither on their order nor on the workers.
type leftOut struct {
	weights map[rowHash]int64
	texts   map[rowHash]intake.Reject
	bytes   int     // of texts
	barred  rowHash // the least hash whose text did not fit; zero if all do
	serial  uint32  // of the node that is adding a row
	scratch []byte
}

type rowHash [16]byte

func compareHashes(a, b rowHash) int { return slices.Compare(a[:], b[:]) }

func (l *leftOut) admits(hash rowHash) bool {
	return l.barred == rowHash{} || compareHashes(hash, l.barred) < 0
}

func (l *leftOut) add(in *vec.Batch, row int, reason intake.Reason, detail string, data func() []byte) {
	l.scratch = vec.AppendRow(l.scratch[:0], in.Cols, row)
	l.addExact(l.scratch, in.Weights[row], reason, detail, data)
}

// addExact is add for a row in exact form, to which it appends.
func (l *leftOut) addExact(row []byte, weight int64, reason intake.Reason, detail string, data func() []byte) {
	if l.weights == nil {
		l.weights, l.texts = map[rowHash]int64{}, map[rowHash]intake.Reject{}
	}
	l.scratch = append(row, detail...)
	hash := rowHash(xxh3.Hash128(l.scratch).Bytes())
	binary.BigEndian.PutUint32(hash[serialAt:], l.serial)
	_, known := l.weights[hash]
	if l.weights[hash] += weight; known || !l.admits(hash) {
		return
	}
	l.texts[hash] = intake.NewReject(reason, detail, data())
	if l.bytes += l.texts[hash].Size(); l.bytes > 2*maxLeftOutBytes {
		l.trim()
	}
}

// addError adds a row of an operator's input, whose columns have no names.
func (l *leftOut) addError(in *vec.Batch, row int, err error, zone *time.Location) {
	l.add(in, row, intake.Failed, err.Error(), func() []byte { return form.AppendRecord(nil, in.Cols, row, zone) })
}

// trim drops the texts that do not fit, and returns the hashes of the others in order.
func (l *leftOut) trim() []rowHash {
	hashes := slices.SortedFunc(maps.Keys(l.texts), compareHashes)
	l.bytes = 0
	for i, hash := range hashes {
		size := l.texts[hash].Size()
		if l.admits(hash) && l.bytes+size <= maxLeftOutBytes {
			l.bytes += size
			continue
		}
		if l.admits(hash) {
			l.barred = hash
		}
		for _, dropped := range hashes[i:] {
			delete(l.texts, dropped)
		}
		return hashes[:i]
	}
	return hashes
}

// take moves the rows of other to l.
func (l *leftOut) take(other *leftOut) {
	if l.weights == nil {
		*l, *other = *other, leftOut{}
		return
	}
	for hash, weight := range other.weights {
		l.weights[hash] += weight
	}
	maps.Copy(l.texts, other.texts)
	if other.barred != (rowHash{}) && l.admits(other.barred) {
		l.barred = other.barred
	}
	*other = leftOut{}
}

// countErrors books the rows on which a view's expressions failed. Those of a
// view that reads the rejected rows are not listed, or it would feed itself.
func (m *Machine) countErrors(e *epoch, n *node) error {
	var all leftOut
	for w := range n.view.errors {
		all.take(&n.view.errors[w])
	}
	if all.weights == nil {
		return nil
	}
	all.trim()
	n.tallyErrors(all.weights)
	home := m.home(n)
	var found Counts
	var gone, goneSinceReset int64
	for hash, weight := range all.weights {
		reject, listed := all.texts[hash]
		listed = listed && !n.Reads(RejectedRows.ID) && !m.ledger.clogged
		if weight < 0 || listed && weight > 0 {
			m.ledger.errors[errorKey(home.ID, hash)] = listing{id: home.ID, relation: home.DisplayName(), Reject: reject, weight: weight}
		}
		if found.ErrorRows, gone = found.ErrorRows+max(weight, 0), gone+max(-weight, 0); weight < 0 && n.AcknowledgedErrors > 0 {
			at, err := m.ledger.listedAt(errorKey(n.ID, hash))
			if err != nil {
				return err
			}
			if at > n.ResetMicros {
				goneSinceReset -= weight
			}
		}
	}
	// A row that goes counts as acknowledged unless it is known to be newer, so
	// that a doubt leaves the view inexact.
	n.Counts.book(found, e.ClockMicros)
	acknowledged := min(max(gone-goneSinceReset, gone-n.Counts.ErrorRows), n.AcknowledgedErrors)
	n.AcknowledgedErrors -= acknowledged
	n.Counts.ErrorRows -= gone - acknowledged
	return nil
}

// noteClog stops the listing while a sink of the side output is as far behind as
// a changelog can be long. It cannot hold its writers back, as other sinks do.
func (m *Machine) noteClog() {
	m.ledger.clogged = slices.ContainsFunc(m.order, func(n *node) bool {
		return n.Backlog() > m.config.ChangelogBytes && n.Failure == "" && n.Reads(RejectedRows.ID)
	})
}
