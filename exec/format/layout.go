package format

import (
	"cmp"
	"strings"
	"time"

	"freshet/planner/plan"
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
	counted    bool // the changes have one more column than Sink, plan.KeyCountColumn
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
	last := len(sink.Columns) - 1
	counted := last > 0 && sink.Columns[last].Name == plan.KeyCountColumn && sink.Connector.Options["primary_key"] != ""
	if counted {
		sink = sink.Clone()
		sink.Columns = sink.Columns[:last]
	}
	l := &Layout{Sink: sink, Envelope: envelope, counted: counted, Flat: envelope.flatIn(t), Zone: zone}
	l.insertOnly = envelope == Plain && options.Bool("force_append_only", false)
	l.paired = sink.Keyed && (envelope == Upsert || envelope == Debezium)
	appendOnly := sink.AppendOnly || l.insertOnly
	names, keyGiven := options.Lookup("primary_key")
	switch {
	case envelope == Plain && !appendOnly:
		return nil, unsupported("FORMAT PLAIN needs append-only input, but these rows can be updated or deleted").
			WithHint("Use FORMAT CHANGELOG, UPSERT or DEBEZIUM, or make a windowed query append-only with EMIT ON WINDOW CLOSE.")
	case keyGiven && (envelope == Upsert || envelope == Debezium):
		l.Key, err = plan.SinkKey(sink, names) // the planner has seen to it that it is unique, or counted
		l.paired = true
	case keyGiven && t == Messages:
		l.Key, err = plan.SinkKey(sink, names)
	case keyGiven:
		return nil, sql.Errorf(sql.InvalidParameterValue, sql.NoPos, `option "primary_key" does not apply to FORMAT %s`, envelope).
			WithHint("Remove it, or use FORMAT UPSERT.")
	case envelope == Upsert && !sink.Keyed:
		return nil, unsupported("FORMAT UPSERT needs rows that have a key").
			WithHint("Select all of the GROUP BY or primary key columns, set primary_key, or use FORMAT CHANGELOG.")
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
