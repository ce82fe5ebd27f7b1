package format

import (
	"encoding/binary"
	"errors"

	"freshet/sql"
	"freshet/sql/form"
)

// readTuple reads one row of the binary format, or its header or trailer.
func (r *copyReader) readTuple(data []byte, start int, last bool) (next int, err error) {
	line, rest := r.line, data[start:]
	if r.started {
		r.line++
		rest, err = r.appendTuple(rest)
	} else {
		rest, err = r.skipBinaryHeader(rest, last)
	}
	if errors.Is(err, errUnfinished) {
		if last {
			return 0, r.fail(copyError(sql.BadCopyFileFormat, "unexpected EOF in COPY data"), nil)
		}
		r.line = line
		r.rows.Truncate(r.rows.Len())
	}
	return len(data) - len(rest), err
}

func (r *copyReader) skipBinaryHeader(data []byte, last bool) (rest []byte, err error) {
	const fixed = len(binarySignature) + 8
	if len(data) < fixed && !last {
		return nil, errUnfinished
	}
	if len(data) < fixed || string(data[:len(binarySignature)]) != binarySignature {
		return nil, r.fail(copyError(sql.BadCopyFileFormat, "COPY file signature not recognized"), nil)
	}
	flags, extension := binary.BigEndian.Uint32(data[fixed-8:]), binary.BigEndian.Uint32(data[fixed-4:])
	switch {
	case flags>>16 != 0:
		return nil, r.fail(copyError(sql.BadCopyFileFormat, "unrecognized critical flags in COPY file header"), nil)
	case extension > maxCopyRowBytes:
		return nil, r.fail(copyError(sql.BadCopyFileFormat, "invalid COPY file header (wrong length)"), nil)
	case int(extension) > len(data)-fixed:
		return nil, errUnfinished
	}
	r.started = true
	return data[fixed+int(extension):], nil
}

func (r *copyReader) appendTuple(data []byte) (rest []byte, err error) {
	if r.ended {
		return nil, r.fail(copyError(sql.BadCopyFileFormat, "received copy data after EOF marker"), nil)
	}
	if len(data) < 2 {
		return nil, errUnfinished
	}
	count, data := int(int16(binary.BigEndian.Uint16(data))), data[2:]
	if r.ended = count == -1; r.ended {
		return data, nil
	}
	if count != len(r.columns) {
		return nil, r.fail(copyError(sql.BadCopyFileFormat, "row field count is %d, expected %d", count, len(r.columns)), nil)
	}
	for i, v := range r.rows.Cols {
		if len(data) < 4 {
			return nil, errUnfinished
		}
		size := int(int32(binary.BigEndian.Uint32(data)))
		switch data = data[4:]; {
		case size == -1:
			v.AppendNull()
			continue
		case size < 0:
			return nil, r.failColumn(copyError(sql.BadCopyFileFormat, "invalid field size"), i, nil)
		case size > maxCopyRowBytes:
			return nil, r.overlong()
		case size > len(data):
			return nil, errUnfinished
		}
		if err := form.ParseBinary(v, data[:size]); err != nil {
			return nil, r.failColumn(err, i, nil)
		}
		data = data[size:]
	}
	r.rows.Weights = append(r.rows.Weights, 1)
	return data, nil
}
