// Package web is the HTTP client of connectors: their common options, and which
// answers are worth another try.
package web

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"freshet/checkpoint/retry"
	"freshet/exec/connector"
	"freshet/sql"
	"freshet/sql/option"
)

const (
	defaultTimeout = 10 * time.Second

	// A request is tried this often, with a pause that doubles, unless Retry-After names one.
	tries = 4

	// MaxAnswerBytes bounds the body of an answer.
	MaxAnswerBytes = 16 << 20
	quotedBytes    = 200
)

var backoff = retry.Backoff{First: 100 * time.Millisecond, Longest: time.Minute}

// Endpoint is a service, with its options checked. It is safe for concurrent use.
type Endpoint struct {
	URL *url.URL

	header    http.Header
	timeout   time.Duration
	transport *http.Transport
	reign     *connector.Reign
}

// Read reads the options url, timeout, header.NAME and those of TLS. The endpoint
// keeps up to connections open, and follows no redirect.
func Read(env connector.Env, options *option.Reader, connections int) (*Endpoint, error) {
	e := &Endpoint{header: http.Header{"User-Agent": {"Freshet"}}, timeout: options.Duration("timeout", defaultTimeout), reign: env.Reign}
	var err error
	if e.URL, err = url.Parse(options.Required("url")); err != nil || e.URL.Scheme != "http" && e.URL.Scheme != "https" || e.URL.Hostname() == "" {
		options.Invalid("url", "an address that starts with http:// or https://")
	}
	options.Lookup("header.authorization") // so that a misspelling suggests it
	rest, _ := options.Rest()
	for name := range rest {
		if strings.HasPrefix(name, "header.") {
			e.readHeader(options, name)
		}
	}
	e.readHeader(options, "header.authorization")
	security, err := connector.ReadTLS(options).Config(env)
	e.transport = &http.Transport{
		Proxy: http.ProxyFromEnvironment, TLSClientConfig: security, ForceAttemptHTTP2: true,
		MaxIdleConnsPerHost: connections, IdleConnTimeout: time.Minute,
	}
	return e, err
}

func (e *Endpoint) readHeader(options *option.Reader, name string) {
	switch value, given := options.Lookup(name); {
	case !given:
	case !httpguts.ValidHeaderFieldName(name[len("header."):]) || !httpguts.ValidHeaderFieldValue(value):
		options.Invalid(name, "a header's name, and a value of one line")
	default:
		e.header.Set(name[len("header."):], value)
	}
}

// Reach reports whether the service takes a connection. It sends no request.
func (e *Endpoint) Reach(ctx context.Context) error {
	if proxy, _ := e.transport.Proxy(&http.Request{URL: e.URL}); proxy != nil {
		return nil // only a request could tell
	}
	dial, port := new(net.Dialer).DialContext, e.URL.Port()
	if port == "" {
		port = e.URL.Scheme
	}
	if e.URL.Scheme == "https" {
		dial = (&tls.Dialer{Config: e.transport.TLSClientConfig}).DialContext
	}
	conn, err := dial(ctx, "tcp", net.JoinHostPort(e.URL.Hostname(), port))
	if err != nil {
		return e.unreachable(err)
	}
	return conn.Close()
}

// Request is what is sent, besides the endpoint's own headers.
type Request struct {
	Method string
	URL    *url.URL
	Header http.Header
	Body   []byte
}

// Answer is what came back.
type Answer struct {
	Status int
	Body   []byte

	retryAfter string
}

// Do sends a request, and again after a failure that may pass. An answer of any
// status is no error; see Refusal. A deposed leader sends nothing.
func (e *Endpoint) Do(ctx context.Context, r Request) (Answer, error) {
	for try, pause := 1, backoff.First; ; try, pause = try+1, backoff.Next(pause) {
		if err := e.reign.Check(); err != nil {
			return Answer{}, err
		}
		answer, err := e.send(ctx, r)
		passing := err != nil || answer.Status >= 500 || answer.Status == http.StatusRequestTimeout || answer.Status == http.StatusTooManyRequests
		if !passing || try == tries {
			return answer, err
		}
		if !retry.Wait(ctx, min(max(pause, answer.pause()), backoff.Longest)) {
			return Answer{}, e.unreachable(context.Cause(ctx))
		}
	}
}

// pause reads Retry-After, which is seconds or a date.
func (a Answer) pause() time.Duration {
	if seconds, err := strconv.ParseUint(a.retryAfter, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if at, err := http.ParseTime(a.retryAfter); err == nil {
		return time.Until(at)
	}
	return 0
}

func (e *Endpoint) send(ctx context.Context, r Request) (Answer, error) {
	ctx, cancel := context.WithTimeout(ctx, e.timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, r.Method, r.URL.String(), bytes.NewReader(r.Body))
	if err != nil {
		return Answer{}, e.unreachable(err)
	}
	request.Header = e.header.Clone()
	for name, values := range r.Header {
		request.Header[name] = values
	}
	client := http.Client{Transport: e.transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if err != nil {
		return Answer{}, e.unreachable(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, MaxAnswerBytes+1))
	switch {
	case err != nil:
		return Answer{}, e.unreachable(err)
	case len(body) > MaxAnswerBytes:
		return Answer{}, sql.Errorf(sql.ProgramLimitExceeded, sql.NoPos, "%s answered with more than %d MiB", e.URL.Host, MaxAnswerBytes>>20)
	}
	return Answer{response.StatusCode, body, response.Header.Get("Retry-After")}, nil
}

// unreachable names only the host, since a path is often a credential.
func (e *Endpoint) unreachable(cause error) error {
	if wrapped, ok := errors.AsType[*url.Error](cause); ok {
		cause = wrapped.Err
	}
	return sql.Errorf(sql.ConnectionFailure, sql.NoPos, "no answer from %s: %v", e.URL.Host, cause).WithHint("Check url, and that the service runs.")
}

// Refusal returns nil for an answer of status 2xx, and else an error that quotes it.
func (e *Endpoint) Refusal(a Answer) error {
	if a.Status/100 == 2 {
		return nil
	}
	err := sql.Errorf(sql.IOError, sql.NoPos, "%s answered %d %s: %q", e.URL.Host, a.Status, http.StatusText(a.Status), a.Body[:min(len(a.Body), quotedBytes)])
	if a.Status/100 == 3 {
		return err.WithHint("Redirects are not followed. Give the final address as url.")
	}
	return err
}

// Close drops the idle connections.
func (e *Endpoint) Close() { e.transport.CloseIdleConnections() }
