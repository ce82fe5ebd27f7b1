package codec

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"freshet/sql"
	"freshet/sql/option"
)

// mockRegistry answers as Confluent's schema registry does.
type mockRegistry struct {
	url string

	mu       sync.Mutex
	schemas  []string // by ID - 1, each as the answer to a request for it
	subjects map[string]int
	requests int
	status   int // if set, of every answer
}

func startRegistry(t testing.TB) *mockRegistry {
	m := &mockRegistry{subjects: map[string]int{}}
	server := httptest.NewServer(m)
	t.Cleanup(server.Close)
	m.url = server.URL
	return m
}

func (m *mockRegistry) options() option.Set {
	return option.Set{"schema.registry": m.url, "schema.registry.username": "me", "schema.registry.password": "sesame"}
}

func (m *mockRegistry) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.requests++
	fail := func(status, code int) {
		w.WriteHeader(status)
		fmt.Fprintf(w, `{"error_code":%d,"message":"failure %d"}`, code, code)
	}
	path := strings.Split(r.URL.Path, "/")
	id, _ := strconv.Atoi(path[len(path)-1])
	if path[1] == "subjects" {
		id = m.subjects[path[2]]
	}
	switch _, password, _ := r.BasicAuth(); {
	case m.status != 0:
		fail(m.status, m.status)
	case password != "sesame":
		fail(401, 401)
	case r.Method == http.MethodPost:
		var body struct{ Schema string }
		if json.NewDecoder(r.Body).Decode(&body) != nil || !json.Valid([]byte(body.Schema)) {
			fail(422, 42201)
			return
		}
		fmt.Fprintf(w, `{"id":%d}`, m.add(path[2], body.Schema, ""))
	case id >= 1 && id <= len(m.schemas):
		fmt.Fprint(w, m.schemas[id-1])
	case path[1] == "subjects":
		fail(404, 40401)
	default:
		fail(404, 40403)
	}
}

func (m *mockRegistry) add(subject, schema, more string) int {
	quoted, _ := json.Marshal(schema)
	m.schemas = append(m.schemas, fmt.Sprintf(`{"schema":%s%s}`, quoted, more))
	m.subjects[subject] = len(m.schemas)
	return len(m.schemas)
}

func (m *mockRegistry) answerWith(status int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.status = status
}

// framed returns a message of whole numbers, strings with their length, and raw bytes.
func framed(id int, parts ...any) []byte {
	data := binary.BigEndian.AppendUint32([]byte{0}, uint32(id))
	for _, part := range parts {
		switch part := part.(type) {
		case int:
			data = binary.AppendVarint(data, int64(part))
		case string:
			data = append(binary.AppendVarint(data, int64(len(part))), part...)
		case []byte:
			data = append(data, part...)
		}
	}
	return data
}

func record(fields string) string {
	return `{"type":"record","name":"R","namespace":"n","fields":[` + fields + `]}`
}

func TestAvroSchemasEvolve(t *testing.T) {
	m := startRegistry(t)
	old := m.add("topic-value", record(`{"name":"id","type":"int"},{"name":"name","type":"string"}`), "")
	m.add("colour", `{"type":"enum","name":"n.Colour","symbols":["red","blue"]}`, "")
	newer := m.add("topic-value", record(`{"name":"skipped","type":{"type":"map","values":["null","R"]}},{"name":"title","aliases":["name"],"type":["Colour","null","long"]},
		{"name":"ID","type":"long"},{"name":"at","type":{"type":"long","logicalType":"timestamp-millis"}},
		{"name":"price","type":{"type":"fixed","name":"P","size":2,"logicalType":"decimal","precision":4,"scale":1}},
		{"name":"extra","type":{"type":"record","name":"E","fields":[{"name":"d","type":{"type":"array","items":{"type":"int","logicalType":"date"}}},{"name":"b","type":"bytes"}]}}`),
		`,"references":[{"name":"n.Colour","subject":"colour","version":1}]`)
	bareKey, proto := m.add("topic-key", `"long"`, ""), m.add("other", "message M {}", `,"schemaType":"PROTOBUF"`)
	decode := messageDecoder(t, table(t, "upsert", "avro", "id int4, name text, at timestamptz, price numeric, extra jsonb", m.options()), time.UTC)
	rest := []any{1500, []byte{0xff, 0x85}, -2, 2, 0, 1, 0, "z"}

	expect(t, decode(nil, framed(old, 1, "a")), "+(1,a,,,)")
	expect(t, decode(nil, framed(newer, slices.Concat([]any{1, "k", 0, 0, 0, 1, 2}, rest)...)),
		`+(2,blue,"1970-01-01 00:00:01.5+00",-12.3,"{""b"": ""\\\\x7a"", ""d"": [""1970-01-01"", ""1970-01-02""]}")`)
	expect(t, decode(nil, framed(newer, slices.Concat([]any{0, 1, 1 << 40}, rest)...)), `!column "id": integer out of range`)
	expect(t, decode(framed(bareKey, 2), nil), "-(2,,,,)")
	expect(t, decode([]byte("3"), nil), "-(3,,,,)")
	expect(t, decode(nil, framed(old, 1)), "!does not fit")
	expect(t, decode(nil, framed(old, 1, "a", 0)), "!does not fit")
	expect(t, decode(nil, framed(99)), "!no schema 99")
	expect(t, decode(nil, framed(proto)), "!PROTOBUF")
	expect(t, decode(nil, []byte(`{"id":1}`)), "!zero byte")
}

func TestRegistryOutageIsNoFaultOfTheMessage(t *testing.T) {
	m := startRegistry(t)
	id := m.add("topic-value", record(`{"name":"id","type":"int"}`), "")
	decode := messageDecoder(t, table(t, "plain", "avro", "id int4", m.options()), time.UTC)
	m.answerWith(http.StatusServiceUnavailable)
	if got := decode(nil, framed(id, 1)); len(got) != 1 || !strings.HasPrefix(got[0], "?schema registry") || m.requests < 2 {
		t.Errorf("got %q after %d requests", got, m.requests)
	}
	m.answerWith(0)
	expect(t, decode(nil, framed(id, 1)), "+(1)")
	m.answerWith(http.StatusServiceUnavailable)
	expect(t, decode(nil, framed(id, 2)), "+(2)")
}

func TestRegistryChecks(t *testing.T) {
	m := startRegistry(t)
	check := func(formatName, password string, want sql.Code) {
		t.Helper()
		options := m.options()
		options["schema.registry.password"] = password
		in, err := NewMessageInput(table(t, formatName, "avro", "id int4", nil), "topic", option.Read(options), time.UTC)
		must(t, err)
		if err := in.Check(t.Context()); (err == nil) != (want == "") || err != nil && sql.AsError(err).Code != want {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	check("plain", "sesame", "")
	check("plain", "wrong", sql.InvalidAuthorization)
	m.add("topic-value", record(`{"name":"id","type":"int"}`), "")
	check("plain", "sesame", "")
	check("debezium", "sesame", sql.DatatypeMismatch)
	m.add("topic-value", record(`{"name":"other","type":"int"}`), "")
	check("plain", "sesame", sql.DatatypeMismatch)

	m.answerWith(http.StatusConflict)
	out, err := NewMessageOutput(table(t, "upsert", "avro", "id int4", nil), "topic", option.Read(m.options()), time.UTC)
	must(t, err)
	if err := out.Prepare(t.Context()); err == nil || !strings.Contains(sql.AsError(err).Hint, "compatible") {
		t.Errorf("got %v", err)
	}
}
