package intake

import (
	"time"

	"freshet/sql/catalog"
	"freshet/sql/types"
	"freshet/sql/vec"
)

// Reason says why a row was left out.
type Reason string

// The reasons, as freshet.rejected_rows shows them.
const (
	Late      Reason = "late"
	NoTime    Reason = "no_time"
	Future    Reason = "future"
	Malformed Reason = "malformed"
	Failed    Reason = "error"
)

// Reject is a row that was left out. Its texts are valid UTF-8 without NUL.
type Reject struct {
	Reason   Reason
	Detail   string
	Data     string
	Position string `json:",omitzero"`
}

// Judge applies the rules of event time to row i of a time column, given the
// watermark that the row meets and the clock. The reason is empty for a row that
// is on time.
func Judge(rule *catalog.Watermark, times *vec.Vector, i int, watermark types.EventTime, now time.Time) (reason Reason, detail string) {
	panic("pending")
}
