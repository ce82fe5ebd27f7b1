package fn

import (
	"bytes"
	"math"
	"strconv"

	"freshet/sql/form"
	"freshet/sql/types"
)

var (
	integerTypes = sig{tInt2, tInt4, tInt8}
	floatTypes   = sig{tFloat4, tFloat8}
	stringTypes  = sig{tText, tVarchar, tChar}
	baseTypes    = sig{
		tBool, tInt2, tInt4, tInt8, tFloat4, tFloat8, tNumeric, tText, tVarchar, tChar, tBytea,
		tDate, tTime, tTimestamp, tTimestampTZ, tInterval, tUUID, tJSON, tJSONB,
	}
)

func init() {
	for _, t := range integerTypes {
		registerIntegerCasts(t)
	}
	registerCast(Implicit,
		relabel(tFloat4, tFloat8),
		cast(tNumeric, tFloat8, try1(decimalToFloat8)),
		cast(tNumeric, tFloat4, try1(decimalToFloat4)),
		relabel(tText, tVarchar), relabel(tVarchar, tText), relabel(tChar, tText), relabel(tChar, tVarchar),
		cast(tText, tChar, build1(appendUnpadded)).total(),
		cast(tVarchar, tChar, build1(appendUnpadded)).total(),
	)
	registerCast(Assignment, cast(tFloat8, tFloat4, try1(narrowFloat)))
	for _, t := range floatTypes {
		registerCast(Assignment, cast(t, tNumeric, try1(func(f float64) (types.Decimal, error) { return types.DecimalOfFloat(f, t.ID) })))
	}
	registerCast(Explicit,
		relabel(tBool, tInt4),
		cast(tInt4, tBool, map1(func(n int64) int64 { return truth(n != 0) })).total(),
	)
	for _, s := range stringTypes {
		registerCast(Assignment, cast(tBool, s, build1(appendBoolWord)).total())
		for _, t := range baseTypes {
			registerTextCasts(t, s)
		}
	}
	registerFits()
}

func registerIntegerCasts(t types.Type) {
	for _, to := range integerTypes {
		if t.ID < to.ID {
			registerCast(Implicit, relabel(t, to))
		} else if t.ID > to.ID {
			registerCast(Assignment, cast(t, to, try1(func(n int64) (int64, error) { return types.FitInt(n, to.ID) })))
		}
	}
	registerCast(Implicit,
		cast(t, tFloat4, map1(func(n int64) float64 { return float64(float32(n)) })).total(),
		cast(t, tFloat8, intsToFloats).total(),
		cast(t, tNumeric, intsToDecimals).total(),
	)
	fromFloat := try1(func(f float64) (int64, error) { return floatToInt(f, t.ID) })
	registerCast(Assignment,
		cast(tFloat4, t, fromFloat),
		cast(tFloat8, t, fromFloat),
		cast(tNumeric, t, try1(func(d types.Decimal) (int64, error) { return d.Int(t.ID) })),
	)
}

// registerTextCasts adds the casts through the text form between a string type
// s and both t and arrays of t.
func registerTextCasts(t, s types.Type) {
	add := func(context CastContext, f Function) {
		if t == tTimestampTZ {
			f = f.zoned()
		}
		addCast(f, context, true)
	}
	add(Assignment, cast(types.ArrayOf(t), s, printValues))
	add(Explicit, cast(s, types.ArrayOf(t), parseValues))
	if CategoryOf(t) == Strings {
		return
	}
	printer, parser := cast(t, s, printValues), cast(s, t, parseValues)
	printer.Total = t.Kind() != types.KindBytes
	add(Assignment, printer)
	add(Assignment, overElements(printer))
	add(Explicit, parser)
	add(Explicit, overElements(parser))
}

func printValues(c *Call) {
	buildRows(c, func(dst []byte, i int) ([]byte, error) { return form.AppendText(dst, c.Args[0], i, c.Env.Zone), nil })
}

func parseValues(c *Call) {
	c.Out.Reset()
	for i := range c.Rows {
		if c.Args[0].IsNull(i) {
			c.Out.AppendNull()
		} else if err := form.ParseText(c.Out, c.Args[0].Bytes(i), c.Env.Zone); err != nil {
			c.Out.AppendNull()
			c.Fail(i, err)
		}
	}
}

func intsToFloats(c *Call) {
	out := c.Out.Floats
	for i, n := range c.Args[0].Ints[:len(out)] {
		out[i] = float64(n)
	}
}

func intsToDecimals(c *Call) {
	out := c.Out.Decimals
	for i, n := range c.Args[0].Ints[:len(out)] {
		out[i] = types.DecimalOf(n, 0)
	}
}

func floatToInt(f float64, id types.ID) (int64, error) {
	if f = math.RoundToEven(f); f >= -(1<<63) && f < 1<<63 {
		return types.FitInt(int64(f), id)
	}
	return 0, types.OutOfRange(id)
}

func narrowFloat(f float64) (float64, error) {
	return checkFloat(float64(float32(f)), math.IsInf(f, 0), f == 0)
}

func decimalToFloat8(d types.Decimal) (float64, error) {
	return checkFloat(d.Float64(), true, d.Sign() == 0)
}

// decimalToFloat4 goes through text, since rounding twice could be off by one.
func decimalToFloat4(d types.Decimal) (float64, error) {
	var buf [64]byte
	return types.ParseFloat(d.AppendText(buf[:0]), types.Float4)
}

func appendUnpadded(dst, s []byte) ([]byte, error) {
	return append(dst, bytes.TrimRight(s, " ")...), nil
}

func appendBoolWord(dst []byte, b int64) ([]byte, error) { return strconv.AppendBool(dst, b != 0), nil }

// truncateName names the fit of an explicit cast to a string type, which cuts
// off what an assignment would refuse.
const truncateName = "truncate"

// FindFit returns the function that gives a value of t's base type the modifier
// of t, or takes its modifier away.
func FindFit(t types.Type, context CastContext) *Function {
	f := Function{Name: CastName, Args: sig{t.Unsized()}, Result: t.Unsized()}
	if !t.Sized {
		f = relabel(Any, Any)
	} else if context == Explicit && CategoryOf(t.Elem()) == Strings {
		f.Name = truncateName
	}
	return byID[f.ID()]
}

func registerFits() {
	registerID(relabel(Any, Any))
	fits := []Function{cast(tNumeric, tNumeric, fitDecimals), cast(tInterval, tInterval, fitSpans).total()}
	for _, t := range (sig{tTime, tTimestamp, tTimestampTZ}) {
		fits = append(fits, cast(t, t, fitTimes).total())
	}
	for _, t := range (sig{tVarchar, tChar}) {
		fits = append(fits, cast(t, t, fitStrings(false)), def(truncateName, sig{t, t}, fitStrings(true)).total())
	}
	for _, f := range fits {
		registerID(f)
		registerID(overElements(f))
	}
}

func fitDecimals(c *Call) {
	try1(func(d types.Decimal) (types.Decimal, error) { return d.Fit(c.Out.Type) })(c)
}

func fitTimes(c *Call) {
	map1(c.Out.Type.FitMicros)(c)
}

func fitSpans(c *Call) {
	map1(func(s types.Span) types.Span {
		s.Micros = types.RoundMicros(s.Micros, c.Out.Type.Precision)
		return s
	})(c)
}

func fitStrings(truncate bool) Kernel {
	return func(c *Call) {
		buildRows(c, func(dst []byte, i int) ([]byte, error) {
			s := c.Args[0].Bytes(i)
			if truncate {
				s = s[:types.CharOffset(s, int64(c.Out.Type.Precision))]
			}
			s, err := types.FitText(s, c.Out.Type)
			return append(dst, s...), err
		})
	}
}
