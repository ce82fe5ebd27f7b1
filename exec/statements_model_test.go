package exec

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"freshet/sql"
)

// sheet is one table of integers in plain Go, whose definition changes as it is used.
type sheet struct {
	name       string
	appendOnly bool
	columns    []string
	rows       [][]int // never changed in place
	indexes    map[string]sheetIndex
}

type sheetIndex struct {
	columns []int
	unique  bool
}

const primaryKey = "pk"

func (s sheet) clone() sheet {
	s.columns, s.rows, s.indexes = slices.Clone(s.columns), slices.Clone(s.rows), maps.Clone(s.indexes)
	return s
}

func (x sheetIndex) clash(a, b []int) bool {
	return x.unique && !slices.ContainsFunc(x.columns, func(c int) bool { return a[c] == null || a[c] != b[c] })
}

// clashes reports whether a row has a unique key of one of the others.
func (s *sheet) clashes(row []int, others [][]int) bool {
	for _, index := range s.indexes {
		if slices.ContainsFunc(others, func(other []int) bool { return index.clash(row, other) }) {
			return true
		}
	}
	return false
}

// violation returns the error that the rows deserve, if any.
func (s *sheet) violation() sql.Code {
	for i, row := range s.rows {
		if s.clashes(row, s.rows[:i]) {
			return sql.UniqueViolation
		}
	}
	return ""
}

func spellRow(row []int, separator string) string {
	texts := make([]string, len(row))
	for i, value := range row {
		texts[i] = text(value)
	}
	return strings.Join(texts, separator)
}

// matching returns the first columns of some rows, as a query would.
func (s *sheet) matching(width int, match func([]int) bool) (rows []string) {
	for _, row := range s.rows {
		if match(row) {
			rows = append(rows, spellRow(row[:width], " "))
		}
	}
	slices.Sort(rows)
	return rows
}

func anyRow([]int) bool { return true }

func (s *sheet) names(columns []int) string {
	var names []string
	for _, c := range columns {
		names = append(names, s.columns[c])
	}
	return strings.Join(names, ", ")
}

func nullableValue(r *rand.Rand) int {
	if r.IntN(6) == 0 {
		return null
	}
	return r.IntN(8) - 2
}

// predicate returns a condition on up to two columns, as text and as a function.
func (s *sheet) predicate(r *rand.Rand) (string, func([]int) bool) {
	c, a, b := r.IntN(len(s.columns)), r.IntN(8)-2, r.IntN(8)-2
	forms := []struct {
		text  string
		holds func(v int) bool
	}{
		{fmt.Sprint(" = ", a), func(v int) bool { return v == a }},
		{fmt.Sprintf(" IN (%d, NULL, %d)", a, b), func(v int) bool { return v == a || v == b }},
		{fmt.Sprint(" > ", a), func(v int) bool { return v > a }},
		{fmt.Sprint(" <= ", a), func(v int) bool { return v <= a }},
		{fmt.Sprintf(" BETWEEN %d AND %d", a, b), func(v int) bool { return a <= v && v <= b }},
	}
	form := forms[r.IntN(len(forms))]
	holds := func(row []int) bool { return row[c] != null && form.holds(row[c]) }
	if other := r.IntN(2 * len(s.columns)); other < len(s.columns) {
		return fmt.Sprintf("%s%s AND %s = %d", s.columns[c], form.text, s.columns[other], b), func(row []int) bool { return holds(row) && row[other] == b }
	}
	return s.columns[c] + form.text, holds
}

// propose returns random rows, and an INSERT of them. The first column is never NULL.
func (s *sheet) propose(r *rand.Rand) (rows [][]int, insert string) {
	var tuples []string
	for range 1 + r.IntN(4) {
		row := []int{r.IntN(20) - 2}
		for range s.columns[1:] {
			row = append(row, nullableValue(r))
		}
		rows, tuples = append(rows, row), append(tuples, "("+spellRow(row, ", ")+")")
	}
	return rows, "INSERT INTO " + s.name + " VALUES " + strings.Join(tuples, ", ")
}

// write applies a random statement, and returns it with the error that it must have.
func (s *sheet) write(r *rand.Rand) (string, sql.Code) {
	proposed, insert := s.propose(r)
	where, match := s.predicate(r)
	last := len(s.columns) - 1
	switch choice := r.IntN(8); {
	case choice < 2:
		s.rows = append(s.rows, proposed...)
		return insert, s.violation()
	case choice < 4 || s.appendOnly:
		for _, row := range proposed {
			if !s.clashes(row, s.rows) {
				s.rows = append(s.rows, row)
			}
		}
		return insert + " ON CONFLICT DO NOTHING", ""
	case choice < 6:
		for _, name := range slices.Sorted(maps.Keys(s.indexes)) {
			if arbiter := s.indexes[name]; arbiter.unique && !slices.Contains(arbiter.columns, last) {
				return fmt.Sprintf("%s ON CONFLICT (%s) DO UPDATE SET %[3]s = excluded.%[3]s", insert, s.names(arbiter.columns), s.columns[last]), s.upsert(proposed, arbiter)
			}
		}
		fallthrough
	case choice == 6:
		c := 1 + r.IntN(last)
		for i, row := range s.rows {
			if match(row) && row[c] != null {
				s.rows[i] = slices.Clone(row)
				s.rows[i][c] = 3 - row[c]
			}
		}
		return fmt.Sprintf("UPDATE %s SET %[2]s = 3 - %[2]s FROM generate_series(1, 3) WHERE %s", s.name, s.columns[c], where), s.violation()
	}
	s.rows = slices.DeleteFunc(s.rows, match)
	return "DELETE FROM " + s.name + " WHERE " + where, ""
}

// upsert sets the last column of the rows that clash.
func (s *sheet) upsert(proposed [][]int, arbiter sheetIndex) sql.Code {
	for n, row := range proposed {
		clash := func(other []int) bool { return arbiter.clash(row, other) }
		if slices.ContainsFunc(proposed[:n], clash) {
			return sql.CardinalityViolation
		}
		if i := slices.IndexFunc(s.rows, clash); i >= 0 {
			s.rows[i] = append(slices.Clone(s.rows[i][:len(row)-1]), row[len(row)-1])
		} else {
			s.rows = append(s.rows, row)
		}
	}
	return s.violation()
}

// randomDDL returns a statement, and what it does to a sheet if it succeeds. Fresh
// is an unused name.
func (s *sheet) randomDDL(r *rand.Rand, fresh string) (string, func(*sheet)) {
	c, value := r.IntN(len(s.columns)), nullableValue(r)
	droppable := slices.DeleteFunc(slices.Sorted(maps.Keys(s.indexes)), func(name string) bool { return name == primaryKey })
	switch choice := r.IntN(8); {
	case choice == 0:
		return "ALTER TABLE " + s.name + " RENAME TO " + fresh, func(s *sheet) { s.name = fresh }
	case choice == 1:
		return "ALTER TABLE " + s.name + " RENAME " + s.columns[c] + " TO " + fresh, func(s *sheet) { s.columns[c] = fresh }
	case choice < 4 && len(s.columns) < 5:
		return "ALTER TABLE " + s.name + " ADD " + fresh + " int DEFAULT " + text(value), func(s *sheet) {
			s.columns = append(s.columns, fresh)
			for i, row := range s.rows {
				s.rows[i] = append(slices.Clip(row), value)
			}
		}
	case len(droppable) > r.IntN(6):
		name := droppable[r.IntN(len(droppable))]
		return "DROP INDEX " + name, func(s *sheet) { delete(s.indexes, name) }
	}
	index := sheetIndex{r.Perm(len(s.columns))[:1+r.IntN(2)], r.IntN(2) == 0}
	kind := map[bool]string{true: "UNIQUE INDEX", false: "INDEX"}[index.unique]
	return fmt.Sprintf("CREATE %s %s ON %s (%s)", kind, fresh, s.name, s.names(index.columns)), func(s *sheet) { s.indexes[fresh] = index }
}
