package bind

import (
	"slices"
	"strings"

	"freshet/sql/fn"
	"freshet/sql/types"
)

// aggregate is an aggregate function with all of its overloads.
type aggregate struct {
	operator    string // its name in plans
	overloads   []*fn.Function
	withinGroup bool
}

var aggregates = aggregateTable()

// aggregateAliases gives the function that another name stands for.
var aggregateAliases = map[string]string{"every": "bool_and", "variance": "var_samp", "stddev": "stddev_samp"}

func aggregateTable() map[string]aggregate {
	type sig = []types.Type // the arguments, then the result
	var (
		int2, int4, int8 = types.Of(types.Int2), types.Of(types.Int4), types.Of(types.Int8)
		float4, float8   = types.Of(types.Float4), types.Of(types.Float8)
		numeric, span    = types.Of(types.Numeric), types.Of(types.Interval)
		text, bytea      = types.Of(types.Text), types.Of(types.Bytea)
		fractions        = types.ArrayOf(float8)

		spread  = []sig{{int2, numeric}, {int4, numeric}, {int8, numeric}, {numeric, numeric}, {float4, float8}, {float8, float8}}
		bitwise = []sig{{int2, int2}, {int4, int4}, {int8, int8}}
		pair    = sig{float8, float8, float8}
		same    = sig{fn.Any, fn.Any}
	)
	table := map[string]aggregate{}
	define := func(name, doc string, signatures ...sig) {
		a := aggregate{operator: name, withinGroup: name == "mode" || strings.HasPrefix(name, "percentile_")}
		if operator, ok := aggregateAliases[name]; ok {
			a.operator = operator
		}
		for _, s := range signatures {
			a.overloads = append(a.overloads, &fn.Function{Name: name, Args: s[:len(s)-1], Result: s[len(s)-1], Doc: doc})
		}
		table[name] = a
	}

	define("count", "Counts the values that are not NULL, or as count(*) all rows.", sig{int8}, sig{fn.Anything, int8})
	define("sum", "Adds up the values, exactly until the result is rounded.",
		sig{int2, int8}, sig{int4, int8}, sig{int8, numeric}, sig{numeric, numeric}, sig{float4, float4}, sig{float8, float8}, sig{span, span})
	define("avg", "Returns the mean of the values.", append(slices.Clone(spread), sig{span, span})...)
	define("min", "Returns the least value, of any type that sorts.", same)
	define("max", "Returns the greatest value, of any type that sorts.", same)
	define("bool_and", "Tells whether all values are true.", sig{boolean, boolean})
	define("every", "Is another name for bool_and.", sig{boolean, boolean})
	define("bool_or", "Tells whether any value is true.", sig{boolean, boolean})
	define("bit_and", "Returns the bits that are set in all values.", bitwise...)
	define("bit_or", "Returns the bits that are set in any value.", bitwise...)
	define("bit_xor", "Returns the bits that are set in an odd number of values.", bitwise...)

	define("var_pop", "Returns the population variance.", spread...)
	define("var_samp", "Returns the sample variance.", spread...)
	define("variance", "Is another name for var_samp.", spread...)
	define("stddev_pop", "Returns the population standard deviation.", spread...)
	define("stddev_samp", "Returns the sample standard deviation.", spread...)
	define("stddev", "Is another name for stddev_samp.", spread...)
	define("covar_pop", "Returns the population covariance of the pairs (y, x).", pair)
	define("covar_samp", "Returns the sample covariance of the pairs (y, x).", pair)
	define("corr", "Returns the correlation coefficient of the pairs (y, x).", pair)
	define("regr_count", "Counts the pairs (y, x) in which neither is NULL.", sig{float8, float8, int8})
	define("regr_avgx", "Returns the mean of x over the pairs (y, x).", pair)
	define("regr_avgy", "Returns the mean of y over the pairs (y, x).", pair)
	define("regr_sxx", "Sums the squared deviations of x over the pairs (y, x).", pair)
	define("regr_syy", "Sums the squared deviations of y over the pairs (y, x).", pair)
	define("regr_sxy", "Sums the products of the deviations of the pairs (y, x).", pair)
	define("regr_slope", "Returns the slope of the least-squares line through the pairs (y, x).", pair)
	define("regr_intercept", "Returns the y-intercept of the least-squares line through the pairs (y, x).", pair)
	define("regr_r2", "Returns the square of the correlation coefficient of the pairs (y, x).", pair)

	const byValue = " Where ORDER BY leaves a tie or is missing, the values decide the order."
	define("string_agg", "Joins the values that are not NULL, with a delimiter before all but the first."+byValue, sig{text, text, text}, sig{bytea, bytea, bytea})
	define("array_agg", "Collects the values, NULLs too, into an array."+byValue, sig{fn.Anything, fn.AnyArray})
	for _, t := range (sig{types.Of(types.JSON), types.Of(types.JSONB)}) {
		define(t.InternalName()+"_agg", "Collects the values, NULLs too, into a JSON array."+byValue, sig{fn.Anything, t})
		define(t.InternalName()+"_object_agg", "Collects keys and values into a JSON object."+byValue, sig{fn.Anything, fn.Anything, t})
	}
	define("first_value", "Returns the value, NULL or not, of the first row."+byValue, same)
	define("last_value", "Returns the value, NULL or not, of the last row."+byValue, same)

	define("mode", "Returns the most frequent value, and of several the first.", same)
	define("percentile_disc", "Returns the first value whose position reaches a fraction of the rows, or one for each of an array of fractions.",
		sig{float8, fn.Any, fn.Any}, sig{fractions, fn.Any, fn.AnyArray})
	define("percentile_cont", "Interpolates the value at a fraction of the rows, or at each of an array of fractions.",
		pair, sig{float8, span, span}, sig{fractions, float8, fractions}, sig{fractions, span, types.ArrayOf(span)})

	define("approx_count_distinct", "Estimates the number of distinct values with a standard error under 1%, and counts them exactly over updating input.",
		sig{fn.Anything, int8})
	define("approx_percentile", "Returns percentile_disc of the values, for a fraction, to within 1% of its result.", pair)
	return table
}
