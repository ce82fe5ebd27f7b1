package vaulttest

import (
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"

	"freshet/state"
)

// The indexes of the tables. Those of operators move to a new group every so often.
const (
	keyed = iota
	ordered
	buckets
	rows
	log

	groupEpochs = 23
	keys        = 60
	seedBytes   = 8
)

type place struct {
	table     int
	bucket    int64
	key, name byte
}

// write changes a value to one that depends on it, so that none can be lost or repeated unseen.
type write struct {
	place
	salt byte
}

// next returns nil for a deletion.
func (w write) next(old []byte) []byte {
	switch w.salt % 8 {
	case 0:
		return nil
	case 1:
		return []byte{}
	}
	return append(slices.Clone(old), w.salt)
}

// firstBucket returns the oldest that is left after the nth epoch.
func firstBucket(n int) int64 { return int64(n/3) - 2 }

// writes returns those of the nth epoch. Some have so few that parcels stay as they are.
func writes(n int, record []byte) (all []write) {
	rng := rand.New(rand.NewPCG(binary.BigEndian.Uint64(record), 0))
	for range []int{0, 1, 40}[rng.IntN(3)] {
		w := write{place{table: rng.IntN(log), key: byte(rng.IntN(keys))}, byte(rng.Uint32())}
		switch w.table {
		case ordered:
			w.name = byte(rng.IntN(3))
		case buckets:
			w.bucket = firstBucket(n) + rng.Int64N(4)
		}
		all = append(all, w)
	}
	return all
}

// Record returns that of an epoch.
func Record(seed uint64) []byte { return binary.BigEndian.AppendUint64(nil, seed) }

// Tables is a small engine with a table of each shape, whose log is its own history.
type Tables struct {
	rows    *state.Rows
	log     *state.Log
	workers []worker
}

type worker struct {
	state.Parcel
	keyed   *state.Keyed
	ordered *state.Ordered
	buckets *state.Buckets
}

// NewTables opens them, with one worker for each store. Those may all be the head.
func NewTables(head *state.Store, workers ...*state.Store) *Tables {
	t := &Tables{head.Rows(state.TableID{Index: rows}), head.Log(state.TableID{Index: log}), make([]worker, len(workers))}
	for i, store := range workers {
		t.Seat(i, store)
	}
	return t
}

func (t *Tables) epochs() int { return int(t.log.Bytes() / seedBytes) }

func (t *Tables) id(index uint32) state.TableID {
	return state.TableID{Group: uint32(1 + t.epochs()/groupEpochs), Index: index}
}

// Seat opens a worker's tables in a store.
func (t *Tables) Seat(i int, s *state.Store) {
	owner := state.Owner{Worker: i, Workers: len(t.workers)}
	t.workers[i] = worker{state.Parcel{Store: s, Owner: owner}, s.Keyed(t.id(keyed), owner), s.Ordered(t.id(ordered), owner), s.Buckets(t.id(buckets), owner)}
}

func (t *Tables) workerOf(key []byte) worker {
	return t.workers[state.WorkerOf(state.ShardOf(key), len(t.workers))]
}

// Apply runs an epoch.
func (t *Tables) Apply(epoch uint64, record []byte) error {
	n, group := t.epochs(), t.id(0).Group
	for _, w := range writes(n, record) {
		if err := t.write(w); err != nil {
			return err
		}
	}
	for _, w := range t.workers {
		if err := w.buckets.DropBefore(firstBucket(n)); err != nil {
			return err
		}
	}
	if t.log.Append(epoch, [][]byte{record}); t.id(0).Group != group {
		for i, w := range t.workers {
			if i == 0 || w.Store != t.workers[0].Store {
				w.Store.Drop(group)
			}
			t.Seat(i, w.Store)
		}
	}
	return nil
}

func (t *Tables) write(w write) (err error) {
	key, name := []byte{w.key}, []byte{w.name}
	table := t.workerOf(key).keyed
	switch w.table {
	case rows:
		reader, run := t.rows.Reader(), new(state.Run)
		old, err := reader.Get(key)
		if value := w.next(old); value == nil {
			run.Delete(key)
		} else {
			run.Put(key, append(value, 0)) // a row is never empty
		}
		reader.Close()
		run.Sort()
		t.rows.Apply(run)
		return err
	case ordered:
		items := t.workerOf(key).ordered
		old, _, err := items.Get(key, name)
		if value := w.next(old); value != nil {
			return errors.Join(err, items.Put(key, name, value))
		}
		return errors.Join(err, items.Delete(key, name))
	case buckets:
		if table, err = t.workerOf(key).buckets.Bucket(w.bucket); err != nil {
			return err
		}
	}
	entry, err := table.Find(key)
	if err != nil {
		return err
	}
	if old, _ := table.Value(entry); w.next(old) == nil {
		table.Delete(entry)
	} else {
		table.Set(entry, w.next(old))
	}
	return nil
}

// History is the records of all epochs so far.
type History map[uint64]string

func (h History) model() map[place]string {
	all := map[place]string{}
	for n, epoch := range slices.Sorted(maps.Keys(h)) {
		for _, w := range writes(n, []byte(h[epoch])) {
			if value := w.next([]byte(all[w.place])); value == nil {
				delete(all, w.place)
			} else if all[w.place] = string(value); w.table == rows {
				all[w.place] += "\x00"
			}
		}
		maps.DeleteFunc(all, func(p place, _ string) bool {
			return p.table == buckets && p.bucket < firstBucket(n) || p.table != rows && (n+1)%groupEpochs == 0
		})
	}
	return all
}

// Verify returns the history, or an error unless all tables and their counts follow from it.
func (t *Tables) Verify() (History, error) {
	history := History{}
	err := t.log.Scan(0, func(epoch uint64, record []byte) bool {
		history[epoch] = string(record)
		return true
	})
	got := map[place]string{}
	reader := t.rows.Reader()
	defer reader.Close()
	err = errors.Join(err, reader.Scan(nil, nil, func(key, value []byte) bool {
		got[place{table: rows, key: key[0]}] = string(value)
		return true
	}))
	counted := int64(len(got))
	for i, w := range t.workers {
		if err = errors.Join(err, t.read(w, got)); i == 0 || w.Store != t.workers[0].Store {
			u := w.Store.Usage()
			counted += u.Entries(t.id(keyed)) + u.Entries(t.id(ordered)) + u.Entries(t.id(buckets))
		}
	}
	if want := history.model(); err == nil && (!maps.Equal(got, want) || counted != int64(len(want))) {
		err = fmt.Errorf("after %d epochs the tables count %d entries, and hold\n%v\nin place of %d:\n%v", len(history), counted, got, len(want), want)
	}
	return history, err
}

func (t *Tables) read(w worker, into map[place]string) error {
	scan := func(table *state.Keyed, p place) error {
		return table.Scan(func(key, value []byte) error {
			p.key = key[0]
			into[p] = string(value)
			return nil
		})
	}
	failed := scan(w.keyed, place{table: keyed})
	for k := range byte(keys) {
		if key := []byte{k}; t.workerOf(key).Owner == w.Owner {
			failed = errors.Join(failed, w.ordered.Ascend(key, nil, func(name, value []byte) bool {
				into[place{table: ordered, key: k, name: name[0]}] = string(value)
				return true
			}))
		}
	}
	for time := int64(math.MinInt64); ; time++ {
		next, ok, err := w.buckets.Next(time)
		if !ok || err != nil {
			return errors.Join(failed, err)
		}
		table, err := w.buckets.Bucket(next)
		if time = next; err == nil {
			err = scan(table, place{table: buckets, bucket: time})
		}
		failed = errors.Join(failed, err)
	}
}
