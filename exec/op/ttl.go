package op

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"freshet/exec/op/expiry"
	"freshet/exec/op/sorted"
	"freshet/planner/plan"
	"freshet/sql/vec"
)

// expiring puts an operator under a TTL, as plan.Expiry describes. It watches the
// keys of the input, and after the operator's EndEpoch frees what is due.
type expiring struct {
	Config
	inner Operator

	watchers []func(in *vec.Batch) error // by input; each may be nil
	sweeps   []func(out Emitter) error

	cols []*vec.Vector
	keys rowKeys
}

func newExpiring(c Config) (Operator, error) {
	plain, node := c, *c.Node
	plain.Node, node.Expiry = &node, plan.Expiry{}
	inner, err := New(plain)
	if err != nil {
		return nil, err
	}
	node.Expiry = c.Node.Expiry
	e := &expiring{Config: c, inner: inner, watchers: make([]func(*vec.Batch) error, len(c.Inputs))}
	switch o := inner.(type) {
	case *viewJoin:
		e.joinRows(o)
		return e, nil
	case *aggregate:
		o.reviser.applier.Lenient = true
	}
	table := slices.IndexFunc(node.State, func(s plan.State) bool { return s.Retention == plan.ByTTL })
	if table < 0 {
		return inner, nil
	}
	switch o := inner.(type) {
	case nothing:
	case *aggregate:
		e.groups(o)
	case *distinct:
		e.distinctValues(o)
	case *firstRows:
		e.byKey(table, node.First.Partition, func(key []byte, _ Emitter) (expiry.Fate, error) { return forgetKey(o.seen, key) }, nil).Lean(o.seen)
	case *shortlist:
		e.shortlists(o)
	case *topN:
		e.tops(o)
	case *over:
		e.partitions(o.table, node.Over.Partition, pruning(o))
	case *finalOver:
		e.byKey(table, node.Over.Partition, o.forget, nil)
		e.thenFlush(o.flush)
	case *sessions:
		e.partitions(o.table, node.Sessions.Partition, nil)
	case *lookupJoin:
		e.lookupRows(o)
	case *temporalJoin:
		e.versions(o)
	case *intervalJoin:
		e.endlessSide(o, table)
	default:
		return nil, fmt.Errorf("a TTL cannot free the state of %s", node.Operator())
	}
	return e, nil
}

func (e *expiring) Push(input int, in *vec.Batch, out Emitter) error {
	if watch := e.watchers[input]; watch != nil {
		if err := watch(in); err != nil {
			return err
		}
	}
	return e.inner.Push(input, in, out)
}

func (e *expiring) EndEpoch(out Emitter) error {
	err := e.inner.EndEpoch(out)
	for i := 0; i < len(e.sweeps) && err == nil; i++ {
		err = e.sweeps[i](out)
	}
	return err
}

// openStamps opens the stamps of one of the node's tables.
func (c *Config) openStamps(table int, kind expiry.Kind) *expiry.Set {
	return expiry.Open(expiry.Config{
		Expiry: c.Node.Expiry, Kind: kind, Store: c.Store, Table: c.Tables[table], Owner: c.Owner,
		Time: &c.Epoch.TTL, Findings: &c.Findings.Findings, ByName: c.Node.Expire != nil,
	})
}

// expire is Set.Expire, and asks for an epoch when the next entry is due.
func (c *Config) expire(stamps *expiry.Set, visit expiry.Visitor) error {
	due, err := stamps.Expire(visit)
	if !c.Epoch.TTL.EventTime {
		c.Findings.Due = min(c.Findings.Due, due)
	}
	return err
}

func (e *expiring) keysOf(in *vec.Batch, columns []int) [][]byte {
	e.cols = in.Pick(e.cols[:0], columns)
	return e.keys.of(e.cols, in.Len())
}

func (e *expiring) thenFlush(flush func() error) {
	e.sweeps = append(e.sweeps, func(Emitter) error { return flush() })
}

// byKey makes each key of all inputs one entry, which any of its rows touches.
// Unless it is nil, again is called at the epoch's end for each key that has been
// given a newer stamp.
func (e *expiring) byKey(table int, columns []int, forget func(key []byte, out Emitter) (expiry.Fate, error), again func(key []byte, out Emitter) error) *expiry.Set {
	stamps := e.openStamps(table, expiry.Keys)
	var renewed sorted.List
	touch := func(in *vec.Batch) error {
		keys := e.keysOf(in, columns)
		stamps.Warm(keys)
		for i, key := range keys {
			if i > 0 && bytes.Equal(key, keys[i-1]) {
				continue
			}
			age, err := stamps.Touch(key, nil)
			if age == expiry.Unknown && err == nil {
				_, err = stamps.Returns(key)
			}
			if err != nil {
				return err
			}
			if age == expiry.Older && again != nil {
				renewed.Add(key, 1)
			}
		}
		return nil
	}
	for input := range e.watchers {
		e.watchers[input] = touch
	}
	e.sweeps = append(e.sweeps, func(out Emitter) (err error) {
		for i := 0; i < len(renewed.Rows) && err == nil; i++ {
			err = again(renewed.Rows[i].Name, out)
		}
		if renewed.Reset(); err != nil {
			return err
		}
		return e.expire(stamps, func(key, _ []byte) (expiry.Fate, error) { return forget(key, out) })
	})
	return stamps
}

// seeking makes the keys of an input count as revived if they have lost entries
// of the other.
func (e *expiring) seeking(input int, columns []int, stamps *expiry.Set) {
	e.watchers[input] = func(in *vec.Batch) error {
		for _, key := range e.keysOf(in, columns) {
			if _, err := stamps.Returns(key); err != nil {
				return err
			}
		}
		return nil
	}
}

// touching returns an emitter that retracts rows and inserts them again, which
// changes nothing but their stamps further on.
func touching(out Emitter) Emitter {
	return func(b *vec.Batch) error {
		retracted := vec.Batch{Cols: b.Cols, Weights: slices.Clone(b.Weights)}
		for i := range retracted.Weights {
			retracted.Weights[i] *= -1
		}
		return cmp.Or(out(&retracted), out(b))
	}
}
