package httplookup

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"freshet/exec/connector"
	"freshet/sql/catalog"
	"freshet/sql/form"
	"freshet/sql/option"
	"freshet/sql/types"
	"freshet/sql/vec"
)

var text = types.Of(types.Text)

func open(t testing.TB, address string) *service {
	r := &catalog.Relation{
		Kind: catalog.LookupTable, Connector: &catalog.Connector{Name: "http"}, Keyed: true, Key: []int{1, 0},
		Columns: []catalog.Column{{Name: "a", Type: text}, {Name: "b", Type: text}, {Name: "v", Type: types.Of(types.Int4)}},
	}
	options := option.Read(option.Set{"url": address})
	opened, err := New(connector.Env{}, r, options, time.UTC)
	if err = errors.Join(err, options.Finish()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(opened.Close)
	s, _ := opened.(*service)
	return s
}

func keysOf(values ...string) *vec.Batch {
	keys := vec.NewBatch([]types.Type{text, text})
	for i, value := range values {
		keys.Cols[i%2].AppendString(value)
	}
	keys.Weights = make([]int64, len(values)/2)
	return keys
}

func TestAnswers(t *testing.T) {
	for _, c := range []struct {
		path       string
		status     int
		body, want string
	}{
		{"/{b}/{a}", 200, "\uFEFF{\n\"V\": 7\n}", "(y,x,7)"},
		{"/{b}/{a}", 404, "gone", "absent"},
		{"/{b}/{a}", 200, `{"v": "many"}`, "bad"},
		{"/{b}/{a}", 200, `[{"v": 1}]`, "bad"},
		{"/{b}/{a}", 200, `{"v": 1`, "failure"},
		{"/{b}/{a}", 204, "", "failure"},
		{"/{b}/{a}", 302, "{}", "failure"},
		{"/{b}/{a}", 429, "{}", "throttled"},
		{"/", 200, `[null, {"a": "y", "b": "x", "v": 7}]`, "(y,x,7)"},
		{"/", 200, `[]`, "absent"},
		{"/", 200, `[{"a": "y", "b": "x", "v": 1.5}]`, "bad"},
		{"/", 200, `[{"a": "y", "b": "x"}, {"a": "y", "b": "x"}]`, "bad"},
		{"/", 200, `[{"a": "Y", "b": "x"}]`, "failure"},
		{"/", 200, `[{"v": 7}]`, "failure"},
		{"/", 200, `null`, "failure"},
		{"/", 404, `[]`, "failure"},
	} {
		far := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			if got := r.Method + r.RequestURI + string(body); got != "GET/x/y" && got != `POST/[{"b":"x","a":"y"}]` {
				t.Errorf("the request is %s", got)
			}
			w.WriteHeader(c.status)
			fmt.Fprint(w, c.body)
		}))
		s, got := open(t, far.URL+c.path), "absent"
		switch answers, err := s.Fetch(t.Context(), keysOf("x", "y")); {
		case errors.As(err, new(*connector.Throttled)):
			got = "throttled"
		case err != nil:
			got = "failure"
		case answers[0].Bad != nil:
			got = "bad"
		case answers[0].Row != nil:
			row := vec.NewBatch(s.relation.Types())
			vec.DecodeRow(row.Cols, answers[0].Row)
			got = string(form.AppendRecord(nil, row.Cols, 0, time.UTC))
		}
		if far.Close(); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

// A value stays one segment or one parameter, whatever it holds.
func FuzzTemplate(f *testing.F) {
	for _, value := range []string{".", "..", "../x", "a b+c", "?&=#", "%2e", "é", "{a}", ""} {
		f.Add(value)
	}
	address, err := parseTemplate("http://127.0.0.1/é x/{b}/end?q={a}&r=1", []string{"b", "a"})
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, value string) {
		u, err := address.expand(keysOf(value, value), time.UTC)
		if (err != nil) != (value == "") {
			t.Fatal(u, err)
		} else if err != nil {
			return
		}
		path, _, _ := strings.Cut(u.RequestURI(), "?")
		segments := strings.Split(path, "/")
		if got, _ := url.PathUnescape(segments[2]); len(segments) != 4 || got != value || strings.Trim(segments[2], ".") == "" {
			t.Errorf("the path is %s", path)
		}
		if query := u.Query(); len(query) != 2 || query.Get("q") != value {
			t.Errorf("the query is %s", u.RawQuery)
		}
	})
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte(`[{"a":"y","b":"x","v":7},null]`))
	f.Add([]byte(`[{"b":"z","a":"y","v":[]}, 1]`))
	s := open(f, "http://127.0.0.1/")
	f.Fuzz(func(t *testing.T, body []byte) {
		if answers, err := s.decode(t.Context(), keysOf("x", "y", "z", "y"), body); err == nil && len(answers) != 2 {
			t.Errorf("%d answers", len(answers))
		}
	})
}
