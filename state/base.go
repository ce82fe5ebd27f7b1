package state

import (
	"errors"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
)

// base is one checkpoint as Pebble holds it. All reads go through a base, so an
// ingest changes nothing until the store swaps it. A nil base is empty.
type base struct {
	snapshot *pebble.Snapshot
	refs     atomic.Int64
}

func newBase(db *pebble.DB) *base {
	b := &base{snapshot: db.NewSnapshot()}
	b.refs.Store(1)
	return b
}

func (b *base) retain() *base {
	if b != nil {
		b.refs.Add(1)
	}
	return b
}

func (b *base) release() {
	if b != nil && b.refs.Add(-1) == 0 {
		_ = b.snapshot.Close() // closing a snapshot does no I/O
	}
}

func (b *base) newIter(s span) (*pebble.Iterator, error) {
	return b.snapshot.NewIter(&pebble.IterOptions{LowerBound: s.from, UpperBound: s.to, UseL6Filters: true})
}

// scan calls visit for the keys of s in order, until it returns false.
func (b *base) scan(s span, visit func(key, value []byte) bool) error {
	if b == nil {
		return nil
	}
	iter, err := b.newIter(s)
	if err != nil {
		return err
	}
	for ok := iter.First(); ok; ok = iter.Next() {
		value, err := iter.ValueAndErr()
		if err != nil {
			return errors.Join(err, iter.Close())
		}
		if !visit(iter.Key(), value) {
			break
		}
	}
	return iter.Close()
}

// seekExact reads one key. Unlike Pebble's Get, it consults the filters of the
// bottom level.
func seekExact(iter *pebble.Iterator, key []byte) (value []byte, ok bool, err error) {
	if !iter.SeekPrefixGE(key) {
		return nil, false, iter.Error()
	}
	value, err = iter.ValueAndErr()
	return value, err == nil, err
}
