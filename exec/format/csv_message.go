package format

import (
	"context"
	"errors"
	"slices"

	"freshet/sql/vec"
)

// csvMessages reads messages of one or more records. A key has the fields of the
// primary key, in its order.
type csvMessages struct{ values, keys *csvDecoder }

func (in *csvInput) newMessageReader(columns []int) MessageReader {
	m := csvMessages{in.newDecoder(columns), in.newDecoder(columns)}
	m.keys.bindOrder(columns, slices.DeleteFunc(slices.Clone(in.schema.key), func(column int) bool {
		return !slices.Contains(columns, column)
	}))
	return m
}

func (m csvMessages) ReadValue(_ context.Context, value []byte, b *Builder) error {
	for start := 0; ; {
		_, next, err := m.values.splitter.split(value, start, true)
		if err != nil {
			return err
		}
		if err := m.values.addRecord(b); err != nil {
			b.Refuse(err)
		}
		if start = next; start == len(value) {
			return nil
		}
	}
}

func (m csvMessages) ReadKey(_ context.Context, key []byte, cols []*vec.Vector) error {
	if _, next, err := m.keys.splitter.split(key, 0, true); err != nil || next < len(key) {
		return errors.New("it is not one record of CSV")
	}
	return m.keys.appendFields(cols)
}
