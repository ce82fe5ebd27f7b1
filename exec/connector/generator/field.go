package generator

import (
	"encoding/binary"
	"math"
	"math/bits"
	"strconv"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"freshet/sql/catalog"
	"freshet/sql/form"
	"freshet/sql/option"
	"freshet/sql/types"
	"freshet/sql/vec"
)

// events are the rows to make: their numbers, and when each is due.
type events struct{ numbers, times []int64 }

// field appends one column's value for each event. It is safe for concurrent use.
type field func(v *vec.Vector, e events)

const (
	defaultMax    = 1000
	defaultLength = 10
	maxLength     = 1024
	microsPerDay  = 24 * 60 * 60 * 1e6
)

// settings are what all fields share.
type settings struct {
	options  *option.Reader
	zone     *time.Location
	seed     uint64
	disorder int64 // in microseconds
}

// builder reads the options fields.NAME.* of one column:
//
//	kind       random (evenly), skewed (towards the first values) or sequence
//	values     a list with commas, for any type
//	min, max   the range of a number or time; text then spells a number
//	length     of text that is made of letters
//	null_rate  the share of NULLs
//
// Without values, min or max, a date or time follows the clock.
type builder struct {
	settings
	prefix string
	typ    types.Type
}

func (s settings) newField(c catalog.Column) field {
	name := strings.ToLower(c.Name)
	s.seed = xxh3.HashStringSeed(name, s.seed)
	b := builder{s, "fields." + name + ".", c.Type}
	fill := b.values()
	rate, err := strconv.ParseFloat(b.options.String(b.prefix+"null_rate", "0"), 64)
	if err != nil || !(rate >= 0 && rate <= 1) {
		b.options.Invalid(b.prefix+"null_rate", "a number from 0 to 1")
	}
	if rate == 0 {
		return fill
	}
	return func(v *vec.Vector, e events) {
		fill(v, e)
		for i, n := range e.numbers {
			if float64(random(^s.seed, n)>>11) < rate*(1<<53) {
				v.Nulls.Set(i)
			}
		}
	}
}

func (b builder) given(name string) bool {
	_, given := b.options.Lookup(b.prefix + name)
	return given
}

func (b builder) values() field {
	switch id, kind := b.typ.ID, b.typ.Kind(); {
	case b.given("values"):
		return b.listed()
	case b.typ.Array:
		return b.arrays()
	case id == types.Date, id == types.Time, id == types.Timestamp, id == types.TimestampTZ:
		if !b.given("min") && !b.given("max") {
			return b.clock()
		}
		return b.integers()
	case kind == types.KindInt:
		return b.integers()
	case kind == types.KindFloat, kind == types.KindDecimal:
		return b.fractions()
	case id == types.UUID:
		return b.uuids()
	case kind == types.KindSpan, id == types.JSON, id == types.JSONB, b.given("min"), b.given("max"), b.given("kind"):
		return b.numerals()
	}
	return b.letters()
}

// random is the finaliser of SplitMix64, over the nth step from seed.
func random(seed uint64, n int64) uint64 {
	x := seed + uint64(n)*0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// picker chooses for each row one of the numbers from 0 to last.
type picker struct {
	sequence, skewed bool
	seed, last       uint64
}

func (b builder) picker(last uint64) picker {
	kind := b.options.Choice(b.prefix+"kind", "random", "random", "skewed", "sequence")
	return picker{kind == "sequence", kind == "skewed", b.seed, min(last, math.MaxUint64-1)}
}

func (p picker) pick(n int64) int64 {
	if p.sequence {
		return int64(uint64(n) % (p.last + 1))
	}
	fraction := random(p.seed, n)
	if p.skewed { // cubed, which gives half of the rows to the first eighth
		square, _ := bits.Mul64(fraction, fraction)
		fraction, _ = bits.Mul64(square, fraction)
	}
	picked, _ := bits.Mul64(fraction, p.last+1)
	return int64(picked)
}

// parse appends the value of an option, or reports it and appends a NULL.
func (b builder) parse(v *vec.Vector, name, text string) {
	if form.ParseText(v, []byte(text), b.zone) != nil {
		b.options.Invalid(b.prefix+name, "values of type "+v.Type.String())
		v.AppendNull()
	}
}

func (b builder) listed() field {
	list := vec.New(b.typ)
	for text := range strings.SplitSeq(b.options.String(b.prefix+"values", ""), ",") {
		b.parse(list, "values", strings.TrimSpace(text))
	}
	p := b.picker(uint64(list.Len() - 1))
	return func(v *vec.Vector, e events) {
		for _, n := range e.numbers {
			v.AppendFrom(list, int(p.pick(n)))
		}
	}
}

func (b builder) clock() field {
	return func(v *vec.Vector, e events) {
		for i, n := range e.numbers {
			lag, _ := bits.Mul64(random(b.seed, n), uint64(b.disorder)+1)
			micros := e.times[i] - int64(lag)
			if b.typ.ID != types.TimestampTZ && b.zone != time.UTC {
				_, offset := time.UnixMicro(micros).In(b.zone).Zone()
				micros += int64(offset) * 1e6
			}
			if b.typ.Sized {
				micros = b.typ.FitMicros(micros)
			}
			switch ofDay := (micros%microsPerDay + microsPerDay) % microsPerDay; b.typ.ID {
			case types.Date:
				micros = (micros - ofDay) / microsPerDay
			case types.Time:
				micros = ofDay
			}
			v.Ints = append(v.Ints, micros)
		}
	}
}

// bounds reads min and max as values of type t, which is of KindInt. An integer
// runs from 0 to defaultMax, and a sequence for as long as its type allows.
func (b builder) bounds(t types.Type) (low int64, p picker) {
	lowText, highText := "", ""
	switch t.ID {
	case types.Bool:
		lowText, highText = "false", "true"
	case types.Int2, types.Int4, types.Int8:
		lowText, highText = "0", strconv.Itoa(defaultMax)
		if b.picker(0).sequence {
			highText = strconv.FormatInt(math.MaxInt64>>(64-8*t.WireSize()), 10)
		}
	}
	ends := vec.New(t)
	b.parse(ends, "min", b.options.String(b.prefix+"min", lowText))
	b.parse(ends, "max", b.options.String(b.prefix+"max", highText))
	return ends.Ints[0], b.between(ends.Ints[0], ends.Ints[1])
}

func (b builder) between(low, high int64) picker {
	if high < low {
		b.options.Invalid(b.prefix+"min", "a value no greater than "+b.prefix+"max, which for numbers is "+strconv.Itoa(defaultMax)+" by default")
	}
	return b.picker(uint64(high - low))
}

func (b builder) integers() field {
	low, p := b.bounds(b.typ)
	return func(v *vec.Vector, e events) {
		for _, n := range e.numbers {
			value := low + p.pick(n)
			if b.typ.Sized {
				value = b.typ.FitMicros(value)
			}
			v.Ints = append(v.Ints, value)
		}
	}
}

// fractions makes multiples of 10^-scale: the declared scale, or else 2.
func (b builder) fractions() field {
	const maxDigits = 18
	scale, digits := int32(2), int32(maxDigits)
	if b.typ.Sized {
		scale, digits = int32(b.typ.Scale), min(b.typ.Precision, maxDigits)
	}
	steps := math.Pow10(int(scale))
	largest := int64(math.Pow10(int(digits))) - 1
	bound := func(name string, fallback float64) int64 {
		if !b.given(name) {
			return min(int64(min(fallback*steps, 1e18)), largest)
		}
		value, err := strconv.ParseFloat(b.options.String(b.prefix+name, ""), 64)
		if value = math.Round(value * steps); err != nil || !(math.Abs(value) < math.Pow10(int(digits))) {
			b.options.Invalid(b.prefix+name, "a number that fits type "+b.typ.String()+", of at most 18 digits")
		}
		return int64(value)
	}
	low := bound("min", 0)
	p := b.between(low, bound("max", defaultMax))
	whole := int64(math.Pow10(int(max(-scale, 0))))
	return func(v *vec.Vector, e events) {
		for _, n := range e.numbers {
			switch value := low + p.pick(n); b.typ.ID {
			case types.Float4:
				v.Floats = append(v.Floats, float64(float32(float64(value)/steps)))
			case types.Float8:
				v.Floats = append(v.Floats, float64(value)/steps)
			default:
				v.Decimals = append(v.Decimals, types.DecimalOf(value*whole, max(scale, 0)))
			}
		}
	}
}

// numerals makes whole numbers as text or JSON, or as seconds of an interval.
func (b builder) numerals() field {
	number := types.Of(types.Int8)
	if b.typ.ID == types.Interval {
		number = types.Of(types.Int4)
	}
	low, p := b.bounds(number)
	if b.typ.Sized && b.typ.ID != types.Interval {
		b.parse(vec.New(b.typ), "min", strconv.FormatInt(low, 10))
		b.parse(vec.New(b.typ), "max", strconv.FormatInt(low+int64(p.last), 10))
	}
	return func(v *vec.Vector, e events) {
		for _, n := range e.numbers {
			if value := low + p.pick(n); b.typ.ID == types.Interval {
				v.Spans = append(v.Spans, types.Span{Micros: value * 1e6})
			} else {
				v.Data = strconv.AppendInt(v.Data, value, 10)
				v.EndValue()
			}
		}
	}
}

func (b builder) letters() field {
	limit := int64(maxLength)
	if b.typ.Sized {
		limit = min(limit, int64(b.typ.Precision))
	}
	length := b.options.Int(b.prefix+"length", min(defaultLength, limit), 0, limit)
	return func(v *vec.Vector, e events) {
		for _, n := range e.numbers {
			seed := random(b.seed, n)
			for i := range length {
				v.Data = append(v.Data, 'a'+byte(random(seed, i)%26))
			}
			v.EndValue()
		}
	}
}

// uuids makes them of version 4.
func (b builder) uuids() field {
	return func(v *vec.Vector, e events) {
		for _, n := range e.numbers {
			v.Data = binary.BigEndian.AppendUint64(v.Data, random(b.seed, 2*n)&^0xf000|0x4000)
			v.Data = binary.BigEndian.AppendUint64(v.Data, random(b.seed, 2*n+1)>>2|1<<63)
			v.EndValue()
		}
	}
}

// arrays makes them of three elements, to which the other options apply.
func (b builder) arrays() field {
	b.typ = b.typ.Elem()
	fill := b.values()
	return func(v *vec.Vector, e events) {
		elements := vec.New(b.typ)
		for i, n := range e.numbers {
			elements.Reset()
			fill(elements, events{[]int64{3 * n, 3*n + 1, 3*n + 2}, []int64{e.times[i], e.times[i], e.times[i]}})
			for j := range elements.Len() {
				v.Data = elements.AppendValue(v.Data, j)
			}
			v.EndValue()
		}
	}
}
