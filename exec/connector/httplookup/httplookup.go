// Package httplookup looks rows up in an HTTP service that answers in JSON: with a
// GET for each key, or a POST for a batch of them.
//
// Only a 404 to a GET, or a key that a well-formed answer to a POST leaves out,
// means that there is no row.
package httplookup

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"sync"
	"time"

	"freshet/exec/connector"
	"freshet/exec/connector/web"
	"freshet/exec/format"
	"freshet/sql"
	"freshet/sql/catalog"
	"freshet/sql/form"
	"freshet/sql/option"
	"freshet/sql/types"
	"freshet/sql/vec"
)

type service struct {
	*web.Endpoint
	relation *catalog.Relation
	keyNames []string
	zone     *time.Location
	address  template // without columns for a POST
	limits   connector.LookupLimits
	readers  sync.Pool
}

// New reads the options of a lookup table, and returns it unconnected.
func New(env connector.Env, r *catalog.Relation, options *option.Reader, zone *time.Location) (connector.Lookup, error) {
	if c := r.Connector; c.Format != "" && c.Format != "plain" || c.Encode != "" && c.Encode != "json" {
		return nil, sql.Errorf(sql.FeatureNotSupported, sql.NoPos, "a lookup table reads only FORMAT PLAIN ENCODE JSON").WithHint("Remove the clause.")
	}
	s := &service{relation: r, zone: zone}
	for _, c := range r.Key {
		s.keyNames = append(s.keyNames, r.Columns[c].Name)
	}
	var err error
	if s.address, err = parseTemplate(options.Required("url"), s.keyNames); err != nil {
		options.Invalid("url", err.Error())
	}
	method, defaults := "post", connector.LookupLimits{BatchKeys: 100, InFlight: 16}
	if s.address.columns != nil {
		method, defaults = "get", connector.LookupLimits{BatchKeys: 1, InFlight: 128}
	}
	if options.Choice("method", method, "get", "post") != method {
		options.Invalid("method", "GET for a url with the key's columns in braces, as in /users/{id}, and POST for one without")
	}
	if s.limits = connector.ReadLookupLimits(options, defaults); method == "get" && s.limits.BatchKeys > 1 {
		options.Invalid("batch_keys", "1, since a GET asks for one key")
	}
	input, err := format.NewTextMessageInput(r, options, zone)
	if err != nil {
		return nil, err
	}
	all := make([]int, len(r.Columns))
	for i := range all {
		all[i] = i
	}
	s.readers.New = func() any { return &readers{newReader(input, all, r.Types()), newReader(input, r.Key, r.KeyTypes())} }
	s.Endpoint, err = web.Read(env, options, s.limits.InFlight)
	return s, err
}

func (s *service) Limits() connector.LookupLimits { return s.limits }

func (s *service) Check(ctx context.Context) error { return s.Reach(ctx) }

func (s *service) Fetch(ctx context.Context, keys *vec.Batch) ([]connector.Answer, error) {
	if s.address.columns == nil {
		return s.post(ctx, keys)
	}
	answer, err := s.get(ctx, keys)
	return []connector.Answer{answer}, err
}

var (
	getHeader  = http.Header{"Accept": {"application/json"}}
	postHeader = http.Header{"Accept": {"application/json"}, "Content-Type": {"application/json"}}
)

func (s *service) get(ctx context.Context, key *vec.Batch) (connector.Answer, error) {
	address, err := s.address.expand(key, s.zone)
	if err != nil {
		return bad(nil, err.Error()), nil
	}
	answer, err := s.Try(ctx, web.Request{Method: http.MethodGet, URL: address, Header: getHeader})
	if err != nil || answer.Status == http.StatusNotFound {
		return connector.Answer{}, err
	}
	body, err := s.body(answer)
	if err != nil {
		return connector.Answer{}, err
	}
	r, _ := s.readers.Get().(*readers)
	defer s.readers.Put(r)
	cols, err := r.row.read(ctx, body)
	if err != nil {
		return bad(body, err.Error()), nil
	}
	for i, c := range s.relation.Key { // the answer need not repeat the key
		if v := cols[c]; v.IsNull(0) {
			v.Reset()
			v.AppendFrom(key.Cols[i], 0)
		}
	}
	return connector.Answer{Row: vec.AppendRow(nil, cols, 0)}, nil
}

func (s *service) post(ctx context.Context, keys *vec.Batch) ([]connector.Answer, error) {
	answer, err := s.Try(ctx, web.Request{Method: http.MethodPost, URL: s.URL, Header: postHeader, Body: s.encode(keys)})
	if err != nil {
		return nil, err
	}
	body, err := s.body(answer)
	if err != nil {
		return nil, err
	}
	return s.decode(ctx, keys, body)
}

// encode returns an array of values, or of objects if the key has several columns.
func (s *service) encode(keys *vec.Batch) []byte {
	var body []byte
	for i := range keys.Len() {
		if body = append(body, ','); len(keys.Cols) == 1 {
			body = form.AppendJSON(body, keys.Cols[0], i, s.zone)
			continue
		}
		start := len(body)
		for c, v := range keys.Cols {
			body = form.AppendJSON(append(types.AppendJSONString(append(body, ','), []byte(s.keyNames[c])), ':'), v, i, s.zone)
		}
		body[start], body = '{', append(body, '}')
	}
	body[0] = '['
	return append(body, ']')
}

// decode reads the answer to a POST. A row that belongs to none of the keys fails
// it, or the key that it was meant for would seem to have no row.
func (s *service) decode(ctx context.Context, keys *vec.Batch, body []byte) ([]connector.Answer, error) {
	var objects []json.RawMessage
	if json.Unmarshal(body, &objects) != nil || objects == nil {
		return nil, s.unexpected("what is no array of rows", body)
	}
	places := make(map[string]int, keys.Len())
	for i := range keys.Len() {
		places[string(vec.AppendKey(nil, keys.Cols, i))] = i
	}
	r, _ := s.readers.Get().(*readers)
	defer s.readers.Put(r)
	answers := make([]connector.Answer, keys.Len())
	for _, object := range slices.DeleteFunc(objects, func(o json.RawMessage) bool { return string(o) == "null" }) {
		key, err := r.key.read(ctx, object)
		if err != nil {
			return nil, s.unexpected("a row whose key cannot be read ("+err.Error()+")", object)
		}
		place, asked := places[string(vec.AppendKey(nil, key, 0))]
		if !asked {
			return nil, s.unexpected("a row that has none of the keys that were asked for", object)
		}
		a := &answers[place]
		switch cols, err := r.row.read(ctx, object); {
		case a.Row != nil || a.Bad != nil:
			*a = bad(object, connector.SeveralRows)
		case err != nil:
			*a = bad(object, err.Error())
		default:
			a.Row = vec.AppendRow(nil, cols, 0)
		}
	}
	return answers, nil
}

// body returns the JSON of a successful answer, on one line.
func (s *service) body(answer web.Answer) ([]byte, error) {
	if err := s.Refusal(answer); err != nil {
		return nil, err
	}
	var compact bytes.Buffer
	if json.Compact(&compact, bytes.TrimPrefix(answer.Body, []byte("\uFEFF"))) != nil {
		return nil, s.unexpected("what is no JSON", answer.Body)
	}
	return compact.Bytes(), nil
}

func (s *service) unexpected(what string, body []byte) error {
	return sql.Errorf(sql.IOError, sql.NoPos, "%s answered with %s: %.200q", s.URL.Host, what, body)
}

func bad(data []byte, detail string) connector.Answer {
	return connector.Answer{Bad: &connector.BadRow{Detail: detail, Data: string(data)}}
}

// readers read whole rows, and only their keys.
type readers struct{ row, key *reader }

type reader struct {
	decoder *format.MessageDecoder
	out     format.Decoded
}

func newReader(input format.MessageInput, columns []int, columnTypes []types.Type) *reader {
	return &reader{input.NewDecoder(columns), format.Decoded{Rows: vec.NewBatch(columnTypes)}}
}

// read returns the columns of one row, which are valid until the next call.
func (r *reader) read(ctx context.Context, value []byte) ([]*vec.Vector, error) {
	if value[0] != '{' {
		return nil, errors.New("the row is not a JSON object")
	}
	r.out.Reset()
	if err := r.decoder.Decode(ctx, nil, value, format.Extent{}, &r.out); err != nil {
		return nil, err
	}
	if len(r.out.Malformed) > 0 {
		return nil, errors.New(r.out.Malformed[0].Detail)
	}
	return r.out.Rows.Cols, nil
}
