package web

import (
	"cmp"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"freshet/exec"
	"freshet/sql"
	"freshet/sql/catalog"
	"freshet/sql/option"
	"freshet/sql/parse"
)

const (
	// maxBodyBytes bounds a body, both as it is sent and once it is decompressed.
	// It is read whole, so that a slow client holds no transaction open.
	maxBodyBytes     = 32 << 20
	maxBufferedBytes = 256 << 20 // of all requests
	maxKeyBytes      = 255
)

// encodings has no media type that a form on a web page can send.
var encodings = map[string]string{
	"application/json": "json", "application/x-ndjson": "json", "application/ndjson": "json",
	"application/jsonl": "json", "application/x-jsonlines": "json", "text/csv": "csv",
}

type ingestReply struct {
	Rows     int64    `json:"rows"`
	Rejected int64    `json:"rejected"`
	Repeated bool     `json:"repeated,omitzero"`
	Warnings []string `json:"warnings,omitzero"`
}

func (s *Server) ingest(ctx context.Context, w http.ResponseWriter, r *http.Request, user catalog.UserID) error {
	l, err := s.newLoad(r, user)
	if err != nil {
		return err
	}
	keys := r.Header.Values("Idempotency-Key")
	if len(keys) > 1 || len(keys) == 1 && (keys[0] == "" || len(keys[0]) > maxKeyBytes) {
		return sql.Errorf(sql.InvalidParameterValue, sql.NoPos, "Idempotency-Key must be given once, with 1 to %d bytes", maxKeyBytes)
	}
	l.body, err = s.readBody(w, r)
	defer s.buffered.Add(-int64(len(l.body)))
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}

	var answer ingestReply
	notice := func(n sql.Notice) {
		answer.Warnings = append(answer.Warnings, strings.TrimSpace(n.Message+". "+n.Detail))
	}
	txn, rows, err := l.run(ctx)
	defer txn.Rollback()
	receipt := exec.Receipt{Rows: rows}
	if keys != nil && l.table != nil {
		receipt.Key = digest(fmt.Appendf(nil, "%d %d %s", user, l.table.ID, keys[0]))
		receipt.Request = digest(fmt.Appendf(digest(l.body), "%s %q", l.encoding, l.options))
		receipt, answer.Repeated, err = txn.CommitOnce(ctx, receipt, err, notice)
	} else if err == nil {
		receipt.Rejected, err = txn.Commit(ctx, notice)
	}
	if errors.Is(err, exec.ErrKeyReused) {
		return &problem{cause: err, status: http.StatusUnprocessableEntity}
	} else if err != nil {
		return err
	}
	answer.Rows, answer.Rejected = receipt.Rows-receipt.Rejected, receipt.Rejected
	reply(w, http.StatusOK, answer)
	return nil
}

func digest(data []byte) []byte {
	sum := sha256.Sum256(data)
	return sum[:16]
}

// newLoad checks all that it can before the body is read.
func (s *Server) newLoad(r *http.Request, user catalog.UserID) (l *load, err error) {
	l = &load{engine: s.engine, user: user, options: option.Set{}, now: time.Now()}
	mediaType, params, _ := mime.ParseMediaType(r.Header.Get("Content-Type")) // a bad one is no known type
	if l.encoding = encodings[mediaType]; l.encoding == "" {
		return nil, unsupportedMedia("Content-Type", mediaType, "application/json, application/x-ndjson or text/csv")
	}
	if charset := strings.ToLower(params["charset"]); !slices.Contains([]string{"", "utf-8", "utf8", "us-ascii"}, charset) {
		return nil, unsupportedMedia("charset", charset, "utf-8")
	}
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return nil, sql.Errorf(sql.InvalidParameterValue, sql.NoPos, "invalid options in the URL: %v", err)
	}
	if params["header"] == "absent" && !query.Has("header") {
		query.Set("header", "false")
	}
	for name, values := range query {
		if l.options[name] = values[0]; len(values) > 1 {
			return nil, sql.Errorf(sql.InvalidParameterValue, sql.NoPos, "option %q specified more than once", name)
		}
	}
	if l.name, err = parse.Name(r.PathValue("table")); err != nil {
		return nil, sql.AsError(err).WithHint("Write the table's name as in SQL, with %%22 for a double quote.")
	}
	_, err = l.open()
	return l, err
}

func unsupportedMedia(what, value, choices string) error {
	cause := sql.Errorf(sql.FeatureNotSupported, sql.NoPos, "%s %q is not supported", what, value).WithHint("Use %s.", choices)
	return &problem{cause: cause, status: http.StatusUnsupportedMediaType}
}

var (
	errTooLarge = sql.Errorf(sql.ProgramLimitExceeded, sql.NoPos, "the body is larger than %d MiB", maxBodyBytes>>20).
			WithHint("Send fewer rows at a time, or use COPY.")
	errBusy = sql.Errorf(sql.ConfigurationLimitExceeded, sql.NoPos, "the requests under way hold %d MiB already", maxBufferedBytes>>20).
		WithHint("Try again shortly.")
)

// readBody adds the length of what it returns, even with an error, to s.buffered.
func (s *Server) readBody(w http.ResponseWriter, r *http.Request) (body []byte, err error) {
	if r.ContentLength > maxBodyBytes {
		return nil, errTooLarge
	}
	in := http.MaxBytesReader(w, r.Body, maxBodyBytes)
	switch encoding := strings.ToLower(strings.Join(r.Header.Values("Content-Encoding"), ", ")); encoding {
	case "", "identity":
	case "gzip", "x-gzip":
		if in, err = gzip.NewReader(in); err != nil {
			return nil, unreadable(err)
		}
	default:
		return nil, unsupportedMedia("Content-Encoding", encoding, "gzip, or none")
	}
	for err == nil {
		var n int
		body = slices.Grow(body, max(4<<10, len(body)/4))
		n, err = in.Read(body[len(body):cap(body)])
		if body = body[:len(body)+n]; s.buffered.Add(int64(n)) > maxBufferedBytes {
			return body, errBusy
		} else if len(body) > maxBodyBytes {
			return body, errTooLarge
		}
	}
	if errors.Is(err, io.EOF) {
		return body, nil
	}
	return body, unreadable(err)
}

func unreadable(err error) error {
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return errTooLarge
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return errTimeout
	}
	return sql.Errorf(sql.BadCopyFileFormat, sql.NoPos, "cannot read the body: %v", err)
}
