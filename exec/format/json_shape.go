package format

import (
	"bytes"
	"encoding/binary"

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
	}
}

func (s *shape) keep(literal []byte) []byte {
	s.text = append(s.text, literal...)
	return s.text[len(s.text)-len(literal):]
}

// decodeShaped reads lines from start on for as long as they fit the shape, and
// returns where it has stopped.
func (d *jsonDecoder) decodeShaped(data []byte, start int, out *Decoded) int {
	if len(d.shape.holes) == 0 {
		return start
	}
	cols := out.Rows.Cols
	for !out.full(start) {
		end := d.fillHoles(data, start, cols)
		for _, c := range d.shape.closing {
			if byteAt(data, end) != c {
				end = failed
				break
			}
			end++
		}
		feed := end
		if byteAt(data, feed) == '\r' {
			feed++
		}
		if byteAt(data, feed) != '\n' || feed-start > MaxRecordBytes {
			out.Rows.Truncate(out.Rows.Len())
			break
		}
		for _, place := range d.shape.missing {
			cols[place].AppendNull()
		}
		if data[feed-1] == '\r' {
			end = feed - 1
		}
		out.accept(start, end)
		start = feed + 1
	}
	return start
}

// fillHoles appends the values of the line at data[i:], and returns where the
// last one ends, or failed.
func (d *jsonDecoder) fillHoles(data []byte, i int, cols []*vec.Vector) int {
	holes := d.shape.holes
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
			if end := skipPlain(data, i+1); byteAt(data, end) == '"' {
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
				v.Ints, i = append(v.Ints, n), end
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
