// Package option reads the options of a WITH clause. A Reader remembers which
// names were asked for, so an option that nobody knows is an error that
// suggests the nearest name.
package option

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"freshet/sql"
	"freshet/sql/types"
)

// Set maps lower-case option names to their values as text.
type Set map[string]string

// Reader hands out typed values and keeps the first error for Finish.
type Reader struct {
	set   Set
	known []string
	err   error
}

// Read starts reading set.
func Read(set Set) *Reader { return &Reader{set: set} }

// Lookup returns an option and whether it was given.
func (r *Reader) Lookup(name string) (string, bool) {
	r.known = append(r.known, name)
	value, ok := r.set[name]
	return value, ok
}

// Spelling returns the one of an option's names that was given, or else the first.
func (r *Reader) Spelling(name string, others ...string) string {
	for _, other := range others {
		if _, given := r.Lookup(other); !given {
			continue
		}
		if _, twice := r.Lookup(name); twice && r.err == nil {
			r.err = sql.Errorf(sql.InvalidParameterValue, sql.NoPos, "options %q and %q mean the same", name, other).WithHint("Give one of them.")
		}
		name = other
	}
	return name
}

// String returns an option, or fallback if it was not given.
func (r *Reader) String(name, fallback string) string {
	if value, ok := r.Lookup(name); ok {
		return value
	}
	return fallback
}

// Required returns an option that must be given.
func (r *Reader) Required(name string) string {
	value, _ := r.Lookup(name)
	if value == "" && r.err == nil {
		r.err = sql.Errorf(sql.InvalidParameterValue, sql.NoPos, "option %q is required", name).
			WithHint("Add %s = '...' to the WITH clause.", name)
	}
	return value
}

// Choice returns an option that must be one of choices, in any case.
func (r *Reader) Choice(name, fallback string, choices ...string) string {
	value, ok := r.Lookup(name)
	if !ok {
		return fallback
	}
	if value = strings.ToLower(value); !slices.Contains(choices, value) {
		r.Invalid(name, "one of "+strings.Join(choices, ", "))
		return fallback
	}
	return value
}

// Bool returns a boolean option.
func (r *Reader) Bool(name string, fallback bool) bool {
	switch strings.ToLower(r.String(name, strconv.FormatBool(fallback))) {
	case "true", "t", "on", "yes", "1":
		return true
	case "false", "f", "off", "no", "0":
		return false
	}
	r.Invalid(name, "true or false")
	return fallback
}

// Int returns a whole number between low and high.
func (r *Reader) Int(name string, fallback, low, high int64) int64 {
	value, ok := r.Lookup(name)
	if !ok {
		return fallback
	}
	n, err := strconv.ParseInt(value, 10, 64)
	if err != nil || n < low || n > high {
		r.Invalid(name, "a whole number from "+strconv.FormatInt(low, 10)+" to "+strconv.FormatInt(high, 10))
		return fallback
	}
	return n
}

// Duration returns a positive interval, with 30 days to a month and 365.25 to
// a year. One beyond 292 years counts as 292 years.
func (r *Reader) Duration(name string, fallback time.Duration) time.Duration {
	value, ok := r.Lookup(name)
	if !ok {
		return fallback
	}
	span, err := types.ParseSpan([]byte(value))
	days := float64(span.Months/12)*365.25 + float64(span.Months%12)*30 + float64(span.Days)
	nanos := days*float64(24*time.Hour) + float64(span.Micros)*1000
	if err != nil || nanos <= 0 {
		r.Invalid(name, "a positive interval such as '10 seconds'")
		return fallback
	}
	if nanos >= math.MaxInt64 {
		return math.MaxInt64
	}
	return time.Duration(nanos)
}

// Invalid reports that an option's value is not what want describes.
func (r *Reader) Invalid(name, want string) {
	if r.err == nil {
		r.err = sql.Errorf(sql.InvalidParameterValue, sql.NoPos, "invalid value %q for option %q", r.set[name], name).
			WithHint("Use %s.", want)
	}
}

// Rest returns the options that nobody has asked for, and the first bad value.
// It ends the reading where another layer knows the remaining names.
func (r *Reader) Rest() (Set, error) {
	rest := maps.Clone(r.set)
	for _, name := range r.known {
		delete(rest, name)
	}
	return rest, r.err
}

// Finish returns an error for an unknown option, or else for the first bad
// value. The names in also are suggested although they were read elsewhere.
func (r *Reader) Finish(also ...string) error {
	rest, err := r.Rest()
	if len(rest) == 0 {
		return err
	}
	name := slices.Min(slices.Collect(maps.Keys(rest)))
	known := slices.Compact(slices.Sorted(slices.Values(slices.Concat(r.known, also))))
	unknown := sql.Errorf(sql.InvalidParameterValue, sql.NoPos, "unknown option %q", name)
	if near := sql.Nearest(name, known); near != "" {
		return unknown.WithHint("Did you mean %q?", near)
	}
	if len(known) == 0 {
		return unknown.WithHint("No option applies here.")
	}
	return unknown.WithHint("The options here are %s.", strings.Join(known, ", "))
}
