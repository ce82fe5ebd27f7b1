package agg

import (
	"bytes"
	"iter"
	"time"

	"freshet/planner/plan"
	"freshet/sql"
	"freshet/sql/fn"
	"freshet/sql/form"
	"freshet/sql/types"
	"freshet/sql/vec"
)

var errNullField = sql.Errorf(sql.InvalidParameterValue, sql.NoPos, "field name must not be null")

// listFormat is how one function writes a list.
type listFormat struct {
	open, close string

	// item appends the row in args, after a separator unless it is the first.
	item func(dst []byte, args []*vec.Vector, first bool) ([]byte, error)
}

var listFormats = map[string]listFormat{
	"string_agg":       {item: appendStringItem},
	"array_agg":        {item: appendArrayItem},
	"json_agg":         {"[", "]", appendJSONItem},
	"jsonb_agg":        {"[", "]", appendJSONItem},
	"json_object_agg":  {"{ ", " }", appendJSONMember},
	"jsonb_object_agg": {"{ ", " }", appendJSONMember},
}

func appendStringItem(dst []byte, args []*vec.Vector, first bool) ([]byte, error) {
	if !first {
		dst = append(dst, args[1].Bytes(0)...)
	}
	return append(dst, args[0].Bytes(0)...), nil
}

func appendArrayItem(dst []byte, args []*vec.Vector, _ bool) ([]byte, error) {
	return args[0].AppendValue(dst, 0), nil
}

// appendJSONItem needs no time zone: the planner converts a timestamptz first.
func appendJSONItem(dst []byte, args []*vec.Vector, first bool) ([]byte, error) {
	if !first {
		if dst = append(dst, ", "...); args[0].Type.Array && !args[0].IsNull(0) {
			dst = append(dst, "\n "...)
		}
	}
	return form.AppendJSON(dst, args[0], 0, time.UTC), nil
}

func appendJSONMember(dst []byte, args []*vec.Vector, first bool) ([]byte, error) {
	if args[0].IsNull(0) {
		return dst, errNullField
	}
	if !first {
		dst = append(dst, ", "...)
	}
	start := len(dst)
	if dst = form.AppendJSON(dst, args[0], 0, time.UTC); dst[start] != '"' { // a number or a boolean
		dst = append(dst, '"', '"')
		copy(dst[start+1:], dst[start:len(dst)-2])
		dst[start] = '"'
	}
	return form.AppendJSON(append(dst, " : "...), args[1], 0, time.UTC), nil
}

// lister writes a result that lists a group's values, which it is shown in order.
type lister struct {
	listFormat
	ranks    ranker
	distinct bool
	args     *vec.Batch

	text, lastKey []byte
	empty         bool
	err           error
}

func newLister(call plan.AggregateCall) *lister {
	return &lister{listFormat: listFormats[call.Func], ranks: newRanker(call), distinct: call.Distinct, args: vec.NewBatch(call.ArgTypes)}
}

func (l *lister) begin() {
	l.text, l.lastKey, l.empty, l.err = append(l.text[:0], l.open...), l.lastKey[:0], true, nil
}

// visit is a visitor. It stops at the limit of a value, so a failure is cheap.
func (l *lister) visit(rank []byte, n int64) bool {
	if l.distinct {
		key := l.ranks.key(rank)
		if bytes.Equal(key, l.lastKey) {
			return true
		}
		l.lastKey, n = append(l.lastKey[:0], key...), 1
	}
	l.args.Reset()
	l.ranks.decode(rank, l.args.Cols...)
	for ; n > 0 && l.err == nil; n-- {
		l.text, l.err = l.item(l.text, l.args.Cols, l.empty)
		if l.empty = false; len(l.text) > vec.MaxValueBytes {
			l.err = form.ErrTooLarge
		}
	}
	return l.err == nil
}

// end appends the result to out, or nothing if it fails.
func (l *lister) end(out *vec.Vector) error {
	if l.empty {
		out.AppendNull()
		return nil
	}
	text, data, err := append(l.text, l.close...), out.Data, l.err
	switch {
	case err != nil:
	case out.Type.Is(types.JSONB):
		data, err = types.AppendJSONB(data, text)
	case out.Type.Is(types.JSON):
		data, err = append(data, text...), types.CheckJSON(text) // for its depth
	default:
		data = append(data, text...)
	}
	if err == nil && (len(data)-len(out.Data) > vec.MaxValueBytes || len(data) > vec.MaxVectorBytes) {
		err = form.ErrTooLarge
	}
	if err == nil {
		out.Data = data
		out.EndValue()
	}
	return err
}

// list computes a list from values in memory, as a window function needs it.
type list struct {
	bag
	lister *lister
}

func newList(call plan.AggregateCall) Accumulator {
	return &list{bag{encode: newRanker(call).append}, newLister(call)}
}

func (l *list) Results(out *vec.Vector, slots []uint32, failed *[]fn.RowError) {
	for _, slot := range slots {
		l.lister.begin()
		l.ascend(slot, l.lister.visit)
		if err := l.lister.end(out); err != nil {
			fail(out, failed, err)
		}
	}
}

// listKeeper computes a list from a table, anew whenever its values change.
type listKeeper struct {
	lister   *lister
	result   *vec.Vector
	deferred *bool
}

func (k *listKeeper) apply(v *values, changes iter.Seq2[[]byte, int64], total folder, slot uint32) error {
	if err := addAll(v, changes); err != nil || *k.deferred {
		return err
	}
	return k.finish(v, total, slot)
}

func (k *listKeeper) finish(v *values, total folder, slot uint32) error {
	k.lister.begin()
	if err := v.ascend(nil, k.lister.visit); err != nil {
		return err
	}
	k.result.Reset()
	total.(*answers).set(slot, k.result, k.lister.end(k.result), nil)
	return nil
}
