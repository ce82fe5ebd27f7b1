package format

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"freshet/sql"
	"freshet/sql/catalog"
	"freshet/sql/option"
	"freshet/sql/vec"
)

// Output is a way of writing a changelog, with its options checked. It belongs
// to one goroutine.
type Output interface {
	// Extension returns the ending of file names, such as ".jsonl".
	Extension() string

	// AppendHeader appends what starts each file.
	AppendHeader(dst []byte) []byte

	// AppendChanges appends records for the next batch of an epoch's net changes,
	// of which all retractions come first. A row of weight n is n records.
	AppendChanges(dst []byte, epoch uint64, changes *vec.Batch) ([]byte, error)

	// EndEpoch appends what had to wait for the end of the epoch.
	EndEpoch(dst []byte, epoch uint64) ([]byte, error)

	// Reset forgets an epoch that has begun and will not end.
	Reset()
}

// NewOutput checks the format and encoding of a sink against its columns, key
// and append-only property, and reads their options.
func NewOutput(sink *catalog.Relation, options *option.Reader, zone *time.Location) (Output, error) {
	format, encoding := cmp.Or(sink.Connector.Format, "changelog"), cmp.Or(sink.Connector.Encode, "json")
	primaryKey, keyGiven := options.Lookup("primary_key")
	switch {
	case encoding != "json" && encoding != "csv":
		return nil, unsupportedOutput("writing ENCODE %s is not supported", strings.ToUpper(encoding)).
			WithHint("Use ENCODE JSON or ENCODE CSV.")
	case format == "upsert" || format == "debezium":
		if encoding != "json" {
			return nil, unsupportedOutput("FORMAT %s cannot be written as CSV", strings.ToUpper(format)).
				WithHint("Use ENCODE JSON, or FORMAT CHANGELOG.")
		}
		return newKeyedOutput(sink, format == "upsert", primaryKey, keyGiven, zone)
	case format != "changelog" && format != "plain":
		return nil, unsupportedOutput("writing FORMAT %s is not supported", strings.ToUpper(format)).
			WithHint("Use FORMAT CHANGELOG, PLAIN, UPSERT or DEBEZIUM.")
	case keyGiven:
		return nil, sql.Errorf(sql.InvalidParameterValue, sql.NoPos, `option "primary_key" does not apply to FORMAT %s`, strings.ToUpper(format)).
			WithHint("Remove it, or use FORMAT UPSERT.")
	case format == "plain" && !sink.AppendOnly:
		return nil, unsupportedOutput("FORMAT PLAIN needs append-only input, but these rows can be updated or deleted").
			WithHint("Use FORMAT CHANGELOG, UPSERT or DEBEZIUM, or make a windowed query append-only with EMIT ON WINDOW CLOSE.")
	case encoding == "csv":
		return newCSVOutput(sink, format == "plain", options, zone)
	}
	return &jsonOutput{plain: format == "plain", row: newJSONObject(sink, allColumns(sink), zone)}, nil
}

func unsupportedOutput(format string, args ...any) *sql.Error {
	return sql.Errorf(sql.FeatureNotSupported, sql.NoPos, format, args...)
}

var errPlainRetraction = sql.Errorf(sql.InternalError, sql.NoPos, "FORMAT PLAIN cannot write the retraction of a row")

func allColumns(r *catalog.Relation) []int {
	columns := make([]int, len(r.Columns))
	for i := range columns {
		columns[i] = i
	}
	return columns
}

// rowByRow completes an Output that holds nothing back.
type rowByRow struct{}

func (rowByRow) EndEpoch(dst []byte, _ uint64) ([]byte, error) { return dst, nil }
func (rowByRow) Reset()                                        {}

// repeatRecord makes dst end with as many copies of dst[start:] as a row of the
// given weight has.
func repeatRecord(dst []byte, start int, weight int64) []byte {
	if weight == 0 {
		return dst[:start]
	}
	end := len(dst)
	for range max(weight, -weight) - 1 {
		dst = append(dst, dst[start:end]...)
	}
	return dst
}

// sinkKey returns the columns that a primary_key option names. They must include
// the sink's own key: nothing else shows, without state, that they are unique.
func sinkKey(sink *catalog.Relation, names string) ([]int, error) {
	var key []int
	for name := range strings.SplitSeq(names, ",") {
		name = strings.TrimSpace(name)
		if unquoted := strings.Trim(name, `"`); unquoted != name {
			name = unquoted
		} else if !slices.ContainsFunc(sink.Columns, func(c catalog.Column) bool { return c.Name == name }) {
			name = strings.ToLower(name)
		}
		column := slices.IndexFunc(sink.Columns, func(c catalog.Column) bool { return c.Name == name })
		if column < 0 || slices.Contains(key, column) {
			return nil, sql.Errorf(sql.InvalidParameterValue, sql.NoPos, `invalid column %q in option "primary_key"`, name).
				WithHint("List some of %s, each once, separated by commas.", columnList(sink, allColumns(sink)))
		}
		key = append(key, column)
	}
	if !sink.Keyed {
		return nil, unsupportedOutput("a primary_key on rows that have no key of their own is not supported").
			WithHint("Group the query by (%s), or use FORMAT CHANGELOG.", names)
	}
	if slices.ContainsFunc(sink.Key, func(column int) bool { return !slices.Contains(key, column) }) {
		return nil, unsupportedOutput("a primary_key that leaves out part of the key (%s) is not supported", columnList(sink, sink.Key)).
			WithHint("Remove primary_key, or use FORMAT CHANGELOG.")
	}
	return key, nil
}

func columnList(r *catalog.Relation, columns []int) string {
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = r.Columns[column].Name
	}
	return strings.Join(names, ", ")
}
