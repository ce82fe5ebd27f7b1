package intake

import (
	"fmt"
	"strings"
	"time"

	"freshet/sql/catalog"
	"freshet/sql/form"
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

// A slice lists rejects up to these bounds. Data is cut only where it is huge,
// since a row can be repaired only if it is whole.
const (
	maxRejects      = 10_000
	maxRejectBytes  = 4 << 20
	maxRejectText   = 1 << 20
	maxRejectDetail = 4 << 10
)

// NewReject makes any bytes fit to be listed.
func NewReject(reason Reason, detail string, data []byte) Reject {
	return Reject{Reason: reason, Detail: printable(detail), Data: clip(data, maxRejectText)}
}

// Size returns about the bytes that listing r takes.
func (r Reject) Size() int {
	const overhead = 64
	return len(r.Detail) + len(r.Data) + len(r.Position) + overhead
}

// printable makes any bytes a short value of type text.
func printable(raw string) string { return clip(raw, maxRejectDetail) }

func clip[T string | []byte](raw T, limit int) string {
	text := strings.ToValidUTF8(string(raw[:min(len(raw), limit)]), "\uFFFD")
	if len(raw) > limit {
		text += "..."
	}
	return strings.ReplaceAll(text, "\x00", "\uFFFD")
}

// RowText is the data of a rejected row that did not come as text: a JSON object
// from which (data::json ->> 'column')::type gives back each value.
func RowText(cols []*vec.Vector, row int, name func(column int) string, zone *time.Location) []byte {
	text := []byte{'{'}
	var value []byte
	for c, v := range cols {
		if c > 0 {
			text = append(text, ',')
		}
		text = append(types.AppendJSONString(text, []byte(name(c))), ':')
		switch id := v.Type.ID; {
		case v.IsNull(row), !v.Type.Array && (id == types.Bool || id == types.Int2 || id == types.Int4 || id == types.Int8):
			text = form.AppendJSON(text, v, row, zone)
		default:
			value = form.AppendText(value[:0], v, row, zone)
			text = types.AppendJSONString(text, value)
		}
	}
	return append(text, '}')
}

// Judge applies the rules of event time to row i of a time column, given the
// watermark that the row meets and the clock. The reason is empty for a row that
// is on time.
func Judge(rule *catalog.Watermark, times *vec.Vector, i int, watermark types.EventTime, now time.Time) Reason {
	return classify(times, i, watermark, horizon(rule, now))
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

// Explain returns the detail of a row that Judge has given a reason.
func Explain(reason Reason, rule *catalog.Watermark, times *vec.Vector, i int, watermark types.EventTime) string {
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
