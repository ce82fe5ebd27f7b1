package avro

import (
	"errors"
	"slices"

	"freshet/exec/format"
	"freshet/sql/vec"
)

var (
	errNotRecord = errors.New("the Avro schema is not a record")
	errNoEvent   = errors.New(`the Avro schema lacks "before", "after" or "op", so it is not Debezium's`)
)

// row reads the records of one schema as rows. It is a format.RowReader.
type row struct {
	steps   []step // for each field
	missing []int  // the places of the columns that no field fills
	diffAt  int    // the field that holds the weight, or -1
	diff    int64
}

type step struct {
	*schema
	value *value // nil if the field is skipped
	place int
}

func newRow(target *format.Schema, columns []int, s *schema, keyOnly bool) (*row, error) {
	var names, aliases []string
	var owners []int
	r := &row{diffAt: -1, diff: 1}
	for i, f := range s.fields {
		names, aliases = append(names, f.name), append(aliases, f.aliases...)
		owners = append(owners, slices.Repeat([]int{i}, len(f.aliases))...)
		r.steps = append(r.steps, step{schema: f.schema})
	}
	fields, err := target.Bind(names, columns, keyOnly)
	aliased, aliasErr := target.Bind(aliases, columns, keyOnly)
	if err != nil && (aliasErr != nil || fields == nil) {
		return nil, err
	}
	for place, i := range fields {
		if i < 0 && aliasErr == nil && aliased[place] >= 0 && !slices.Contains(fields, owners[aliased[place]]) {
			i = owners[aliased[place]]
			fields[place] = i
		}
		if i < 0 {
			r.missing = append(r.missing, place)
		} else {
			r.steps[i].value, r.steps[i].place = newValue(target, columns[place], s.fields[i].schema, false), place
		}
	}
	return r, nil
}

func (r *row) ReadRow(data []byte, cols []*vec.Vector) error {
	in := newInput(data)
	return r.read(&in, cols)
}

func (r *row) read(in *input, cols []*vec.Vector) error {
	for i := range r.steps {
		switch s := &r.steps[i]; {
		case s.value != nil:
			if err := s.value.read(in, cols[s.place]); err != nil && !in.failed {
				return s.value.setter.Blame(err)
			}
		case i == r.diffAt:
			if r.diff = 0; in.branch(s.schema).kind == longKind {
				r.diff = in.long()
			}
		default:
			in.skip(s.schema, 0)
		}
	}
	if in.failed {
		return errCorrupt
	}
	for _, place := range r.missing {
		cols[place].AppendNull()
	}
	return nil
}

// records reads the values of one schema in the relation's envelope.
type records struct {
	schema        *schema
	whole         bool // a value must use all of its input
	row           *row
	before, after *row // for Debezium's events
}

func newRecords(target *format.Schema, columns []int, s *schema, whole bool) (r *records, err error) {
	r, record := &records{schema: s, whole: whole}, s.record()
	if record == nil {
		return nil, errNotRecord
	}
	named := func(matches func(string) bool) int {
		return slices.IndexFunc(record.fields, func(f field) bool { return matches(f.name) })
	}
	if target.Envelope != format.Debezium {
		if r.row, err = newRow(target, columns, record, false); err != nil || !target.Flat {
			return r, err
		}
		if r.row.diffAt = named(format.IsDiffField); r.row.diffAt < 0 && target.Envelope == format.Changelog {
			return nil, format.ErrNoDiff
		}
		return r, nil
	}
	side := func(name string) (*row, error) {
		i := named(func(n string) bool { return n == name })
		if i < 0 || record.fields[i].record() == nil {
			return nil, errNoEvent
		}
		return newRow(target, columns, record.fields[i].record(), name == "before")
	}
	if r.before, err = side("before"); err == nil {
		r.after, err = side("after")
	}
	return r, err
}

// read hands the next value to b.
func (r *records) read(in *input, b *format.Builder) error {
	record := in.branch(r.schema)
	switch {
	case in.failed:
		return errCorrupt
	case record.kind == nullKind:
		return b.Tombstone()
	case r.row != nil:
		if err := r.row.read(in, b.Cols()); err != nil {
			return err
		} else if r.whole && len(in.data) > 0 {
			return errCorrupt
		}
		return b.Accept(r.row.diff)
	}
	before, after := format.Image{Reader: r.before}, format.Image{Reader: r.after}
	var op []byte
	for _, f := range record.fields {
		s := in.branch(f.schema)
		if f.name == "op" && s.kind == bytesKind {
			op = in.bytes()
			continue
		}
		rest := in.data
		if in.skip(s, 0); s.kind == recordKind && f.name == "before" {
			before.Row = rest
		} else if s.kind == recordKind && f.name == "after" {
			after.Row = rest
		}
	}
	if in.failed || r.whole && len(in.data) > 0 {
		return errCorrupt
	}
	return b.Event(op, before, after)
}
