// Package webhook posts a changelog to an HTTP service, in order and at least once.
//
// A request is a JSON array of changes of one epoch. Its Idempotency-Key is a hash
// of the sink, the epoch, its place in the epoch and its body. So a repeat has
// the key of the first, and no two requests that differ share one.
//
// Another number of workers computes an epoch again in another order, so updates
// are sorted. Else a service could take an old one for new, and skip the repeat
// of the one that has replaced it. Append-only rows keep their order.
//
// Nothing can fence a request. A deposed leader may still send the one that it had
// begun, which is then a repeat of one of its successor's.
package webhook

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"freshet/exec/connector"
	"freshet/exec/connector/web"
	"freshet/exec/format"
	"freshet/exec/format/codec"
	"freshet/sql"
	"freshet/sql/catalog"
	"freshet/sql/option"
	"freshet/sql/vec"
)

const (
	defaultBatchRows = 1000
	// batchBytes ends a request early, unless one change is larger by itself.
	batchBytes = 512 << 10
	// An epoch is sorted in runs of sortBytes.
	sortBytes = 32 << 20
)

type sink struct {
	*web.Endpoint
	token     string
	output    *format.MessageOutput
	upsert    bool
	sorts     bool
	batchRows int

	ctx     context.Context
	epoch   uint64
	sent    int // requests of the epoch
	body    []byte
	changes int // in body

	held []element // not yet in a request
	text []byte
}

// element is where one change is in sink.text.
type element struct {
	start, end int
	removes    bool
}

// New reads the options of a webhook sink, and returns it unopened.
func New(env connector.Env, r *catalog.Relation, token string, options *option.Reader, zone *time.Location) (connector.Sink, error) {
	if encoding := r.Connector.Encode; encoding != "" && encoding != "json" {
		return nil, sql.Errorf(sql.FeatureNotSupported, sql.NoPos, "a webhook cannot send ENCODE %s", strings.ToUpper(encoding)).WithHint("Use ENCODE JSON.")
	}
	s := &sink{token: token, sorts: !r.AppendOnly, upsert: r.Connector.Format == "upsert", batchRows: int(options.Int("batch_rows", defaultBatchRows, 1, 1_000_000))}
	var err error
	if s.output, err = codec.NewMessageOutput(r, r.Name, options, zone); err != nil {
		return nil, err
	}
	if s.Endpoint, err = web.Read(env, options, 1); err != nil {
		return nil, err
	}
	return s, nil
}

// Check implements connector.RemoteSink.
func (s *sink) Check(ctx context.Context) error { return s.Reach(ctx) }

// Forgets marks the type: the service is not asked what it has.
func (s *sink) Forgets() {}

// Open implements connector.Sink.
func (s *sink) Open(ctx context.Context) (uint64, error) {
	s.ctx = ctx
	return 0, s.output.Prepare(ctx)
}

// Write implements connector.Sink.
func (s *sink) Write(epoch uint64, changes *vec.Batch) error {
	s.epoch = epoch
	return s.output.Encode(epoch, changes, s.add)
}

// EndEpoch implements connector.Sink.
func (s *sink) EndEpoch(epoch uint64) error {
	s.epoch = epoch
	err := s.output.EndEpoch(epoch, s.add)
	if err == nil {
		err = s.release()
	}
	if err == nil {
		err = s.post()
	}
	s.sent = 0
	return err
}

func (s *sink) add(key, value []byte) error {
	if value == nil && !s.upsert {
		return nil // a tombstone that only serves a log's compaction
	}
	start := len(s.text)
	if s.upsert {
		s.text = append(appendOrNull(append(appendOrNull(append(s.text, `{"key":`...), key), `,"value":`...), value), '}')
	} else {
		s.text = append(s.text, value...)
	}
	s.held = append(s.held, element{start, len(s.text), s.output.Removes()})
	if s.sorts && len(s.text) < sortBytes {
		return nil
	}
	return s.release()
}

// release moves the held elements into requests, and posts those that are full.
func (s *sink) release() error {
	slices.SortFunc(s.held, func(a, b element) int {
		switch {
		case a.removes == b.removes:
			return bytes.Compare(s.text[a.start:a.end], s.text[b.start:b.end])
		case a.removes:
			return -1
		}
		return 1
	})
	for _, e := range s.held {
		if s.changes == s.batchRows || len(s.body)+e.end-e.start > batchBytes {
			if err := s.post(); err != nil {
				return err
			}
		}
		s.body, s.changes = append(append(s.body, ','), s.text[e.start:e.end]...), s.changes+1
	}
	if s.held, s.text = s.held[:0], s.text[:0]; cap(s.text) > batchBytes {
		s.held, s.text = nil, nil
	}
	return nil
}

func appendOrNull(dst, value []byte) []byte {
	if value == nil {
		return append(dst, "null"...)
	}
	return append(dst, value...)
}

func (s *sink) post() error {
	if s.changes == 0 {
		return nil
	}
	body := append(s.body, ']') // the transport may still read it after Do, so it is not reused
	body[0], s.body, s.changes = '[', nil, 0
	key := sha256.New()
	fmt.Fprintln(key, s.token, s.epoch, s.sent)
	key.Write(body)
	s.sent++
	answer, err := s.Do(s.ctx, web.Request{Method: http.MethodPost, URL: s.URL, Body: body, Header: http.Header{
		"Content-Type":    {"application/json"},
		"Idempotency-Key": {hex.EncodeToString(key.Sum(nil)[:16])},
		"Freshet-Epoch":   {strconv.FormatUint(s.epoch, 10)},
	}})
	if err != nil {
		return err
	}
	return s.Refusal(answer)
}

// Due returns a time long past, since each epoch is delivered when it ends.
func (s *sink) Due() time.Time { return time.Time{} }

// Commit has nothing left to do.
func (s *sink) Commit() error { return nil }
