package intake

import (
	"fmt"
	"strings"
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

// A slice lists rejects up to these bounds, and each text is cut at maxRejectText.
const (
	maxRejects     = 10_000
	maxRejectBytes = 2 << 20
	maxRejectText  = 8 << 10
)

func (r Reject) size() int { return len(r.Detail) + len(r.Data) + len(r.Position) }

// printable makes any bytes a value of type text.
func printable[T string | []byte](raw T) string {
	text := strings.ToValidUTF8(string(raw[:min(len(raw), maxRejectText)]), "\uFFFD")
	if len(raw) > maxRejectText {
		text += "..."
	}
	return strings.ReplaceAll(text, "\x00", "\uFFFD")
}

// Judge applies the rules of event time to row i of a time column, given the
// watermark that the row meets and the clock. The reason is empty for a row that
// is on time.
func Judge(rule *catalog.Watermark, times *vec.Vector, i int, watermark types.EventTime, now time.Time) (reason Reason, detail string) {
	reason = classify(times, i, watermark, horizon(rule, now))
	return reason, explain(reason, rule, times, i, watermark)
}

// horizon returns the latest time that is not too far in the future.
func horizon(rule *catalog.Watermark, now time.Time) types.EventTime {
	return types.EventTime(now.UnixMicro()).Shift(rule.MaxFuture.Microseconds())
}

func classify(times *vec.Vector, i int, watermark, horizon types.EventTime) Reason {
	switch t := types.EventTime(times.Ints[i]); {
	case times.IsNull(i):
		return NoTime
	case t > horizon:
		return Future
	case t < watermark:
		return Late
	}
	return ""
}

func explain(reason Reason, rule *catalog.Watermark, times *vec.Vector, i int, watermark types.EventTime) string {
	show := func(micros int64) []byte {
		if times.Type.ID == types.TimestampTZ {
			return types.AppendTimestampTZ(nil, micros, time.UTC)
		}
		return types.AppendTimestamp(nil, micros)
	}
	switch reason {
	case NoTime:
		return "the event time is NULL"
	case Future:
		return fmt.Sprintf("event time %s is more than max_future (%v) ahead of the clock", show(times.Ints[i]), rule.MaxFuture)
	case Late:
		return fmt.Sprintf("event time %s is below the watermark %s", show(times.Ints[i]), show(int64(watermark)))
	}
	return ""
}
