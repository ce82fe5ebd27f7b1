package format

import (
	"bytes"
	"encoding/binary"

	"freshet/sql/types"
	"freshet/sql/vec"
)

// shape is a well-formed line with holes for its values. A line that has the
// same text between well-formed values has the same keys, so reading it takes
// no look-ups.
type shape struct {
	holes   []hole // none until a line has been read
	closing []byte // the text after the last hole, without the line end
	missing []int  // the places of the columns that no hole fills
	text    []byte // holds the literals
}

// hole is one value, and the literal text that leads up to it.
type hole struct {
	words, masks [2]uint64 // the first 16 bytes of the literal
	literal      []byte
	converter    *converter // nil if the value is not used
	place        int
	class        valueClass
}

func (s *shape) learn(line []byte, members []Extent, chosen []choice, converters []converter) {
	s.holes, s.missing, s.text = s.holes[:0], s.missing[:0], s.text[:0]
	from := 0
	for _, member := range members {
		h := hole{literal: s.keep(line[from:member.Start])}
		var padded [16]byte
		size := uint(copy(padded[:], h.literal))
		h.words = [2]uint64{binary.LittleEndian.Uint64(padded[:]), binary.LittleEndian.Uint64(padded[8:])}
		h.masks = [2]uint64{1<<(8*size) - 1, 1<<(8*(max(size, 8)-8)) - 1}
		s.holes, from = append(s.holes, h), member.End
	}
	s.closing = s.keep(line[from:])
	for place, c := range chosen {
		if c.quality == noMatch {
			s.missing = append(s.missing, place)
			continue
		}
		h := &s.holes[c.member]
		h.converter, h.place, h.class = &converters[place], place, converters[place].class
		if f := h.converter.connect; f != nil && f.logical.Type != types.Unknown {
			h.class = otherClass
		}
	}
}

func (s *shape) keep(literal []byte) []byte {
	s.text = append(s.text, literal...)
	return s.text[len(s.text)-len(literal):]
}

// windowReserve is the least that a window holds beyond the start of a line. A
// longer line may cross its end, and is then left to the general path.
const windowReserve = 2 << 10

// decodeShaped reads lines from start on for as long as they fit the shape, and
// returns where it has stopped.
func (d *jsonRow) decodeShaped(data []byte, start int, out *Decoded) int {
	if len(d.shape.holes) == 0 {
		return start
	}
	for !out.full(start) {
		if covered := d.windowStart + len(d.window.text); covered < min(start+windowReserve, len(data)) || start >= covered {
			d.windowStart = start
			d.window.cover(data[start:])
		}
		end, next := d.shape.close(d.window.text, d.fillHoles(start-d.windowStart, out.Rows.Cols))
		if next == failed {
			out.Rows.Truncate(out.Rows.Len())
			break
		}
		for _, place := range d.shape.missing {
			out.Rows.Cols[place].AppendNull()
		}
		out.accept(start, d.windowStart+end)
		start = d.windowStart + next
	}
	return start
}

// readShaped is decodeShaped for one object by itself. It reports whether that
// fits the shape.
func (d *jsonRow) readShaped(object []byte, cols []*vec.Vector) bool {
	if len(d.shape.holes) == 0 || len(object) > windowBytes {
		return false
	}
	rows := 0
	if len(cols) > 0 {
		rows = cols[0].Len()
	}
	d.window.cover(object)
	end := d.fillHoles(0, cols)
	if d.window.text, d.windowStart = nil, 0; end == failed || !bytes.Equal(object[end:], d.shape.closing) {
		for _, v := range cols {
			v.Truncate(rows)
		}
		return false
	}
	for _, place := range d.shape.missing {
		cols[place].AppendNull()
	}
	return true
}

// close matches the end of a line at data[i:], and answers as lineAt does.
func (s *shape) close(data []byte, i int) (end, next int) {
	for _, c := range s.closing {
		if byteAt(data, i) != c {
			return 0, failed
		}
		i++
	}
	switch {
	case byteAt(data, i) == '\n' && data[i-1] != '\r':
		return i, i + 1
	case byteAt(data, i) == '\r' && byteAt(data, i+1) == '\n':
		return i, i + 2
	}
	return 0, failed
}

// fillHoles appends the values of the line at i in the window, and returns where
// the last one ends, or failed.
func (d *jsonRow) fillHoles(i int, cols []*vec.Vector) int {
	data, holes := d.window.text, d.shape.holes
	for k := range holes {
		h := &holes[k]
		if len(h.literal) <= 16 && i+16 <= len(data) {
			text := (*[16]byte)(data[i : i+16])
			low, high := binary.LittleEndian.Uint64(text[:8]), binary.LittleEndian.Uint64(text[8:])
			if (low^h.words[0])&h.masks[0]|(high^h.words[1])&h.masks[1] != 0 {
				return failed
			}
		} else if !bytes.HasPrefix(data[i:], h.literal) {
			return failed
		}
		i += len(h.literal)

		if byteAt(data, i) == '"' {
			if end := d.window.skipPlain(i + 1); byteAt(data, end) == '"' {
				switch {
				case h.converter == nil:
					i = end + 1
					continue
				case h.class == textClass:
					cols[h.place].AppendBytes(data[i+1 : end])
					i = end + 1
					continue
				case h.class == timestampClass && h.converter.appendTimestamp(cols[h.place], data[i+1:end]):
					i = end + 1
					continue
				}
			}
		} else if n, end := shortInteger(data, i); end != failed && data[end] != '.' && data[end]|0x20 != 'e' {
			switch {
			case h.converter == nil:
				i = end
				continue
			case h.class == integerClass && max(n, -n) <= h.converter.limit:
				v := cols[h.place]
				v.Ints = append(v.Ints, n)
				i = end
				continue
			}
		}

		end := skipValue(data, i, 1)
		if end == failed || h.converter != nil && d.values.append(h.converter, cols[h.place], data[i:end]) != nil {
			return failed
		}
		i = end
	}
	return i
}
