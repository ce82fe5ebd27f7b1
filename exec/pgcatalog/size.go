package pgcatalog

import (
	"slices"
	"strconv"
	"strings"

	"freshet/sql"
	"freshet/sql/catalog"
	"freshet/sql/types"
)

func init() {
	size := func(name, signatures, doc string, of func(r *Reader, c *class) (int64, error)) {
		define(name, signatures, doc, func(r *Reader, a arguments) error {
			c := r.classByOID[a.oid(0)]
			if c == nil {
				return nil
			}
			if len(a.Args) > 1 && a.text(1) != "main" {
				return a.returnInt(0)
			}
			return returnSize(a)(of(r, c))
		})
	}
	size("pg_relation_size", "regclass int8, regclass text int8", "Estimates the bytes of a relation's rows.", (*Reader).rowBytes)
	size("pg_table_size", "regclass int8", "Estimates the bytes of a relation with its changelog and operator state.", (*Reader).ownBytes)
	size("pg_indexes_size", "regclass int8", "Estimates the bytes of a relation's indexes.", func(r *Reader, c *class) (int64, error) { return r.bytesOf(c.indexes) })
	size("pg_total_relation_size", "regclass int8", "Adds pg_table_size and pg_indexes_size.", func(r *Reader, c *class) (int64, error) {
		return r.bytesOf(append([]*class{c}, c.indexes...))
	})
	define("pg_database_size", "oid int8, name int8", "Estimates the bytes of all relations.", func(r *Reader, a arguments) error {
		if oid, err := a.object(0, r.findDatabase); oid != databaseOID {
			return err
		}
		return returnSize(a)(r.bytesOf(r.classes))
	})
	define("pg_tablespace_size", "oid int8", "Estimates the bytes of all relations.", func(r *Reader, a arguments) error {
		if a.oid(0) != tablespaceOID {
			return nil
		}
		return returnSize(a)(r.bytesOf(r.classes))
	})
}

func returnSize(a arguments) func(int64, error) error {
	return func(bytes int64, err error) error {
		if err != nil {
			return err
		}
		return a.returnInt(bytes)
	}
}

// takesRoom is false for the index of a primary key, as a table is stored in its order.
func (r *Reader) takesRoom(c *class) bool {
	return r.version.Relation(c.ID) != nil && c.Kind != catalog.View
}

func (r *Reader) rowBytes(c *class) (rows int64, err error) {
	if r.takesRoom(c) {
		rows, _, err = r.Engine.Size(c.ID)
	}
	return rows, err
}

func (r *Reader) ownBytes(c *class) (total int64, err error) {
	if r.takesRoom(c) {
		_, total, err = r.Engine.Size(c.ID)
	}
	return total, err
}

func (r *Reader) bytesOf(classes []*class) (sum int64, err error) {
	for _, c := range classes {
		bytes, err := r.ownBytes(c)
		if err != nil {
			return 0, err
		}
		sum += bytes
	}
	return sum, nil
}

// prettyLimit is the least count that takes the next unit.
const prettyLimit = 10 << 10

var sizeUnits = []string{"bytes", "kB", "MB", "GB", "TB", "PB"}

func sizePretty(a arguments) error {
	if a.Args[0].Type.Is(types.Int8) {
		return a.returnText(prettySize(a.int(0)))
	}
	text := string(a.Args[0].Decimals[a.row].AppendText(nil))
	whole, _, _ := strings.Cut(text, ".")
	n, err := types.ParseInt([]byte(whole), types.Int8)
	switch {
	case err != nil:
		return err
	case n > -prettyLimit && n < prettyLimit:
		return a.returnText(text + " bytes")
	}
	return a.returnText(prettySize(n))
}

func sizeBytes(a arguments) error {
	text := strings.ToLower(strings.Trim(a.text(0), spaces))
	number := strings.TrimRight(text, "abcdefghijklmnopqrstuvwxyz")
	unit := slices.IndexFunc(sizeUnits, func(u string) bool { return number == text || strings.EqualFold(u, text[len(number):]) })
	d, err := types.ParseDecimal([]byte(number))
	if err != nil || unit < 0 {
		return errorf(sql.InvalidParameterValue, "invalid size: %.200q", a.text(0))
	}
	if d, err = d.Mul(types.DecimalOf(1<<(10*unit), 0)); err != nil {
		return err
	}
	return returnSize(a)(d.Int(types.Int8))
}

func prettySize(n int64) string {
	if n > -prettyLimit && n < prettyLimit {
		return strconv.FormatInt(n, 10) + " bytes"
	}
	halves, units := n/512, sizeUnits[1:]
	for ; len(units) > 1 && max(halves, -halves) >= 2*prettyLimit-1; units = units[1:] {
		halves /= 1024
	}
	return strconv.FormatInt((halves+(halves>>63|1))/2, 10) + " " + units[0]
}
