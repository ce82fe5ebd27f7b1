package fn

import "freshet/sql"

// The checks that plans make on the results of subqueries.
var (
	// HasOnlyRow tells from the number of rows of a scalar subquery whether it has a value.
	HasOnlyRow = registerID(def("has_only_row", sig{tInt8, tBool}, try1(hasOnlyRow)))

	// CheckedLimit and CheckedOffset return a row count unless it is negative.
	CheckedLimit  = registerID(rowCount("checked_limit", errorf(sql.InvalidRowCountInLimit, "LIMIT must not be negative")))
	CheckedOffset = registerID(rowCount("checked_offset", errorf(sql.InvalidRowCountInOffset, "OFFSET must not be negative")))
)

var errManyRows = errorf(sql.CardinalityViolation, "more than one row returned by a subquery used as an expression")

func hasOnlyRow(rows int64) (int64, error) {
	if rows > 1 {
		return 0, errManyRows
	}
	return rows, nil
}

func rowCount(name string, negative error) Function {
	return def(name, sig{tInt8, tInt8}, try1(func(n int64) (int64, error) {
		if n < 0 {
			return 0, negative
		}
		return n, nil
	}))
}
