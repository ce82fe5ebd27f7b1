package fn

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"freshet/sql"
	"freshet/sql/form"
	"freshet/sql/types"
	"freshet/sql/vec"
)

// sample is a call of a function over literals, in a time zone. The name "::t"
// casts to type t, and the name "" only reads and prints its argument.
type sample struct {
	zone, name string
	args       []sampleArg
}

type sampleArg struct {
	types.Type
	text string
	null bool
}

// sampleType reads a name such as int4 or text[].
func sampleType(name string) types.Type {
	name, array := strings.CutSuffix(name, "[]")
	t, _ := types.ByInternalName(name)
	t.Array = array
	return t
}

// result returns a quoted value, NULL or a SQLSTATE.
func (s sample) result(t testing.TB) string {
	zone, err := types.LoadZone(s.zone)
	if err != nil {
		t.Fatal(err)
	}
	switch v, err := s.evaluate(zone); {
	case err != nil:
		return string(sql.AsError(err).Code)
	case v.IsNull(0):
		return "NULL"
	default:
		return strconv.Quote(string(form.AppendText(nil, v, 0, zone)))
	}
}

func (s sample) evaluate(zone *time.Location) (*vec.Vector, error) {
	c := Call{Env: &Env{Zone: zone}, Rows: 1, Constant: make([]bool, len(s.args))}
	var argTypes []types.Type
	for _, a := range s.args {
		v := vec.New(a.Type)
		if a.null {
			v.AppendNull()
		} else if err := form.ParseText(v, []byte(a.text), zone); err != nil {
			return nil, err
		}
		c.Args, argTypes = append(c.Args, v), append(argTypes, a.Type)
	}
	if s.name == "" {
		return c.Args[0], nil
	}
	r, err := Resolve(s.name, argTypes)
	if to, ok := strings.CutPrefix(s.name, "::"); ok {
		r = Resolved{Function: FindCast(argTypes[0], sampleType(to), Explicit), ResultType: sampleType(to)}
	} else if err != nil {
		return nil, err
	}
	c.Out = vec.New(r.ResultType)
	if c.Invoke(r.New(), !r.SeesNulls); len(c.Errors) > 0 {
		return nil, c.Errors[0].Err
	}
	return c.Out, nil
}

var sampleArgPattern = regexp.MustCompile(`([a-z0-9\[\]]+) (?:'([^']*)'|(NULL))`)

// eachSample reads the files testdata/*.samples. Their lines are comments, or
//
//	zone Europe/Berlin
//	name(type 'text', type NULL) => result
func eachSample(t *testing.T, visit func(s sample, line, want string)) {
	files, err := filepath.Glob("testdata/*.samples")
	if err != nil || len(files) == 0 {
		t.Fatal("no samples: ", err)
	}
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		zone := "UTC"
		for line := range strings.SplitSeq(string(text), "\n") {
			if name, ok := strings.CutPrefix(line, "zone "); ok {
				zone = name
			} else if line != "" && !strings.HasPrefix(line, "# ") {
				call, want, _ := strings.Cut(line, " => ")
				name, args, _ := strings.Cut(call, "(")
				s := sample{zone: zone, name: name}
				for _, m := range sampleArgPattern.FindAllStringSubmatch(args, -1) {
					s.args = append(s.args, sampleArg{sampleType(m[1]), m[2], m[3] != ""})
				}
				visit(s, call, want)
			}
		}
	}
}

func TestSamples(t *testing.T) {
	eachSample(t, func(s sample, line, want string) {
		if got := s.result(t); got != want {
			t.Errorf("%s in %s: got %s, want %s", line, s.zone, got, want)
		}
	})
}

func TestClockFunctionsReadTheTransactionStart(t *testing.T) {
	zone, err := types.LoadZone("Asia/Tokyo")
	if err != nil {
		t.Fatal(err)
	}
	env := &Env{Zone: zone, Now: time.Date(2024, 6, 2, 20, 30, 0, 0, time.UTC)}
	for name, want := range map[string]string{
		"now": "2024-06-03 05:30:00+09", "localtimestamp": "2024-06-03 05:30:00", "current_date": "2024-06-03", "localtime": "05:30:00",
	} {
		f := Overloads(name)[0]
		c := Call{Env: env, Rows: 2, Out: vec.New(f.Result)}
		c.Invoke(f.New(), true)
		if got := form.AppendText(nil, c.Out, 1, zone); string(got) != want || f.Volatility != Stable {
			t.Errorf("%s is %s with volatility %d, want %s", name, got, f.Volatility, want)
		}
	}
}

// A kernel's caches must follow its arguments and the session's zone.
func TestKernelFollowsChangingUnitAndZone(t *testing.T) {
	units := vec.New(tText)
	for _, unit := range []string{"day", "month", "fortnight", "day"} {
		units.AppendString(unit)
	}
	const noon = 36 * types.MicrosPerHour
	times := &vec.Vector{Type: tTimestampTZ, Ints: []int64{noon, noon, noon, noon}}
	kernel := ByID("date_trunc(text,timestamptz)timestamptz").New()
	for _, hours := range []int64{0, 3} {
		c := Call{Env: &Env{Zone: types.FixedZone(hours * 3600)}, Rows: 4, Args: []*vec.Vector{units, times}, Out: vec.New(tTimestampTZ)}
		c.Invoke(kernel, true)
		day, month := (24-hours)*types.MicrosPerHour, -hours*types.MicrosPerHour
		if got := c.Out.Ints; got[0] != day || got[1] != month || got[3] != day || len(c.Errors) != 1 || c.Errors[0].Row != 2 {
			t.Errorf("at +%d: got %v and errors %v", hours, got, c.Errors)
		}
	}
}

func FuzzTimePattern(f *testing.F) {
	f.Add("2024-06-02 03:04:05.678 PM -03:30", "YYYY-MM-DD HH12:MI:SS.MS AM TZH:TZM")
	f.Add("Sunday the 2nd of June 2,024", `FXFMDay "the" DDth "of" Month Y,YYY`)
	f.Add("2024 22 7 21", "IYYY IW ID CC")
	f.Fuzz(func(t *testing.T, text, pattern string) {
		for _, s := range []sample{
			{"UTC", "to_date", []sampleArg{{Type: tText, text: text}}},
			{"Europe/Berlin", "to_timestamp", []sampleArg{{Type: tText, text: text}}},
			{"Europe/Berlin", "to_char", []sampleArg{{Type: tTimestampTZ, text: "2024-06-02 15:04:05.678"}}},
			{"UTC", "to_char", []sampleArg{{Type: tInterval, text: "-14 mons 3 days -100:04:05.678"}}},
		} {
			s.args = append(s.args, sampleArg{Type: tText, text: pattern})
			if s.result(t) == string(sql.InternalError) {
				t.Errorf("%s fails without a SQLSTATE", s.name)
			}
		}
	})
}

func BenchmarkTimestampFunctions(b *testing.B) {
	zone, err := types.LoadZone("Europe/Berlin")
	if err != nil {
		b.Fatal(err)
	}
	for name, text := range map[string]string{"to_char": "YYYY-MM-DD", "date_trunc": "hour", "extract": "hour"} {
		b.Run(name, func(b *testing.B) {
			args := []*vec.Vector{vec.New(tText), vec.New(tTimestampTZ)}
			for i := range int64(vec.BatchRows) {
				args[0].AppendString(text)
				args[1].Ints = append(args[1].Ints, (1_700_000_000+i)*types.MicrosPerSecond)
			}
			if name == "to_char" {
				args[0], args[1] = args[1], args[0]
			}
			r, err := Resolve(name, []types.Type{args[0].Type, args[1].Type})
			if err != nil {
				b.Fatal(err)
			}
			kernel, c := r.New(), Call{Env: &Env{Zone: zone}, Rows: vec.BatchRows, Args: args, Out: vec.New(r.ResultType)}
			b.ReportAllocs()
			for b.Loop() {
				c.Invoke(kernel, true)
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*vec.BatchRows), "ns/row")
		})
	}
}
