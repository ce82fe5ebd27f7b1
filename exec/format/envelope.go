package format

import (
	"fmt"
	"strings"

	"freshet/sql"
	"freshet/sql/catalog"
)

// Envelope is what FORMAT names: how records stand for changes.
type Envelope string

// The envelopes. Encodings without nesting write a Changelog, and an Upsert in a
// file, flat: as the fields EpochField and DiffField, and then the row.
const (
	Plain     Envelope = "PLAIN"
	Changelog Envelope = "CHANGELOG"
	Upsert    Envelope = "UPSERT"
	Debezium  Envelope = "DEBEZIUM"
)

// The fields that precede a flat change.
const (
	EpochField = "epoch"
	DiffField  = "diff"
)

// IsDiffField reports whether a name is DiffField, as people may write it.
func IsDiffField(name string) bool { return strings.EqualFold(strings.TrimSpace(name), DiffField) }

// ErrNoDiff refuses a flat changelog that gives no weights. An Upsert without
// them only inserts and replaces.
var ErrNoDiff = sql.Errorf(sql.BadCopyFileFormat, sql.NoPos, "the input has no field %q, so it is no changelog", DiffField).
	WithHint("Use FORMAT PLAIN for rows as they are.")

// ErrBadDiff refuses a change whose weight is another.
var ErrBadDiff = fmt.Errorf("the field %q must be 1 or -1", DiffField)

// parseDiff returns 0 for what is no weight.
func parseDiff(text []byte) int64 {
	switch string(text) {
	case "1", "+1":
		return 1
	case "-1":
		return -1
	}
	return 0
}

// Transport says whether records travel in a stream of bytes or one by one.
type Transport bool

// The transports.
const (
	Files    Transport = false
	Messages Transport = true
)

func envelopeNamed(name string) (Envelope, error) {
	switch e := Envelope(strings.ToUpper(name)); e {
	case Plain, Changelog, Upsert, Debezium:
		return e, nil
	}
	return "", unsupported("FORMAT %s is not supported", strings.ToUpper(name)).
		WithHint("Use FORMAT PLAIN, CHANGELOG, UPSERT or DEBEZIUM.")
}

// flatIn reports whether an encoding without nesting adds fields to the row.
func (e Envelope) flatIn(t Transport) bool { return e == Changelog || e == Upsert && t == Files }

// CheckFlat fails if an encoding without nesting cannot carry the envelope.
func (e Envelope) CheckFlat(encoding string) error {
	if e != Debezium {
		return nil
	}
	return unsupported("FORMAT DEBEZIUM has no form in %s", encoding).WithHint("Use ENCODE JSON or AVRO, or FORMAT UPSERT.")
}

// CheckFlatNames fails if a column has the name of a field that precedes the row.
func CheckFlatNames(columns []catalog.Column) error {
	for _, c := range columns {
		if c.Name == EpochField || c.Name == DiffField {
			return sql.Errorf(sql.DuplicateColumn, sql.NoPos, "the changes in this encoding have a field %q of their own", c.Name).
				WithHint("Rename the column, or use ENCODE JSON.")
		}
	}
	return nil
}

func unsupported(format string, args ...any) *sql.Error {
	return sql.Errorf(sql.FeatureNotSupported, sql.NoPos, format, args...)
}
