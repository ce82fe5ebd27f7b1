package codec

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"freshet/sql/option"
)

func event(op, before, after string) []byte {
	return fmt.Appendf(nil, `{"before":%s,"after":%s,"source":{"connector":"postgresql"},"op":%q,"ts_ms":1,"transaction":null}`, before, after, op)
}

func TestDebeziumEvents(t *testing.T) {
	decode := messageDecoder(t, table(t, "debezium", "json", "id int4, v text, n int4[]", nil), time.UTC)
	key := []byte(`{"schema":{"type":"struct","fields":[{"type":"int32","field":"id"}]},"payload":{"id":5}}`)
	expect(t, decode(nil, event("r", "null", `{"id":1,"v":"a"}`)), "+(1,a,)")
	expect(t, decode(nil, event("u", `{"id":1,"n":"bad"}`, `{"id":1,"v":"b"}`)), "+(1,b,)")
	expect(t, decode(nil, event("u", `{"id":1,"v":"b"}`, `{"id":2,"v":"b"}`)), "-(1,,)", "+(2,b,)")
	expect(t, decode(nil, event("d", `{"id":2,"v":""}`, "null")), "-(2,,)")
	expect(t, decode(key, event("d", "null", "null")), "-(5,,)")
	expect(t, decode(key, nil), "-(5,,)")
	expect(t, decode(key, []byte(`{"schema":null,"payload":null}`)), "-(5,,)")
	expect(t, decode([]byte(`{"other":1}`), nil))
	expect(t, decode(nil, []byte("null")))
	expect(t, decode(nil, event("m", "null", "null")))
	expect(t, decode(nil, event("d", "null", "null")), "!no key")
	expect(t, decode(nil, event("t", "null", "null")), "!truncated")
	expect(t, decode(nil, []byte(`{"id":1}`)), "!not a Debezium event")
	numbers := strings.ReplaceAll(fmt.Sprintf("%d", []byte("__debezium_unavailable_value")), " ", ",")
	for _, after := range []string{`{"id":1,"v":"__debezium_unavailable_value"}`, `{"id":1,"n":` + numbers + `}`} {
		expect(t, decode(nil, event("u", "null", `{"id":1,"v":"sets the shape"}`)), `+(1,"sets the shape",)`)
		expect(t, decode(nil, event("u", "null", after)), "!REPLICA IDENTITY FULL")
	}
}

func TestDebeziumValues(t *testing.T) {
	const debezium, connect = `"type":"int64","name":"io.debezium.time.`, `"type":"int64","name":"org.apache.kafka.connect.data.`
	const decimal = `"type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"3"}`
	for _, c := range []struct{ typ, field, options, value, want string }{
		{"date", debezium + `Date"`, "", "19782", "2024-02-29"},
		{"date", "", "", "-1", "1969-12-31"},
		{"text", debezium + `Date"`, "", "19782", "2024-02-29"},
		{"timestamp", debezium + `Timestamp"`, "", "1500", `"1970-01-01 00:00:01.5"`},
		{"timestamp", debezium + `MicroTimestamp"`, "timestamp_unit=seconds", "1500000", `"1970-01-01 00:00:01.5"`},
		{"timestamp", debezium + `NanoTimestamp"`, "", "-1500000000", `"1969-12-31 23:59:58.5"`},
		{"timestamptz", connect + `Timestamp"`, "", "1000", `"1970-01-01 00:00:01+00"`},
		{"timestamptz", `"type":"string","name":"io.debezium.time.ZonedTimestamp"`, "", `"2024-01-01T00:00:00.000000Z"`, `"2024-01-01 00:00:00+00"`},
		{"timestamp", "", "", "1500000", "!timestamp_unit"},
		{"timestamp", "", "timestamp_unit=microseconds", "1500000", `"1970-01-01 00:00:01.5"`},
		{"time", debezium + `MicroTime"`, "", "3600000000", "01:00:00"},
		{"time", "", "", "3600000", "!unit"},
		{"interval", "", "", "90000000", "00:01:30"},
		{"numeric", decimal, "", `"+y4="`, "-1.234"},
		{"text", decimal, "", `"BNI="`, "1.234"},
		{"numeric", decimal, "", "1.234", "1.234"},
		{"numeric", `"type":"string"`, "", `"1234"`, "1234"},
		{"numeric", "", "", `{"scale":2,"value":"BNI="}`, "12.34"},
		{"numeric", "", "", `"12.34"`, "12.34"},
		{"money", "", "", `"BNI="`, "!decimal.handling.mode"},
		{"money", "", "", `"1234"`, "!decimal.handling.mode"},
		{"money", "", "decimal.handling.mode=precise", `"BNI="`, "12.34"},
		{"money", "", "decimal.handling.mode=string", `"1234"`, "1234.00"},
		{"numeric", "", "decimal.handling.mode=precise", `"BNI="`, "!scale"},
		{"bytea", "", "", `"AP8="`, `"\\x00ff"`},
		{"bytea", "", "binary.handling.mode=hex", `"00ff"`, `"\\x00ff"`},
		{"bytea", `"type":"bytes"`, "", `"X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="`, "!placeholder"},
		{"jsonb", "", "", `"[1,2]"`, `"[1, 2]"`},
		{"jsonb", "", "", `"__debezium_unavailable_value"`, "!placeholder"},
		{"date[]", `"type":"array","items":{` + debezium + `Date"}`, "", "[0,null]", `"{1970-01-01,NULL}"`},
	} {
		options := option.Set{}
		if name, value, ok := strings.Cut(c.options, "="); ok {
			options[name] = value
		}
		value := event("c", "null", `{"id":1,"v":`+c.value+`}`)
		if c.field != "" {
			value = fmt.Appendf(nil, `{"schema":{"type":"struct","fields":[{"type":"struct","field":"after","fields":[{"field":"v",%s}]}]},"payload":%s}`, c.field, value)
		}
		if c.want[0] != '!' {
			c.want = "+(1," + c.want + ")"
		}
		decode := messageDecoder(t, table(t, "debezium", "json", "id int4, v "+c.typ, options), time.UTC)
		for range 2 { // the second time by its shape
			expect(t, decode(nil, value), c.want)
		}
	}
}

func TestDebeziumInAvro(t *testing.T) {
	m := startRegistry(t)
	row := `{"type":"record","name":"Value","fields":[{"name":"id","type":"int"},
		{"name":"t","type":{"type":"long","connect.name":"io.debezium.time.MicroTimestamp"}},
		{"name":"n","type":{"type":"record","name":"V","connect.name":"io.debezium.data.VariableScaleDecimal","fields":[{"name":"scale","type":"int"},{"name":"value","type":"bytes"}]}}]}`
	id := m.add("topic-value", record(`{"name":"before","type":["null",`+row+`]},{"name":"after","type":["null","Value"]},{"name":"op","type":"string"}`), "")
	decode := messageDecoder(t, table(t, "debezium", "avro", "id int4, t timestamp, n numeric", m.options()), time.UTC)
	expect(t, decode(nil, framed(id, 1, 1, 0, 0, "", 1, 2, 1500000, 2, "\x04\xd2", "u")), "-(1,,)", `+(2,"1970-01-01 00:00:01.5",12.34)`)
}

func TestUpsertKeys(t *testing.T) {
	decode := messageDecoder(t, table(t, "upsert", "json", "k text, v int4", nil), time.UTC)
	for _, key := range []string{`{"k":"a","v":"unused"}`, `"a"`, `a`, "{\n \"K\": \"a\"\n}"} {
		expect(t, decode([]byte(key), nil), "-(a,)")
		expect(t, decode([]byte(key), []byte(`{"v":1}`)), "+(a,1)")
	}
	expect(t, decode(nil, nil), "!no key")
	plain := messageDecoder(t, table(t, "plain", "json", "v int4", nil), time.UTC)
	expect(t, plain(nil, []byte("[{\"v\":1},\n{\"v\":\"x\"},{\"v\":2}]")), "+(1)", "+(2)", `!column "v"`)
	expect(t, plain([]byte("a"), nil), "!FORMAT UPSERT")
}

// FuzzMessages holds JSON to the standard library's reading, whatever its white space.
func FuzzMessages(f *testing.F) {
	f.Add([]byte(`1`), []byte("{\n \"id\": 1,\n \"v\": \"a\\n\"\n}"))
	f.Add([]byte(nil), []byte("{\"v\"\n:\n\"\"\n}\n"))
	f.Add([]byte(`{"id":1}`), event("u", `{"id":1}`, `{"id":2,"n":"BNI=","d":[1]}`))
	f.Add(framed(1, 1), framed(1, 1, 1, "a", 1, "k", 1, 2, 0, 0, 0))
	m := startRegistry(f)
	m.add("topic-value", record(`{"name":"id","type":"int"},{"name":"v","type":["null","string"]},{"name":"j","type":{"type":"map","values":["null","R"]}}`), "")
	const columns = "id int4, v text, n numeric, d date[], j jsonb"
	f.Fuzz(func(t *testing.T, key, value []byte) {
		messageDecoder(t, table(t, "debezium", "json", columns, nil), time.UTC)(key, value)
		messageDecoder(t, table(t, "upsert", "csv", columns, nil), time.UTC)(key, value)
		messageDecoder(t, table(t, "upsert", "avro", columns, m.options()), time.UTC)(key, value)
		var members map[string]json.RawMessage
		var text string
		if json.Unmarshal(value, &members) != nil || len(value) > 1000 || json.Unmarshal(members["v"], &text) != nil || strings.ContainsAny(text, "\x00\uFFFD") {
			return
		}
		decode := messageDecoder(t, table(t, "plain", "json", "v text", nil), time.UTC)
		expect(t, decode(nil, value), decode(nil, fmt.Appendf(nil, `{"v":%s}`, members["v"]))...)
	})
}
