package exec

import (
	"bytes"
	"slices"

	"freshet/exec/edit"
	"freshet/exec/stored"
	"freshet/planner/plan"
	"freshet/sql/catalog"
	"freshet/sql/expr"
	"freshet/sql/vec"
)

// maxSeekKeys bounds the combinations of several lists. Beyond it a scan uses
// fewer columns of the key.
const maxSeekKeys = 1 << 16

// keyRange evaluates a seek. It returns nil if all rows must be read.
func (r *reading) keyRange(relation *catalog.Relation, seek *plan.Seek) (*edit.Range, error) {
	if seek == nil || seek.Index == 0 && !slices.Equal(seek.Key, relation.Key) { // a replacement has changed the key
		return nil, nil
	}
	within, columns, unique := new(edit.Range), relation.Key, true
	if seek.Index != 0 {
		// The index may be newer than the version, or gone.
		if within.Index = r.version.Catalog.Relation(seek.Index); within.Index == nil {
			return nil, nil
		}
		columns, unique = within.Index.Index.Columns, within.Index.Index.Unique
	}
	prefixes, used, err := r.keyPrefixes(seek.Equal)
	if err != nil {
		return nil, err
	}
	within.Whole = unique && used == len(columns)
	var bounds [2][]byte
	for i, bound := range []*expr.Expr{seek.Low, seek.High} {
		if bound == nil || used < len(seek.Equal) {
			continue
		}
		keys, err := r.keys(plan.Choice{Values: []*expr.Expr{bound}})
		if len(keys) == 0 {
			return within, err // nothing compares with NULL
		}
		bounds[i] = keys[0]
	}
	for _, prefix := range prefixes {
		within.Spans = append(within.Spans, stored.Span{From: append(slices.Clip(prefix), bounds[0]...), To: stored.PrefixEnd(append(slices.Clip(prefix), bounds[1]...))})
	}
	return within, nil
}

// keyPrefixes returns, in order, all combinations of the first used choices.
func (r *reading) keyPrefixes(choices []plan.Choice) (prefixes [][]byte, used int, err error) {
	prefixes = [][]byte{nil}
	for ; used < len(choices); used++ {
		keys, err := r.keys(choices[used])
		if err != nil || len(prefixes)*len(keys) > max(maxSeekKeys, len(prefixes), len(keys)) {
			return prefixes, used, err
		}
		if used == 0 {
			prefixes = keys
			continue
		}
		longer := make([][]byte, 0, len(prefixes)*len(keys))
		for _, prefix := range prefixes {
			for _, key := range keys {
				longer = append(longer, slices.Concat(prefix, key))
			}
		}
		prefixes = longer
	}
	return prefixes, used, nil
}

// keys returns the distinct keys of the values that are not NULL, in order.
func (r *reading) keys(choice plan.Choice) (keys [][]byte, err error) {
	values, err := evaluate(append(slices.Clip(choice.Values), choice.Arrays...), r.env)
	for i, v := range values {
		if i >= len(choice.Values) && !v.IsNull(0) {
			elements := vec.New(v.Type.Elem())
			elements.AppendElements(v.Bytes(0))
			v = elements
		}
		for row := range v.Len() {
			if !v.IsNull(row) {
				keys = append(keys, v.AppendKey(nil, row))
			}
		}
	}
	slices.SortFunc(keys, bytes.Compare)
	return slices.CompactFunc(keys, bytes.Equal), err
}
