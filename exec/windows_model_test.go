package exec

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// tick is a row of the stream that the window tests feed. Times are in hours since
// 1970, so that a short stream meets clock changes and the ends of months.
type tick struct {
	key         string // "NULL" for NULL
	value, hour int
}

// ticks is the stream in order of arrival, and its watermark. Its methods evaluate
// windows from scratch, and share no code with the engine.
type ticks struct {
	rows      []tick
	watermark int
}

// hours is a window, or the part of it that a view groups by.
type hours struct{ start, end int }

// assigner returns the windows of one row.
type assigner func(all []tick, t tick) []hours

func hopping(slide, size, offset int) assigner {
	return func(_ []tick, t tick) (windows []hours) {
		for start := t.hour - size + 1; start <= t.hour; start++ {
			if (start-offset)%slide == 0 {
				windows = append(windows, hours{start, start + size})
			}
		}
		return windows
	}
}

func cumulating(step, size, offset int) assigner {
	return func(_ []tick, t tick) (windows []hours) {
		whole := hopping(size, size, offset)(nil, t)[0]
		for end := whole.end; end > t.hour; end -= step {
			windows = append(windows, hours{whole.start, end})
		}
		return windows
	}
}

// byClock makes a window of each run of hours to which a zone's clock gives one label.
func byClock(name string, label func(time.Time) int) assigner {
	zone, err := time.LoadLocation(name)
	if err != nil {
		panic(err)
	}
	at := func(hour int) int { return label(time.Unix(3600*int64(hour), 0).In(zone)) }
	return func(_ []tick, t tick) []hours {
		w := hours{t.hour, t.hour}
		for at(w.start-1) == at(t.hour) {
			w.start--
		}
		for at(w.end) == at(t.hour) {
			w.end++
		}
		return []hours{w}
	}
}

func inSessions(gap int, keyed bool) assigner {
	return func(all []tick, t tick) []hours {
		first, last := t.hour, t.hour
		for grown := true; grown; {
			grown = false
			for _, o := range all {
				if (!keyed || o.key == t.key) && o.hour >= first-gap && o.hour <= last+gap && (o.hour < first || o.hour > last) {
					first, last, grown = min(first, o.hour), max(last, o.hour), true
				}
			}
		}
		return []hours{{first, last + gap}}
	}
}

// windowGroup is the rows of one key in one window.
type windowGroup struct {
	key string
	hours
}

func (g windowGroup) String() string { return fmt.Sprint(g.key, " ", g.start, " ", g.end) }

// groups returns the rows of each window that ends by closed.
func (s ticks) groups(assign assigner, keyed bool, closed int) map[windowGroup][]tick {
	groups := map[windowGroup][]tick{}
	for _, t := range s.rows {
		for _, w := range assign(s.rows, t) {
			g := windowGroup{"all", w}
			if keyed {
				g.key = t.key
			}
			if w.end <= closed {
				groups[g] = append(groups[g], t)
			}
		}
	}
	return groups
}

func valuesOf(rows []tick) (values []int) {
	for _, t := range rows {
		values = append(values, t.value)
	}
	return slices.Sorted(slices.Values(values))
}

func total(rows []tick) (sum int) {
	for _, t := range rows {
		sum += t.value
	}
	return sum
}

// inTimeOrder returns the rows of each key by time, with the value to break ties.
func (s ticks) inTimeOrder() map[string][]tick {
	keys := map[string][]tick{}
	for _, t := range slices.SortedFunc(slices.Values(s.rows), func(a, b tick) int { return cmp.Or(a.hour-b.hour, a.value-b.value) }) {
		keys[t.key] = append(keys[t.key], t)
	}
	return keys
}

func between(rows []tick, from, to int) []tick {
	return slices.DeleteFunc(slices.Clone(rows), func(t tick) bool { return t.hour < from || t.hour > to })
}
