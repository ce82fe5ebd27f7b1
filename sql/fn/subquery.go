package fn

import "freshet/sql"

// The checks that plans make on the results of subqueries. Each returns its first argument.
var (
	// OnlyRow takes a value of a scalar subquery and the number of its rows.
	OnlyRow = registerID(def("only_row", sig{Any, tInt8, Any}, onlyRow).seesNulls())

	// CheckedLimit and CheckedOffset refuse a negative row count.
	CheckedLimit  = registerID(rowCount("checked_limit", errorf(sql.InvalidRowCountInLimit, "LIMIT must not be negative")))
	CheckedOffset = registerID(rowCount("checked_offset", errorf(sql.InvalidRowCountInOffset, "OFFSET must not be negative")))
)

var errManyRows = errorf(sql.CardinalityViolation, "more than one row returned by a subquery used as an expression")

func onlyRow(c *Call) {
	identity(c)
	for i, rows := range c.Args[1].Ints[:c.Rows] {
		if rows > 1 && !c.Args[1].IsNull(i) {
			c.Fail(i, errManyRows)
		}
	}
}

func rowCount(name string, negative error) Function {
	return def(name, sig{tInt8, tInt8}, try1(func(n int64) (int64, error) {
		if n < 0 {
			return 0, negative
		}
		return n, nil
	}))
}
