package agg

import (
	"bytes"
	"encoding/binary"
	"iter"
	"math"

	"freshet/planner/plan"
	"freshet/sql/vec"
	"freshet/state"
)

// Applier applies partial states to totals, and keeps the counted values of the
// calls that need them. Under a group's key, an item is named by its scope (such
// as a window), the call's number and the value's rank, and holds a count. The
// retraction of its last copy frees it, and so does Forget.
type Applier struct {
	// Defer leaves the results that list a whole group to Finish.
	Defer bool
	// Lenient drops the retractions of values that are not there.
	Lenient bool

	values  values
	keepers []keeper // nil for a call that keeps no values
	state   []byte
}

// A keeper brings a call's values, and its state in one slot of a total Set, up
// to date with changes: ranks, and the counts to add to them.
type keeper interface {
	apply(v *values, changes iter.Seq2[[]byte, int64], total folder, slot uint32) error
}

// setsPerCall leaves room for an index beside the values of a call.
const setsPerCall = 2

// NewApplier returns an applier. The table may be nil if no call keeps values.
func NewApplier(spec *plan.Combine, table *state.Ordered) *Applier {
	a := &Applier{values: values{table: table}, keepers: make([]keeper, len(spec.Calls))}
	for i, call := range spec.Calls {
		ranks := newRanker(call)
		switch {
		case !spec.KeepsValues(call):
		case call.Extreme():
			a.keepers[i] = &extremeKeeper{ranks: ranks, least: takesLeast(call), result: vec.New(call.Result)}
		case call.Func == "mode":
			a.keepers[i] = &modeKeeper{ranks: ranks, index: values{table: table}, result: vec.New(call.Result)}
		case call.Func == "percentile_cont" || call.Func == "percentile_disc":
			a.keepers[i] = newPercentileKeeper(call)
		case call.Ordered():
			a.keepers[i] = &listKeeper{lister: newLister(call), result: vec.New(call.Result), deferred: &a.Defer}
		default:
			a.keepers[i] = &distinctKeeper{ranks: ranks, args: vec.NewBatch(call.ArgTypes)}
		}
	}
	return a
}

// Apply folds slot from of changes into slot to of totals. The changes must be
// all of an epoch's for that group, so that no count is left negative. All
// scopes of one table have the same length.
func (a *Applier) Apply(key, scope []byte, totals *Set, to uint32, changes *Set, from uint32) error {
	for i, part := range changes.parts {
		call := i - 1 // the number of rows comes first
		if call < 0 || call >= len(a.keepers) || a.keepers[call] == nil {
			a.state = part.AppendState(a.state[:0], from)
			totals.parts[i].Merge(to, a.state)
			continue
		}
		if changed := part.(*bag); !changed.empty(from) {
			a.values.open(key, scope, setsPerCall*call)
			if err := a.keep(a.keepers[call], changed.rows(from), totals.parts[i], to); err != nil {
				return err
			}
		}
	}
	return nil
}

// Finish computes the results that Defer left out, for one slot of totals.
func (a *Applier) Finish(key, scope []byte, totals *Set, slot uint32) error {
	for i, k := range a.keepers {
		if list, ok := k.(*listKeeper); ok {
			a.values.open(key, scope, setsPerCall*i)
			if err := list.finish(&a.values, totals.calls[i], slot); err != nil {
				return err
			}
		}
	}
	return nil
}

// Forget frees the values of a group in one scope.
func (a *Applier) Forget(key, scope []byte) error { return a.values.forget(key, scope) }

func addAll(v *values, changes iter.Seq2[[]byte, int64]) error {
	for rank, n := range changes {
		if _, err := v.add(rank, n); err != nil {
			return err
		}
	}
	return nil
}

// extremeKeeper answers with the first or last of the values that remain.
type extremeKeeper struct {
	ranks  ranker
	least  bool
	rank   []byte
	result *vec.Vector
}

func (k *extremeKeeper) apply(v *values, changes iter.Seq2[[]byte, int64], total folder, slot uint32) error {
	err := addAll(v, changes)
	switch {
	case err != nil:
	case k.least:
		k.rank, err = v.first(k.rank, nil)
	default:
		k.rank, err = v.last(k.rank)
	}
	total.(*answers).setRank(slot, k.ranks, k.rank, k.result)
	return err
}

// distinctKeeper lets an accumulator see each distinct value once, in its least
// spelling.
type distinctKeeper struct {
	ranks         ranker
	before, after []byte

	// One row, as Add takes it.
	args *vec.Batch
	slot [1]uint32
}

func (k *distinctKeeper) apply(v *values, changes iter.Seq2[[]byte, int64], total folder, slot uint32) error {
	k.slot[0] = slot
	for rank, n := range changes {
		if !k.ranks.canonical {
			if err := k.respell(v, rank, n, total); err != nil {
				return err
			}
			continue
		}
		switch before, err := v.add(rank, n); {
		case err != nil:
			return err
		case before == 0:
			k.fold(total, rank, 1)
		case before+n == 0:
			k.fold(total, rank, -1)
		}
	}
	return nil
}

// respell applies the change of a value that has several spellings.
func (k *distinctKeeper) respell(v *values, rank []byte, n int64, total folder) (err error) {
	key := k.ranks.key(rank)
	if k.before, err = v.first(k.before, key); err != nil {
		return err
	}
	if _, err = v.add(rank, n); err != nil {
		return err
	}
	if k.after, err = v.first(k.after, key); err == nil && !bytes.Equal(k.before, k.after) {
		k.fold(total, k.before, -1)
		k.fold(total, k.after, 1)
	}
	return err
}

// fold adds the value of a rank to total, unless the rank is empty.
func (k *distinctKeeper) fold(total folder, rank []byte, weight int64) {
	if len(rank) > 0 {
		k.args.Reset()
		k.ranks.decode(rank, k.args.Cols...)
		k.args.Weights = append(k.args.Weights, weight)
		total.Add(k.slot[:], k.args.Cols, k.args.Weights)
	}
}

// modeKeeper keeps an index of the values by falling count, whose first entry is
// the mode.
type modeKeeper struct {
	ranks       ranker
	index       values
	entry, rank []byte
	result      *vec.Vector
}

const countBytes = 8

func (k *modeKeeper) apply(v *values, changes iter.Seq2[[]byte, int64], total folder, slot uint32) (err error) {
	k.index.key, k.index.prefix = v.key, append(k.index.prefix[:0], v.prefix...)
	k.index.prefix[len(v.prefix)-1]++ // the number of a call's values is even
	for rank, n := range changes {
		if err := k.change(v, rank, n); err != nil {
			return err
		}
	}
	k.rank = k.rank[:0]
	if k.entry, err = k.index.first(k.entry, nil); err == nil && len(k.entry) > 0 {
		k.rank, err = v.first(k.rank, k.entry[countBytes:])
	}
	total.(*answers).setRank(slot, k.ranks, k.rank, k.result)
	return err
}

func (k *modeKeeper) change(v *values, rank []byte, n int64) error {
	key := k.ranks.key(rank)
	before, err := v.add(rank, n)
	if err == nil && !k.ranks.canonical {
		before = -n
		err = v.ascend(key, func(spelling []byte, copies int64) bool {
			same := bytes.HasPrefix(spelling, key)
			if same {
				before += copies
			}
			return same
		})
	}
	for _, step := range [...]struct{ count, weight int64 }{{before, -1}, {before + n, 1}} {
		if err == nil && step.count > 0 {
			k.entry = append(binary.BigEndian.AppendUint64(k.entry[:0], uint64(math.MaxInt64-step.count)), key...)
			_, err = k.index.add(k.entry, step.weight)
		}
	}
	return err
}
