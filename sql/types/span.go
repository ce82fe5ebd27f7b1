package types

// Span is an interval value. Its parts stay apart because a month and a day
// have no fixed length.
type Span struct {
	Micros int64
	Days   int32
	Months int32
}

// ParseSpan reads PostgreSQL's text forms of an interval.
func ParseSpan(text []byte) (Span, error) { panic("pending") }

// ParseSpanFields reads the text of a qualified literal such as
// INTERVAL '90' MINUTE or INTERVAL '1 2' DAY TO HOUR. The field names are lower
// case and singular, and last equals first if only one is given.
func ParseSpanFields(text []byte, first, last string) (Span, error) { panic("pending") }

// AppendText appends the text form of IntervalStyle postgres.
func (s Span) AppendText(dst []byte) []byte { panic("pending") }

// Compare orders s and t with 30 days to a month and 24 hours to a day.
func (s Span) Compare(t Span) int { panic("pending") }

// AppendKey appends bytes that sort as Compare does. They are the same for
// equal values, and no key is a prefix of another.
func (s Span) AppendKey(dst []byte) []byte { panic("pending") }
