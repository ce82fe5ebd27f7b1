package script

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"freshet/cmd/blackbox"
)

// wrongRows is the one mismatch that Mode.Update repairs.
type wrongRows struct{ got, want []string }

func (w *wrongRows) Error() string {
	return fmt.Sprintf("got:\n\t%s\nwant:\n\t%s", strings.Join(w.got, "\n\t"), strings.Join(w.want, "\n\t"))
}

// check compares the outcome of a statement or query with what r expects.
func (r record) check(result blackbox.Result, failure error) error {
	statement := r.words[0] == "statement"
	switch {
	case statement && r.words[1] == "error":
		return checkError(r.words[2:], failure)
	case failure != nil:
		return fmt.Errorf("unexpected error: %w", failure)
	case !statement:
		return r.checkRows(result.Rows)
	}
	switch want := strings.Join(r.words[2:], " "); r.words[1] {
	case "count":
		if !strings.HasSuffix(result.Tag, " "+want) {
			return fmt.Errorf("command tag %q, want a count of %s", result.Tag, want)
		}
	case "tag":
		if result.Tag != want {
			return fmt.Errorf("command tag %q, want %q", result.Tag, want)
		}
	case "notice":
		return match(want, strings.Join(result.Notices, "\n"))
	}
	return nil
}

func checkError(want []string, failure error) error {
	got, ok := errors.AsType[*pgconn.PgError](failure)
	switch {
	case failure == nil:
		return errors.New("it succeeded, but should fail")
	case !ok:
		return failure
	case len(want) == 0:
		return nil
	case want[0] != "("+got.Code+")":
		return fmt.Errorf("want %s, got %w", want[0], got)
	}
	return match(strings.Join(want[1:], " "), strings.Join([]string{got.Message, got.Detail, got.Hint, got.Where}, " "))
}

func (r record) checkRows(got []string) error {
	want := make([]string, len(r.below))
	for i, line := range r.below {
		want[i] = blackbox.Squeeze(line)
	}
	if r.has("matches") {
		var missing error
		for _, pattern := range want {
			missing = errors.Join(missing, match(pattern, strings.Join(got, "\n")))
		}
		return missing
	}
	if r.has("rowsort") {
		slices.Sort(got)
		slices.Sort(want)
	}
	if !slices.Equal(got, want) {
		return &wrongRows{got, want}
	}
	return nil
}

func match(pattern, text string) error {
	found, err := regexp.MatchString("(?i)"+pattern, text)
	if err == nil && !found {
		err = fmt.Errorf("/%s/ does not match %q", pattern, text)
	}
	return err
}
