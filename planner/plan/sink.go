package plan

import (
	"slices"
	"strings"

	"freshet/sql"
	"freshet/sql/catalog"
)

// KeyCountColumn ends the columns of a sink whose primary_key is not known to be
// unique. It holds how many live rows have the row's key, and is not written.
const KeyCountColumn = "rows with its primary_key"

// SinkKey returns the columns that a primary_key option names.
func SinkKey(sink *catalog.Relation, names string) (key []int, err error) {
	all := sink.ColumnNames()
	for name := range strings.SplitSeq(names, ",") {
		name = strings.TrimSpace(name)
		if unquoted := strings.Trim(name, `"`); unquoted != name {
			name = unquoted
		} else if !slices.Contains(all, name) {
			name = strings.ToLower(name)
		}
		column := slices.Index(all, name)
		if column < 0 || slices.Contains(key, column) {
			return nil, sql.Errorf(sql.InvalidParameterValue, sql.NoPos, `invalid column %q in option "primary_key"`, name).
				WithHint("List some of %s, each once, separated by commas.", strings.Join(all, ", "))
		}
		key = append(key, column)
	}
	return key, nil
}
