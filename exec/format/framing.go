package format

import (
	"bytes"
	"fmt"

	"freshet/sql"
)

// framing is the state that decoders of lines of text share. Its stored form
// starts a decoder's context: a version, then a byte for the stage.
type framing uint8

const (
	atStart    framing = iota // nothing has been used
	atRecord                  // the data starts with a record
	inOverlong                // the data starts within a line that was refused as too long
)

const contextVersion = 1

const byteOrderMark = "\xef\xbb\xbf"

var errOverlong = fmt.Errorf("the record is longer than %d MiB", MaxRecordBytes>>20)

// foreignStarts tell files that are not text in UTF-8.
var foreignStarts = []struct{ magic, what, fix string }{
	{"\x1f\x8b", "compressed with gzip", "Decompress it"},
	{"\x28\xb5\x2f\xfd", "compressed with zstd", "Decompress it"},
	{"\xfd7zXZ\x00", "compressed with xz", "Decompress it"},
	{"\x04\x22\x4d\x18", "compressed with lz4", "Decompress it"},
	{"BZh91AY&SY", "compressed with bzip2", "Decompress it"},
	{"PK\x03\x04", "a ZIP archive or a spreadsheet", "Unpack it or save it as CSV"},
	{"PAR1\x15", "in Parquet format", "Use ENCODE PARQUET on files"},
	{"Obj\x01", "in Avro format", "Use ENCODE AVRO on files"},
	{"\xff\xfe", "encoded in UTF-16", "Save it as UTF-8"},
	{"\xfe\xff", "encoded in UTF-16", "Save it as UTF-8"},
}

// parseContext splits a decoder's context into its framing and the rest.
func parseContext(context []byte) (framing, []byte, error) {
	if len(context) == 0 {
		return atStart, nil, nil
	}
	if len(context) < 2 || context[0] != contextVersion || framing(context[1]) > inOverlong {
		return 0, nil, ErrBadCursor
	}
	return framing(context[1]), context[2:], nil
}

func (f framing) context(rest []byte) []byte {
	return append([]byte{contextVersion, byte(f)}, rest...)
}

// seek returns how many bytes precede the first record in data. Records can be
// read from there if f has become atRecord.
func (f *framing) seek(data []byte, last bool) (used int, err error) {
	switch *f {
	case atStart:
		for _, start := range foreignStarts {
			if bytes.HasPrefix(data, []byte(start.magic)) {
				return 0, sql.Errorf(sql.FeatureNotSupported, sql.NoPos, "the input is %s, and not text in UTF-8", start.what).
					WithHint("%s, or choose a path that leaves it out.", start.fix)
			}
		}
		if !last && mayBecomeMark(data) {
			return 0, nil
		}
		*f = atRecord
		if bytes.HasPrefix(data, []byte(byteOrderMark)) {
			return len(byteOrderMark), nil
		}
	case inOverlong:
		end := bytes.IndexByte(data, '\n')
		if end < 0 {
			return len(data), nil
		}
		*f = atRecord
		return end + 1, nil
	}
	return 0, nil
}

// mayBecomeMark reports whether more bytes could make data a byte order mark or
// the sign of another format.
func mayBecomeMark(data []byte) bool {
	begins := func(mark string) bool { return len(data) < len(mark) && mark[:len(data)] == string(data) }
	for _, start := range foreignStarts {
		if begins(start.magic) {
			return true
		}
	}
	return begins(byteOrderMark)
}

// refuseOverlong refuses the record at start, and returns where to go on: after
// its first line, or as far into that as data goes.
func (f *framing) refuseOverlong(data []byte, start int, cause error, out *Decoded) (next int) {
	end, next := lineAt(data, start)
	if next == failed {
		*f, next = inOverlong, len(data)
	}
	out.refuse(start, end, cause)
	return next
}

// lineAt returns where the text of the line at start ends, and where the next
// line starts, which is failed if the line is unfinished.
func lineAt(data []byte, start int) (end, next int) {
	length := bytes.IndexByte(data[start:], '\n')
	if length < 0 {
		return len(data), failed
	}
	end = start + length
	if length > 0 && data[end-1] == '\r' {
		return end - 1, end + 1
	}
	return end, end + 1
}
