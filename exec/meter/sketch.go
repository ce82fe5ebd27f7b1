package meter

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/zeebo/xxh3"

	"freshet/sql/form"
	"freshet/sql/vec"
)

const (
	sketchKeys  = 64
	maxKeyBytes = 200 // of the text that is kept

	// exactRows are all looked at. After them the gap between two samples grows with
	// the rows seen, so a period of n rows costs exactRows × ln(n / exactRows) more.
	exactRows = 512

	periodMicros = 30 * microsPerSecond
)

// Sketch finds the most frequent keys of the rows that one worker sees, with the
// space-saving algorithm over a sample. It covers the last two periods that had rows.
type Sketch struct {
	Key  []int // columns of the rows
	Zone *time.Location

	skip int // rows to pass before the next sample
	cols []*vec.Vector
	text []byte

	mu                sync.Mutex // the worker only tries it
	current, previous period
}

type period struct {
	startMicros int64
	rows        int64 // for which the samples stand
	entries     []entry
}

type entry struct {
	hash    uint64
	text    []byte
	rows    int64 // since the key took this entry
	ceiling int64 // with those of the keys that had it before
	guessed bool  // it rests on one sample that stands for several rows
}

// Observe samples a batch.
func (s *Sketch) Observe(clockMicros int64, b *vec.Batch) {
	stale := clockMicros-s.current.startMicros >= periodMicros
	if !stale && s.skip >= b.Len() {
		s.skip -= b.Len()
		return
	}
	if !s.mu.TryLock() {
		return
	}
	defer s.mu.Unlock()
	if stale {
		s.previous, s.current, s.skip = s.current, period{startMicros: clockMicros}, 0
	}
	s.cols = b.Pick(s.cols[:0], s.Key)
	for s.skip < b.Len() {
		gap := 1 + s.current.rows/exactRows
		s.current.add(s.format(s.skip), gap)
		s.skip += 1 + int(rand.Int64N(2*gap-1)) // at random, or it could keep step with the data
	}
	s.skip -= b.Len()
	if clear(s.cols); cap(s.text) > vec.BatchBytes {
		s.text = nil
	}
}

func (s *Sketch) format(row int) []byte {
	switch {
	case len(s.cols) > 1:
		s.text = form.AppendRecord(s.text[:0], s.cols, row, s.Zone)
	case s.cols[0].IsNull(row):
		s.text = append(s.text[:0], 0) // which is in no value's text
	default:
		s.text = form.AppendText(s.text[:0], s.cols[0], row, s.Zone)
	}
	return s.text
}

func (p *period) add(text []byte, rows int64) {
	p.rows += rows
	hash, least := xxh3.Hash(text), 0
	for i := range p.entries {
		e := &p.entries[i]
		if e.hash == hash {
			e.rows, e.ceiling, e.guessed = e.rows+rows, e.ceiling+rows, false
			return
		}
		if e.ceiling < p.entries[least].ceiling {
			least = i
		}
	}
	if len(p.entries) < sketchKeys {
		least, p.entries = len(p.entries), append(p.entries, entry{})
	}
	e := &p.entries[least]
	*e = entry{hash, append(e.text[:0], text[:min(len(text), maxKeyBytes+1)]...), rows, e.ceiling + rows, rows > 1}
}

// HotKey is a key with about how many rows it had, and their share of all.
type HotKey struct {
	Text  string // of the value, or of the record of several
	Null  bool
	Rows  int64
	Share float64
}

// Sample is what one sketch holds.
type Sample struct {
	Rows   int64
	Keys   []HotKey
	Hashes []uint64 // of the keys, whose text may be cut short
}

// Samples reads all sketches of an operator.
func (o *Operator) Samples() (all []Sample) {
	if o.Elsewhere != nil {
		all = o.Elsewhere()
	}
	for _, s := range o.Sketches {
		s.mu.Lock()
		sample := Sample{Rows: s.current.rows + s.previous.rows}
		for _, e := range slices.Concat(s.current.entries, s.previous.entries) {
			if key := e.key(); !e.guessed {
				key.Rows = e.rows
				sample.Keys, sample.Hashes = append(sample.Keys, key), append(sample.Hashes, e.hash)
			}
		}
		s.mu.Unlock()
		all = append(all, sample)
	}
	return all
}

// Hottest returns up to limit keys of an operator, the most frequent first.
func (o *Operator) Hottest(limit int) []HotKey {
	var keys []HotKey
	var all int64
	places := map[uint64]int{}
	for _, s := range o.Samples() {
		all += s.Rows
		for i, key := range s.Keys {
			if at, known := places[s.Hashes[i]]; known {
				keys[at].Rows += key.Rows
			} else {
				places[s.Hashes[i]], keys = len(keys), append(keys, key)
			}
		}
	}
	slices.SortFunc(keys, func(a, b HotKey) int { return cmp.Or(cmp.Compare(b.Rows, a.Rows), cmp.Compare(a.Text, b.Text)) })
	keys = keys[:min(len(keys), limit)]
	for i := range keys {
		keys[i].Share = float64(keys[i].Rows) / float64(all)
	}
	return keys
}

func (e entry) key() HotKey {
	switch text := string(e.text); {
	case text == "\x00":
		return HotKey{Null: true}
	case len(text) > maxKeyBytes:
		return HotKey{Text: strings.ToValidUTF8(text[:maxKeyBytes], "") + "…"}
	default:
		return HotKey{Text: text}
	}
}
