// Package sql holds what every SQL layer shares: errors and notices that carry
// a SQLSTATE. Its sub-packages hold the syntax tree and parser, the types and
// their column vectors, the function table, expressions and the catalog.
package sql

import (
	"errors"
	"fmt"
)

// Pos is a 1-based character offset into the text that a client sent.
type Pos int32

// NoPos marks an error that belongs to no place in the text.
const NoPos Pos = 0

// Error is a failure to show to a user. Message, Detail and Hint follow
// PostgreSQL's conventions: a lower-case phrase, then whole sentences.
type Error struct {
	Code    Code
	Message string
	Detail  string
	Hint    string // the way forward
	Where   string // the context, such as a line of COPY data
	Pos     Pos
}

// Errorf returns an error at pos, which may be NoPos.
func Errorf(code Code, pos Pos, format string, args ...any) *Error {
	return &Error{Code: code, Pos: pos, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return e.Message }

// WithHint returns a copy of e that suggests a way forward.
func (e *Error) WithHint(format string, args ...any) *Error {
	c := *e
	c.Hint = fmt.Sprintf(format, args...)
	return &c
}

// WithDetail returns a copy of e that explains more.
func (e *Error) WithDetail(format string, args ...any) *Error {
	c := *e
	c.Detail = fmt.Sprintf(format, args...)
	return &c
}

// At returns a copy of e at pos, unless e has a position already.
func (e *Error) At(pos Pos) *Error {
	c := *e
	if c.Pos == NoPos {
		c.Pos = pos
	}
	return &c
}

// AsError returns err as a user sees it. The context that wrapping added stays
// in the message, and an error without a SQLSTATE becomes an internal error.
func AsError(err error) *Error {
	inner, ok := errors.AsType[*Error](err)
	if !ok {
		return &Error{Code: InternalError, Message: err.Error()}
	}
	c := *inner
	c.Message = err.Error()
	return &c
}

// Notice is a message that accompanies a statement without failing it.
type Notice struct {
	Warning bool
	Code    Code
	Message string
	Detail  string
	Hint    string
}
