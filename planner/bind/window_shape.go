package bind

import (
	"slices"
	"time"

	"freshet/planner/logical"
	"freshet/planner/plan"
	"freshet/sql"
	"freshet/sql/ast"
	"freshet/sql/types"
)

// maxWindowsPerRow bounds size / slide, which is how many results one row changes.
const maxWindowsPerRow = 1_000_000

// windowLengths names the intervals that each windowing function takes. The first
// is the slide, and the last the size. All but SESSION then take an optional offset.
var windowLengths = map[ast.WindowKind][]string{
	ast.Tumble:   {"size"},
	ast.Hop:      {"slide", "size"},
	ast.Cumulate: {"step", "size"},
	ast.Session:  {"gap"},
}

// windowArguments is what follows the time column of a windowing function.
type windowArguments struct {
	lengths      []ast.Expr
	offset, zone ast.Expr // either may be nil
}

func argumentsOf(item *ast.WindowTable) (a windowArguments, err error) {
	names, usage := windowLengths[item.Kind], item.Kind.String()+"(relation, time_column"
	for _, name := range names {
		usage += ", " + name
	}
	lengths := len(names)
	if item.Kind != ast.Session {
		names, usage = append(slices.Clip(names), "offset"), usage+" [, offset]"
	}
	args := slices.Clip(item.Args)
	for _, named := range item.Named {
		switch {
		case named.Name == "time_zone" && item.Kind != ast.Tumble && item.Kind != ast.Cumulate:
			return a, Unsupported(named.Pos, item.Kind.String()+" in a time zone", "Use TUMBLE or CUMULATE for calendar days, weeks and months.")
		case named.Name == "time_zone" && a.zone == nil:
			a.zone = named.Value
		case len(args) < len(names) && named.Name == names[len(args)]:
			args = append(args, named.Value)
		default:
			return a, sql.Errorf(sql.InvalidParameterValue, named.Pos, "unexpected argument %q of %s", named.Name, item.Kind).WithHint("Write %s).", usage)
		}
	}
	if len(args) < lengths || len(args) > len(names) {
		return a, sql.Errorf(sql.InvalidParameterValue, item.Pos, "wrong number of arguments for %s", item.Kind).WithHint("Write %s).", usage)
	}
	if a.lengths = args[:lengths]; len(args) > lengths {
		a.offset = args[lengths]
	}
	return a, nil
}

func (b *Binder) windowShape(item *ast.WindowTable) (w plan.Window, err error) {
	args, err := argumentsOf(item)
	if err == nil && args.offset != nil {
		w.OffsetMicros, err = b.FixedInterval(args.offset, item.Kind.String())
	}
	if err == nil && (item.Kind == ast.Tumble || item.Kind == ast.Cumulate) {
		err = b.calendarShape(&w, item.Kind.String(), args)
	}
	if err == nil && w.Calendar != nil && item.Kind == ast.Cumulate {
		err = b.calendarStep(&w, args.lengths[0])
	}
	if err != nil || w.Calendar != nil {
		return w, err
	}
	micros := make([]int64, len(args.lengths))
	for i, arg := range args.lengths {
		if micros[i], err = b.FixedInterval(arg, item.Kind.String()); err != nil {
			return w, err
		}
		if micros[i] <= 0 {
			return w, sql.Errorf(sql.InvalidParameterValue, ast.Start(arg), "the %s of %s must be positive", windowLengths[item.Kind][i], item.Kind)
		}
	}
	w.SlideMicros, w.SizeMicros, w.Session = micros[0], micros[len(micros)-1], item.Kind == ast.Session
	switch {
	case w.SizeMicros/w.SlideMicros > maxWindowsPerRow:
		return w, sql.Errorf(sql.InvalidParameterValue, item.Pos, "%s would put each row in more than %d windows", item.Kind, maxWindowsPerRow).
			WithHint("Use a longer %s.", windowLengths[item.Kind][0])
	case item.Kind == ast.Cumulate && w.SizeMicros%w.SlideMicros != 0:
		return w, sql.Errorf(sql.InvalidParameterValue, item.Pos, "the size of CUMULATE must be a multiple of its step")
	case item.Kind == ast.Cumulate:
		w.StepMicros, w.SlideMicros = w.SlideMicros, w.SizeMicros
	}
	_, w.OffsetMicros = types.FloorDiv(w.OffsetMicros, w.SlideMicros)
	return w, nil
}

// calendarShape gives a window its Calendar, if it has a time zone or months.
func (b *Binder) calendarShape(w *plan.Window, kind string, args windowArguments) error {
	const longestMonthDays, clockChangeDays = 31, 2
	length := args.lengths[len(args.lengths)-1]
	v, err := b.Constant(length, kind, types.Of(types.Interval))
	if err != nil || args.zone == nil && v.Spans[0].Months == 0 {
		return err
	}
	size, pos := v.Spans[0], ast.Start(length)
	c := &plan.Calendar{Zone: plan.Zone{Location: time.UTC}, Days: int64(size.Days), Months: int64(size.Months)}
	days := c.Days + longestMonthDays*c.Months + clockChangeDays
	switch {
	case size.Compare(types.Span{}) <= 0:
		return sql.Errorf(sql.InvalidParameterValue, pos, "the size of %s must be positive", kind)
	case size.Micros != 0 || c.Days != 0 && c.Months != 0:
		return Unsupported(pos, "a calendar window that is not whole days or whole months", "For a fixed length, leave out time_zone and months, and give an offset.")
	case days > logical.MaxSpanMicros/types.MicrosPerDay:
		return sql.Errorf(sql.InvalidParameterValue, pos, "a calendar window cannot exceed %d days", logical.MaxSpanMicros/types.MicrosPerDay)
	case max(w.OffsetMicros, -w.OffsetMicros) >= (days-clockChangeDays)*types.MicrosPerDay:
		return sql.Errorf(sql.InvalidParameterValue, ast.Start(args.offset), "the offset of a calendar window must be less than its size")
	}
	if args.zone != nil {
		name, err := b.Constant(args.zone, kind, types.Of(types.Text))
		if err != nil {
			return err
		}
		if c.Zone.Location, err = types.LoadZone(string(name.Bytes(0))); err != nil {
			return err
		}
	}
	w.Calendar, w.SizeMicros, w.SlideMicros = c, days*types.MicrosPerDay, days*types.MicrosPerDay
	return nil
}

// calendarStep gives its step to a CUMULATE that has a Calendar.
func (b *Binder) calendarStep(w *plan.Window, length ast.Expr) error {
	v, err := b.Constant(length, "CUMULATE", types.Of(types.Interval))
	if err != nil {
		return err
	}
	step, size, pos := v.Spans[0], w.Calendar, ast.Start(length)
	switch months := int64(step.Months); {
	case step.Compare(types.Span{}) <= 0:
		return sql.Errorf(sql.InvalidParameterValue, pos, "the step of CUMULATE must be positive")
	case step == types.Span{Days: 1}:
		size.Step, w.StepMicros = &plan.Calendar{Zone: size.Zone, Days: 1}, types.MicrosPerDay
	case step == types.Span{Months: step.Months} && size.Months != 0 && size.Months%months == 0:
		size.Step, w.StepMicros = &plan.Calendar{Zone: size.Zone, Months: months}, w.SizeMicros/(size.Months/months)
	case step == types.Span{Micros: step.Micros} && types.MicrosPerDay%step.Micros == 0:
		w.StepMicros = step.Micros
	default:
		return sql.Errorf(sql.InvalidParameterValue, pos, "the size of CUMULATE must be a multiple of its step").
			WithHint("In a calendar window, step by one day, by a time that divides a day, or by months that divide the size.")
	}
	if w.PerRow() > maxWindowsPerRow {
		return sql.Errorf(sql.InvalidParameterValue, pos, "CUMULATE would put each row in more than %d windows", maxWindowsPerRow).WithHint("Use a longer step.")
	}
	return nil
}
