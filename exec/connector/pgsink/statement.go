package pgsink

import (
	"fmt"
	"slices"
	"strings"

	"freshet/exec/connector/postgres"
)

// statement takes rows as parameters: an array of texts for each of its columns.
type statement struct {
	text    string
	columns []int
}

func (t *target) all() []int {
	columns := make([]int, len(t.columns))
	for i := range columns {
		columns[i] = i
	}
	return columns
}

// each formats the columns with their number and their quoted name.
func (t *target) each(columns []int, format, separator string) string {
	parts := make([]string, len(columns))
	for i, c := range columns {
		parts[i] = strings.NewReplacer("{n}", fmt.Sprint(c), "{name}", postgres.Quote(t.names[c])).Replace(format)
	}
	return strings.Join(parts, separator)
}

// rows returns a query of the parameters, as columns c0, c1 and so on. With their
// modifiers they are what the table holds. Without, they are fit to be assigned:
// a cast would cut a long string short, where an assignment fails.
func (t *target) rows(columns []int, sized bool) string {
	var casts, arrays []string
	for i, c := range columns {
		name := t.columns[c].Unsized
		if sized {
			name = t.columns[c].Type
		}
		casts, arrays = append(casts, fmt.Sprintf("c%d::%s", c, name)), append(arrays, fmt.Sprintf("$%d::text[]", i+1))
	}
	return fmt.Sprintf("SELECT %s FROM unnest(%s) given(%s)", strings.Join(casts, ", "), strings.Join(arrays, ", "), t.each(columns, "c{n}", ", "))
}

func (t *target) copyIn() string {
	return fmt.Sprintf("COPY %s (%s) FROM STDIN (FORMAT %s)", t.Name.SQL(), postgres.List("", t.names), t.copyFormat)
}

func (t *target) insert() statement {
	return statement{fmt.Sprintf("INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE %s", t.Name.SQL(), postgres.List("", t.names), t.rows(t.all(), false)), t.all()}
}

// upsert also sets a key whose equal values can differ, like 1.0 and 1.00. It
// spares an integer, which may be an identity that refuses updates.
func (t *target) upsert() statement {
	changing := t.all()
	for _, c := range t.key {
		if local, _ := t.columns[c].Local(); postgres.IsInteger(local) {
			changing = slices.DeleteFunc(changing, func(other int) bool { return other == c })
		}
	}
	action := "NOTHING"
	if len(changing) > 0 {
		action = "UPDATE SET " + t.each(changing, "{name} = excluded.{name}", ", ")
	}
	return statement{fmt.Sprintf("%s ON CONFLICT (%s) DO %s", t.insert().text, t.each(t.key, "{name}", ", "), action), t.all()}
}

func (t *target) deleteKeys() statement {
	return statement{fmt.Sprintf("DELETE FROM %s t USING (%s) s WHERE %s",
		t.Name.SQL(), t.rows(t.key, false), t.each(t.key, "t.{name} = s.c{n}", " AND ")), t.key}
}

// deleteCopies deletes one copy for each given row, which has a NULL in the
// locator or else has none. Rows are compared as text, since json has no
// equality, NULL must match NULL, and 1.0 must not match 1.00.
func (t *target) deleteCopies(withNull bool) statement {
	located, groups := "true", "image"
	if withNull {
		located = t.each(t.locator, "t.{name} IS NULL", " OR ")
	} else if t.locator != nil {
		located, groups = t.each(t.locator, "t.{name} = s.c{n}", " AND "), "image, "+t.each(t.locator, "c{n}", ", ")
	}
	return statement{fmt.Sprintf(`DELETE FROM %[1]s doomed USING (
			SELECT t.tableoid AS part, t.ctid AS place, s.copies, row_number() OVER (PARTITION BY s.image) AS nth
			FROM (SELECT %[2]s, count(*) AS copies FROM (SELECT ROW(%[3]s)::text COLLATE "C" AS image, * FROM (%[4]s) r) r GROUP BY %[2]s) s
			JOIN %[1]s t ON (%[5]s) AND ROW(%[6]s)::text COLLATE "C" = s.image
		) found WHERE found.nth <= found.copies AND doomed.tableoid = found.part AND doomed.ctid = found.place`,
		t.Name.SQL(), groups, t.each(t.all(), "c{n}", ", "), t.rows(t.all(), true), located, t.each(t.all(), "t.{name}", ", ")), t.all()}
}
