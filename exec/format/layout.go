package format

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"freshet/sql"
	"freshet/sql/catalog"
	"freshet/sql/option"
)

// Layout is what all encodings know of a sink.
type Layout struct {
	Sink     *catalog.Relation
	Envelope Envelope
	Flat     bool  // without nesting, EpochField and DiffField precede the row
	Key      []int // nil if records have no key
	Zone     *time.Location

	paired     bool // a retraction and an insertion with one key make one record
	insertOnly bool // retractions are dropped, as the user has asked
}

// sinkTypes are RisingWave's older names for formats.
var sinkTypes = map[string]string{"append-only": "plain", "upsert": "upsert", "debezium": "debezium"}

// NewLayout checks a sink's format against its key and append-only property.
func NewLayout(sink *catalog.Relation, options *option.Reader, zone *time.Location, t Transport) (*Layout, error) {
	named := sinkTypes[options.Choice("type", "", "append-only", "upsert", "debezium")]
	envelope, err := envelopeNamed(cmp.Or(sink.Connector.Format, named, "changelog"))
	if err != nil {
		return nil, err
	}
	if named != "" && !strings.EqualFold(named, string(envelope)) {
		options.Invalid("type", "either this option or FORMAT")
	}
	l := &Layout{Sink: sink, Envelope: envelope, Flat: envelope.flatIn(t), Zone: zone}
	l.insertOnly = envelope == Plain && options.Bool("force_append_only", false)
	l.paired = sink.Keyed && (envelope == Upsert || envelope == Debezium)
	appendOnly := sink.AppendOnly || l.insertOnly
	names, keyGiven := options.Lookup("primary_key")
	switch {
	case envelope == Plain && !appendOnly:
		return nil, unsupported("FORMAT PLAIN needs append-only input, but these rows can be updated or deleted").
			WithHint("Use FORMAT CHANGELOG, UPSERT or DEBEZIUM, or make a windowed query append-only with EMIT ON WINDOW CLOSE.")
	case keyGiven && (envelope == Upsert || envelope == Debezium):
		if l.Key, err = namedColumns(sink, names); err == nil {
			err = checkUnique(sink, l.Key, names)
		}
	case keyGiven && t == Messages:
		l.Key, err = namedColumns(sink, names)
	case keyGiven:
		return nil, sql.Errorf(sql.InvalidParameterValue, sql.NoPos, `option "primary_key" does not apply to FORMAT %s`, envelope).
			WithHint("Remove it, or use FORMAT UPSERT.")
	case envelope == Upsert && !sink.Keyed:
		return nil, unsupported("FORMAT UPSERT needs rows that have a key").
			WithHint("Select all of the GROUP BY or primary key columns, or use FORMAT CHANGELOG.")
	case l.paired || sink.Keyed && !appendOnly:
		l.Key = append([]int{}, sink.Key...)
	case !appendOnly:
		l.Key = l.All()
	}
	return l, err
}

// All returns the numbers of all columns.
func (l *Layout) All() []int {
	columns := make([]int, len(l.Sink.Columns))
	for i := range columns {
		columns[i] = i
	}
	return columns
}

// namedColumns returns the columns that a primary_key option names.
func namedColumns(sink *catalog.Relation, names string) (key []int, err error) {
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

// checkUnique demands that key includes the sink's own: nothing else shows,
// without state, that it is unique.
func checkUnique(sink *catalog.Relation, key []int, names string) error {
	if !sink.Keyed {
		return unsupported("a primary_key on rows that have no key of their own is not supported").
			WithHint("Group the query by (%s), or use FORMAT CHANGELOG.", names)
	}
	for _, column := range sink.Key {
		if !slices.Contains(key, column) {
			return unsupported("a primary_key that leaves out the key column %q is not supported", sink.Columns[column].Name).
				WithHint("Remove primary_key, or use FORMAT CHANGELOG.")
		}
	}
	return nil
}
