//go:build integration

package expr_test

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/jackc/pgx/v5/pgconn"

	"freshet/sql"
	"freshet/sql/expr"
	"freshet/sql/fn"
	"freshet/sql/form"
	"freshet/sql/pgtest"
	"freshet/sql/types"
	"freshet/sql/vec"
)

var (
	oracleSeed  = flag.Uint64("seed", 1, "seed of the values compared with PostgreSQL")
	oracleCalls = flag.Int("calls", 60, "calls of each overload")
)

// oracle compares expressions with what PostgreSQL makes of them.
type oracle struct {
	*rand.Rand
	conn *pgconn.PgConn
}

func newOracle(t *testing.T) *oracle {
	o := &oracle{conn: pgtest.Start(t).Connect(t)}
	_, err := o.conn.Exec(t.Context(), `CREATE FUNCTION outcome(e text) RETURNS text LANGUAGE plpgsql AS $$
		DECLARE r text;
		BEGIN
			EXECUTE 'SELECT CASE WHEN x IS NULL THEN ''NULL'' ELSE concat(x) END FROM (SELECT ' || e || ' AS x OFFSET 0) s' INTO r;
			RETURN r;
		EXCEPTION WHEN OTHERS THEN RETURN 'error ' || SQLSTATE;
		END $$`).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	return o
}

// probe is one expression in both spellings.
type probe struct {
	sql string
	*expr.Expr
}

func (o *oracle) ask(t *testing.T, probes []probe) (outcomes []string) {
	quoted := make([]string, len(probes))
	for i, p := range probes {
		quoted[i] = "outcome(" + quote(p.sql) + ")"
	}
	results, err := o.conn.Exec(t.Context(), "VALUES ("+strings.Join(quoted, "), (")+")").ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	for _, row := range results[0].Rows {
		outcomes = append(outcomes, string(row[0]))
	}
	return outcomes
}

func quote(s string) string { return "'" + strings.ReplaceAll(s, "'", "''") + "'" }

// check makes probes from a fresh seed, and reports a few that disagree.
func (o *oracle) check(t *testing.T, name string, generate func() (probe, error)) {
	t.Run(name, func(t *testing.T) {
		o.Rand = rand.New(rand.NewPCG(*oracleSeed, uint64(len(name))))
		probes := make([]probe, *oracleCalls)
		for i := range probes {
			var err error
			if probes[i], err = generate(); err != nil {
				t.Fatalf("%s: %v", probes[i].sql, err)
			}
		}
		shown := 0
		for i, want := range o.ask(t, probes) {
			if got := outcome(probes[i].Expr); shown < 3 && !agrees(probes[i], got, want) {
				shown++
				t.Errorf("seed %d: %s = %.90q, want %.90q", *oracleSeed, probes[i].sql, got, want)
			}
		}
	})
}

var (
	// Go's maths library may differ from C's in the last digits.
	inexact = regexp.MustCompile(`^(a?(sin|cos|tan)h?|cot|atan2|cbrt|\|\|/|exp|ln|log|log10|pow|power|\^)$`)
	// PostgreSQL converts the case of ASCII alone under collation C.
	changesCase = regexp.MustCompile(`^(lower|upper|initcap|!?~~?\*)$`)
)

func agrees(p probe, got, want string) bool {
	switch {
	case got == want:
		return true
	case p.Type.Is(types.Float8) && inexact.MatchString(p.Name()):
		a, errA := strconv.ParseFloat(got, 64)
		b, errB := strconv.ParseFloat(want, 64)
		return errA == nil && errB == nil && math.Abs(a-b) <= 1e-9*max(math.Abs(b), 1e-300)
	case p.Name() == "to_char" && (strings.HasSuffix(want, "NaN") || strings.HasSuffix(want, "#.")):
		return strings.HasPrefix(got, want) // PostgreSQL loses the rest of the pattern after these
	case p.Type == types.Of(types.Char):
		return got == strings.TrimRight(want, " ") // only char(n) is padded again
	case p.Type.Is(types.Numeric) && !strings.HasPrefix(want, "error") && want != "NULL":
		within38Digits, err := types.ParseDecimal([]byte(want))
		return err == nil && got == within38Digits.String() || err != nil && got == "error 22003"
	}
	return false
}

// literal returns a random constant of type t.
func (o *oracle) literal(t types.Type, samples []string) probe {
	for {
		text := o.sample(t, samples)
		v := vec.New(t)
		if o.IntN(25) == 0 {
			return probe{"NULL::" + typeName(t), expr.Null(t)}
		} else if form.ParseText(v, []byte(text), time.UTC) == nil {
			return probe{quote(string(form.AppendText(nil, v, 0, time.UTC))) + "::" + typeName(t), expr.Constant(v, 0)}
		}
	}
}

func typeName(t types.Type) string {
	if t.ID == types.Char && !t.Sized {
		return strings.Replace(t.String(), "character", "bpchar", 1)
	}
	return t.String()
}

func (o *oracle) call(f *fn.Function) (probe, error) {
	bound, declared := pick(o.Rand, []types.Type{int4, text, numeric}), slices.Clone(f.Args)
	for f.Variadic && o.IntN(2) == 0 {
		declared = append(declared, declared[len(declared)-1])
	}
	var texts []string
	var args []*expr.Expr
	for i, t := range declared {
		switch t {
		case fn.Any:
			t = bound
		case fn.AnyArray:
			t = types.ArrayOf(bound)
		case fn.Anything:
			t = types.Of(pick(o.Rand, []types.ID{types.Int4, types.Bool, types.Float8, types.Date, types.Numeric}))
		}
		arg := o.literal(t, samplesFor(f, i, t))
		texts, args = append(texts, "("+arg.sql+")"), append(args, arg.Expr)
	}
	e, err := expr.Call(f.Name, args...)
	return probe{spell(f.Name, texts), e}, err
}

func spell(name string, args []string) string {
	list := strings.Join(args, ", ")
	switch {
	case name == "array":
		return "ARRAY[" + list + "]"
	case name == "subscript" || name == "slice":
		return args[0] + "[" + strings.Join(args[1:], ":") + "]"
	case name == "nullif" || name == "greatest" || name == "least":
		return name + "(" + list + ")"
	case strings.HasPrefix(name, "is ") && len(args) == 1:
		return args[0] + " " + name
	case name == "not" || name == "is distinct from" || !unicode.IsLetter(rune(name[0])):
		return strings.Join(slices.Insert(args, len(args)-1, name), " ")
	}
	return "pg_catalog." + name + "(" + list + ")"
}

// The functions of dates, times and JSON take patterns, units and paths, and are
// compared by the tests beside them.
func comparedElsewhere(f *fn.Function) bool {
	return !fn.IsComparison(f.Name) && slices.ContainsFunc(append(slices.Clone(f.Args), f.Result), func(t types.Type) bool {
		category := fn.CategoryOf(t)
		return category == fn.Datetimes || category == fn.Timespans || t.ID == types.JSON || t.ID == types.JSONB
	})
}

func TestFunctionsAgreeWithPostgres(t *testing.T) {
	o := newOracle(t)
	for _, name := range fn.Names() {
		for _, f := range fn.Overloads(name) {
			if f.Volatility <= fn.Zoned && !comparedElsewhere(f) {
				o.check(t, f.ID(), func() (probe, error) { return o.call(f) })
			}
		}
	}
}

func TestCastsAgreeWithPostgres(t *testing.T) {
	o := newOracle(t)
	all := []types.Type{types.ArrayOf(int4), types.ArrayOf(text), types.ArrayOf(numeric)}
	for id := types.Bool; id <= types.JSONB; id++ {
		all = append(all, types.Of(id))
	}
	sized := []types.Type{
		{ID: types.Numeric, Sized: true, Precision: 6, Scale: 2}, {ID: types.Numeric, Sized: true, Precision: 4, Scale: -1},
		{ID: types.Varchar, Sized: true, Precision: 3}, {ID: types.Char, Sized: true, Precision: 3},
		{ID: types.Varchar, Array: true, Sized: true, Precision: 1}, {ID: types.Timestamp, Sized: true, Precision: 1},
	}
	for _, from := range all {
		for _, to := range slices.Concat(all, sized) {
			if !fn.CanCast(from, to, fn.Explicit) {
				if got := o.ask(t, []probe{{sql: "NULL::" + typeName(from) + "::" + typeName(to)}}); got[0] != "error 42846" {
					t.Errorf("PostgreSQL casts %s to %s", from, to)
				}
				continue
			}
			o.check(t, fmt.Sprint(from, " to ", to), func() (probe, error) {
				var spellings []string
				if fn.CategoryOf(from) == fn.Strings {
					spellings = []string{o.sample(to.Unsized(), nil)}
				}
				arg := o.literal(from, spellings)
				e, err := expr.Cast(arg.Expr, to, fn.Explicit)
				return probe{"(" + arg.sql + ")::" + typeName(to), e}, err
			})
		}
	}
}

func TestResolutionAgreesWithPostgres(t *testing.T) {
	o := newOracle(t)
	var operands []probe
	for _, id := range []types.ID{types.Int2, types.Int4, types.Int8, types.Float4, types.Float8, types.Numeric, types.Text, types.Varchar, types.Char, types.Bool, types.Bytea} {
		operands = append(operands, probe{"NULL::" + typeName(types.Of(id)), expr.Null(types.Of(id))})
	}
	operands = append(operands, probe{"NULL", expr.Null(types.Of(types.Unknown))}, probe{"NULL::int4[]", expr.Null(types.ArrayOf(int4))})
	var probes []probe
	var ours []string
	add := func(name string, texts []string, args ...*expr.Expr) {
		e, err := expr.Call(name, args...)
		if probes = append(probes, probe{sql: "pg_typeof(" + spell(name, texts) + ")"}); err != nil {
			ours = append(ours, "error "+string(sql.AsError(err).Code))
		} else {
			ours = append(ours, e.Type.String())
		}
	}
	for _, a := range operands {
		for _, name := range []string{"abs", "round", "sqrt", "length", "md5", "upper", "to_hex", "quote_literal"} {
			add(name, []string{a.sql}, a.Expr)
		}
		for _, b := range operands {
			for _, name := range []string{"*", "%", "^", "=", "||", "round", "mod", "greatest", "left"} {
				add(name, []string{a.sql, b.sql}, a.Expr, b.Expr)
			}
		}
	}
	for i, want := range o.ask(t, probes) {
		if ours[i] != want && (want != "error 42846" || ours[i] != "error 42804") {
			t.Errorf("%s = %s, want %s", probes[i].sql, ours[i], want)
		}
	}
}
