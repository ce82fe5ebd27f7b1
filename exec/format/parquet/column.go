package parquet

import (
	"encoding/binary"
	"errors"
	"strings"

	"github.com/apache/arrow/go/v17/arrow/float16"
	pq "github.com/apache/arrow/go/v17/parquet"
	"github.com/apache/arrow/go/v17/parquet/file"
	"github.com/apache/arrow/go/v17/parquet/schema"

	"freshet/exec/format"
	"freshet/sql"
	"freshet/sql/form"
	"freshet/sql/types"
	"freshet/sql/vec"
)

// leaf is a field that has one column in the file: a value, or a list of values.
type leaf struct {
	*schema.Column // nil for a field that has more, such as a struct or a map
	index          int
	listLevel      int16 // the definition level from which a list has an element, or 0
}

// listFields returns the fields of a file. Those within structs are named by
// their path, as in address.city.
func listFields(s *schema.Schema) (names []string, leaves []leaf) {
	var visit func(n schema.Node, path []string)
	visit = func(n schema.Node, path []string) {
		path = append(path, n.Name())
		names, leaves = append(names, strings.Join(path, ".")), append(leaves, leafOf(s, n))
		if group, ok := n.(*schema.GroupNode); ok && n.LogicalType().IsNone() && n.RepetitionType() != pq.Repetitions.Repeated {
			for i := range group.NumFields() {
				visit(group.Field(i), path)
			}
		}
	}
	for i := range s.Root().NumFields() {
		visit(s.Root().Field(i), nil)
	}
	return names, leaves
}

func leafOf(s *schema.Schema, n schema.Node) leaf {
	if _, isList := n.LogicalType().(schema.ListLogicalType); isList {
		for range 2 { // old writers leave out the middle level
			if group, ok := n.(*schema.GroupNode); ok && group.NumFields() == 1 {
				n = group.Field(0)
			}
		}
	}
	if n.Type() != schema.Primitive {
		return leaf{}
	}
	l := leaf{index: s.ColumnIndexByNode(n)}
	switch l.Column = s.Column(l.index); {
	case l.MaxRepetitionLevel() > 1:
		return leaf{}
	case l.MaxRepetitionLevel() == 1:
		if l.listLevel = l.MaxDefinitionLevel(); n.RepetitionType() == pq.Repetitions.Optional {
			l.listLevel--
		}
	}
	return l
}

var exponents = map[schema.TimeUnitType]int{schema.TimeUnitMillis: format.Millis, schema.TimeUnitNanos: format.Nanos}

var physicalTypes = map[pq.Type]types.ID{
	pq.Types.Boolean: types.Bool, pq.Types.Int32: types.Int8, pq.Types.Int64: types.Int8, pq.Types.Int96: types.TimestampTZ,
	pq.Types.Float: types.Float4, pq.Types.Double: types.Float8, pq.Types.ByteArray: types.Bytea, pq.Types.FixedLenByteArray: types.Bytea,
}

func (l leaf) logical() format.Logical {
	switch t := l.LogicalType().(type) {
	case schema.StringLogicalType, schema.EnumLogicalType, schema.JSONLogicalType:
		return format.Logical{Type: types.Text}
	case schema.UUIDLogicalType:
		return format.Logical{Type: types.UUID}
	case schema.DateLogicalType:
		return format.Logical{Type: types.Date}
	case schema.IntervalLogicalType:
		return format.Logical{Type: types.Interval}
	case schema.Float16LogicalType:
		return format.Logical{Type: types.Float4}
	case *schema.DecimalLogicalType:
		return format.Logical{Type: types.Numeric, Scale: t.Scale()}
	case *schema.IntLogicalType:
		return format.Logical{Type: types.Int8, Unsigned: !t.IsSigned()}
	case *schema.TimeLogicalType:
		return format.Logical{Type: types.Time, Exponent: exponents[t.TimeUnit()]}
	case *schema.TimestampLogicalType:
		if t.IsAdjustedToUTC() {
			return format.Logical{Type: types.TimestampTZ, Exponent: exponents[t.TimeUnit()]}
		}
		return format.Logical{Type: types.Timestamp, Exponent: exponents[t.TimeUnit()]}
	}
	return format.Logical{Type: physicalTypes[l.PhysicalType()]}
}

// column reads one field into one column.
type column interface {
	open(group *file.RowGroupReader, fileBytes int64) error

	// read appends rows to an empty vector. A value that does not fit is NULL there,
	// and is added to faults.
	read(rows int, v *vec.Vector, faults map[int]error) error
}

func newColumn(target *format.Schema, number int, l leaf) (column, error) {
	if name, t := target.Name(number), target.Type(number); l.Column == nil {
		return nil, sql.Errorf(sql.FeatureNotSupported, sql.NoPos, "column %q is a struct, a map or a list of such in the file, which is not supported", name).
			WithHint(`Leave it out. A field of a struct can be declared by its path, as in "%s.field".`, name)
	} else if l.listLevel > 0 && !t.Array {
		return nil, sql.Errorf(sql.DatatypeMismatch, sql.NoPos, "column %q is a list in the file", name).WithHint("Declare it as an array.")
	}
	logical := l.logical()
	s := target.NewSetter(number, logical, l.listLevel > 0)
	switch l.PhysicalType() {
	case pq.Types.Boolean:
		return newChunk(l, s, func(v *vec.Vector, b bool) error {
			if b {
				return s.Int(v, 1)
			}
			return s.Int(v, 0)
		}), nil
	case pq.Types.Int32:
		if logical.Unsigned {
			return newChunk(l, s, func(v *vec.Vector, n int32) error { return s.Int(v, int64(uint32(n))) }), nil
		}
		return newChunk(l, s, func(v *vec.Vector, n int32) error { return s.Int(v, int64(n)) }), nil
	case pq.Types.Int64:
		c := newChunk(l, s, s.Int)
		if s.IsPlainInt() {
			c.bulk = func(v *vec.Vector, values []int64) { v.Ints = append(v.Ints, values...) }
		}
		return c, nil
	case pq.Types.Int96: // nanoseconds of the day, then the Julian day
		return newChunk(l, s, func(v *vec.Vector, t pq.Int96) error {
			days := int64(int32(binary.LittleEndian.Uint32(t[8:]))) - types.UnixJulianDay
			micros, ok := types.TimestampOf(days, (int64(binary.LittleEndian.Uint64(t[:]))+500)/1000)
			if !ok {
				return types.ErrTimestampRange
			}
			return s.Int(v, micros)
		}), nil
	case pq.Types.Float:
		return newChunk(l, s, func(v *vec.Vector, f float32) error { return s.Float(v, float64(f)) }), nil
	case pq.Types.Double:
		return newChunk(l, s, s.Float), nil
	case pq.Types.ByteArray:
		return newChunk(l, s, func(v *vec.Vector, b pq.ByteArray) error { return s.Bytes(v, b) }), nil
	}
	return newChunk(l, s, func(v *vec.Vector, b pq.FixedLenByteArray) error {
		if logical.Type == types.Float4 {
			return s.Float(v, float64(float16.FromLEBytes(b).Float32()))
		}
		return s.Bytes(v, b)
	}), nil
}

type batchReader[T any] interface {
	ReadBatch(size int64, values []T, definitions, repetitions []int16) (levels int64, read int, err error)
	Err() error
}

// chunk is a column whose values are of type T in the file.
type chunk[T any] struct {
	leaf
	setter *format.Setter
	set    func(*vec.Vector, T) error
	bulk   func(*vec.Vector, []T) // set if values need no conversion
	reader batchReader[T]

	values                   []T
	definitions, repetitions []int16
	level, levels, value     int // the next level, how many are buffered, and the next value
	element                  vec.Vector
}

func newChunk[T any](l leaf, s *format.Setter, set func(*vec.Vector, T) error) *chunk[T] {
	return &chunk[T]{
		leaf: l, setter: s, set: set,
		values: make([]T, vec.BatchRows), definitions: make([]int16, vec.BatchRows), repetitions: make([]int16, vec.BatchRows),
	}
}

var errShort = errors.New("a column has fewer values than its row group has rows")

func (c *chunk[T]) open(group *file.RowGroupReader, fileBytes int64) error {
	meta, err := group.MetaData().ColumnChunk(c.index)
	if err != nil {
		return err
	} else if meta.TotalCompressedSize() > fileBytes {
		return errors.New("a column is larger than the file")
	}
	reader, err := group.Column(c.index)
	if err == nil {
		c.reader, c.level, c.levels = reader.(batchReader[T]), 0, 0
	}
	return err
}

// fill buffers up to size levels, and returns how many of them have values.
func (c *chunk[T]) fill(size int) (values int, err error) {
	levels, values, err := c.reader.ReadBatch(int64(size), c.values, c.definitions, c.repetitions)
	c.level, c.levels, c.value = 0, int(levels), 0
	present := 0
	for _, definition := range c.definitions[:levels] {
		if definition == c.MaxDefinitionLevel() {
			present++
		}
	}
	if err = errors.Join(err, c.reader.Err()); err == nil && present != values {
		err = errShort
	}
	return values, err
}

func (c *chunk[T]) read(rows int, v *vec.Vector, faults map[int]error) error {
	fault := func(row int, cause error) {
		v.Truncate(row)
		if v.AppendNull(); faults[row] == nil {
			faults[row] = c.setter.Blame(cause)
		}
	}
	if c.listLevel > 0 {
		return c.readLists(rows, v, fault)
	}
	values, err := c.fill(rows)
	switch {
	case err != nil:
		return err
	case c.levels != rows:
		return errShort
	case values == rows && c.bulk != nil:
		c.bulk(v, c.values[:rows])
		return nil
	}
	next, present := 0, c.MaxDefinitionLevel()
	for row, definition := range c.definitions[:rows] {
		if definition != present {
			v.AppendNull()
			continue
		}
		if err := c.set(v, c.values[next]); err != nil {
			fault(row, err)
		}
		next++
	}
	return nil
}

func (c *chunk[T]) readLists(rows int, v *vec.Vector, fault func(row int, cause error)) error {
	c.element.Type = v.Type.Elem()
	for row := range rows {
		var cause error
		data, null, entries := v.Data, false, 0
		for ; ; c.level, entries = c.level+1, entries+1 {
			if c.level == c.levels {
				if _, err := c.fill(vec.BatchRows); err != nil {
					return err
				}
			}
			if c.levels == 0 || entries > 0 && c.repetitions[c.level] == 0 {
				break
			}
			c.element.Reset()
			switch definition := c.definitions[c.level]; {
			case definition == c.MaxDefinitionLevel():
				if c.value++; cause == nil {
					cause = c.set(&c.element, c.values[c.value-1])
				}
			case definition >= c.listLevel:
				c.element.AppendNull()
			default:
				null = definition < c.listLevel-1
			}
			if c.element.Len() > 0 && len(data) <= vec.MaxVectorBytes {
				data = c.element.AppendValue(data, 0)
			}
		}
		switch {
		case entries == 0:
			return errShort
		case null:
			v.AppendNull()
		case cause == nil:
			cause = form.EndValue(v, data)
		}
		if cause != nil {
			fault(row, cause)
		}
	}
	return nil
}
