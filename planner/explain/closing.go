package explain

import (
	"fmt"

	"freshet/planner/plan"
)

func calendar(c *plan.Calendar) string {
	if c.Months != 0 {
		return fmt.Sprintf("%dmon in %s", c.Months, c.Zone)
	}
	return fmt.Sprintf("%dd in %s", c.Days, c.Zone)
}

// step returns the step of a CUMULATE that has a calendar.
func step(w *plan.Window) string {
	if w.Calendar.Step != nil {
		return calendar(w.Calendar.Step)
	}
	return length(w.StepMicros)
}

func sessions(s *plan.Sessions, in []string) string {
	title := fmt.Sprintf("Windows SESSION(%s, gap %s)%s", in[s.TimeColumn], length(s.GapMicros), per(s.Partition, in))
	if s.OnClose {
		return title + ", emitted on window close"
	}
	return title
}

func per(partition []int, in []string) string {
	if len(partition) == 0 {
		return ""
	}
	return " per " + pick(in, partition)
}

// closing says how a watermark ends the work of an operator on partitions.
func closing(c *plan.Closing, inOrder bool, in []string) string {
	switch {
	case inOrder:
		return ", emitted when final"
	case c == nil:
		return ""
	case c.Final:
		return ", emitted when " + in[c.Column] + " closes"
	}
	return ", until " + in[c.Column] + " closes"
}
