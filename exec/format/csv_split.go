package format

import (
	"bytes"
	"errors"
)

// csvSplitter cuts CSV into records and fields, for sources and for COPY.
type csvSplitter struct {
	delimiter, quote, escape byte

	// quotesAnywhere selects PostgreSQL's rule, that a quoted part may start and
	// end anywhere in a field. Otherwise only a whole field can be quoted, so a
	// stray quote is text, and a missing one is noticed at the next quoted field.
	quotesAnywhere bool

	fields   []field // of the last record
	unquoted []byte  // holds the text of fields that had to be rewritten
}

// field is one value of a delimited record.
type field struct {
	text []byte
	// literal says that the field was quoted or escaped, and so is not NULL.
	literal bool
}

var (
	errUnfinished    = errors.New("the record is unfinished")
	errUnclosedQuote = errors.New("unterminated CSV quoted field")
	errAfterQuote    = errors.New("a quote is not closed, or text follows a closing quote")
)

// split reads the record at data[start:] into s.fields. It returns where the
// text of the record ends and where the next record starts. The error is
// errUnfinished if more data could change the answer; with another error, end
// is how far it has looked.
func (s *csvSplitter) split(data []byte, start int, last bool) (end, next int, err error) {
	s.fields, s.unquoted = s.fields[:0], s.unquoted[:0]
	if end, next = s.splitSimple(data, start, s.quote); next != failed {
		return end, next, nil
	}
	for end = start; ; end++ {
		if end, err = s.splitField(data, end); err != nil || end == len(data) || data[end] != s.delimiter {
			return endRecord(data, end, last, err)
		}
	}
}

// endRecord gives the results of a split that has stopped at data[end:], which
// without an error is empty or starts with a line end: LF, CRLF or CR.
func endRecord(data []byte, end int, last bool, err error) (_, next int, _ error) {
	switch {
	case !last && (end == len(data) || end == len(data)-1 && data[end] == '\r'):
		return len(data), failed, errUnfinished
	case err != nil:
		return end, failed, err
	case byteAt(data, end) == '\r' && byteAt(data, end+1) == '\n':
		return end, end + 2, nil
	}
	return end, min(end+1, len(data)), nil
}

// simpleLineBytes bounds the search for a line feed, of which there may be none.
const simpleLineBytes = 4 << 10

// splitSimple is the fast twin of split, for a short line without the special
// byte. For any other it does nothing, and next is failed.
func (s *csvSplitter) splitSimple(data []byte, start int, special byte) (end, next int) {
	end, next = lineAt(data[:min(len(data), start+simpleLineBytes)], start)
	line := data[start:end]
	if next == failed || bytes.IndexByte(line, special) >= 0 || bytes.IndexByte(line, '\r') >= 0 {
		return end, failed
	}
	for {
		size := bytes.IndexByte(line, s.delimiter)
		if size < 0 {
			s.fields = append(s.fields, field{text: line})
			return end, next
		}
		s.fields, line = append(s.fields, field{text: line[:size]}), line[size+1:]
	}
}

// splitField adds the field at data[start:], and returns where it ends.
func (s *csvSplitter) splitField(data []byte, start int) (end int, err error) {
	end = s.skipBare(data, start, true)
	opens := end < len(data) && data[end] == s.quote
	if opens && !s.quotesAnywhere {
		if opens = len(bytes.TrimLeft(data[start:end], " ")) == 0; opens {
			start = end
		} else {
			end = s.skipBare(data, end, false)
		}
	}
	if !opens {
		s.fields = append(s.fields, field{text: data[start:end]})
		return end, nil
	}
	from := len(s.unquoted)
	s.unquoted = append(s.unquoted, data[start:end]...)
	for end < len(data) && data[end] == s.quote {
		if start = s.readQuoted(data, end+1); start == failed {
			return len(data), errUnclosedQuote
		}
		end = s.skipBare(data, start, s.quotesAnywhere)
		if s.quotesAnywhere {
			s.unquoted = append(s.unquoted, data[start:end]...)
		} else if len(bytes.TrimLeft(data[start:end], " ")) > 0 {
			return end, errAfterQuote
		}
	}
	s.fields = append(s.fields, field{text: s.unquoted[from:], literal: true})
	return end, nil
}

// skipBare skips text outside quotes.
func (s *csvSplitter) skipBare(data []byte, i int, stopAtQuote bool) int {
	for ; i < len(data); i++ {
		if c := data[i]; c == s.delimiter || c == '\n' || c == '\r' || c == s.quote && stopAtQuote {
			break
		}
	}
	return i
}

// readQuoted adds the quoted text at data[i:] to s.unquoted, and returns the
// index after the closing quote, or failed.
func (s *csvSplitter) readQuoted(data []byte, i int) int {
	for from := i; i < len(data); i++ {
		switch c := data[i]; {
		case c == s.escape && i+1 < len(data) && (data[i+1] == s.quote || data[i+1] == s.escape):
			s.unquoted = append(s.unquoted, data[from:i]...)
			i++
			from = i
		case c == s.quote:
			s.unquoted = append(s.unquoted, data[from:i]...)
			return i + 1
		}
	}
	return failed
}
