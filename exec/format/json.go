package format

import (
	"bytes"
	"errors"
	"fmt"
)

// jsonInput reads one object a line.
type jsonInput struct{ schema *schema }

func (in jsonInput) NewDecoder(columns []int, context []byte) (Decoder, error) {
	framing, _, err := parseContext(context)
	if err != nil {
		return nil, err
	}
	d := &jsonDecoder{schema: in.schema, framing: framing, chosen: make([]choice, len(columns))}
	d.converters, d.places = in.schema.project(columns)
	return d, nil
}

// jsonDecoder has two paths. The general one, in this file, defines what a line
// means. It leaves behind the shape of the line, by which the fast one reads
// lines that look the same. The fast path refuses nothing: it only gives up.
type jsonDecoder struct {
	schema     *schema
	converters []converter
	places     []int
	framing    framing
	values     jsonValues

	shape       shape
	window      window // on the data of the current Decode
	windowStart int

	members []Extent // the values of the current line
	chosen  []choice // for each converter
}

// choice is the member of a record that fills a column. Of those whose names
// fit equally well it is the last, as in jsonb.
type choice struct {
	member  int
	quality match
}

var errNotObject = errors.New("the line is not a JSON object; the input must hold one whole object on each line")

func (d *jsonDecoder) Context() []byte { return d.framing.context(nil) }

func (d *jsonDecoder) Decode(data []byte, last bool, out *Decoded) (used int, err error) {
	if used, err = d.framing.seek(data, last); d.framing != atRecord {
		return used, err
	}
	d.window.text, d.windowStart = nil, 0
	for {
		if used = d.decodeShaped(data, used, out); used == len(data) || out.full(used) {
			return used, nil
		}
		end, next := lineAt(data, used)
		switch {
		case max(end, next-1)-used > MaxRecordBytes:
			next = d.framing.refuseOverlong(data, used, errOverlong, out)
		case next == failed && !last:
			return used, nil
		default:
			if next == failed {
				next = len(data)
			}
			d.decodeLine(data, used, end, out)
		}
		used = next
	}
}

// decodeLine is the general path.
func (d *jsonDecoder) decodeLine(data []byte, start, end int, out *Decoded) {
	line := data[start:end]
	// Files that were joined keep their marks.
	first := skipSpace(line, len(line)-len(bytes.TrimPrefix(line, []byte(byteOrderMark))))
	if first == len(line) {
		return
	}
	if err := d.findMembers(line, first); err != nil {
		out.refuse(start, end, err)
		return
	}
	for place, v := range out.Rows.Cols {
		if d.chosen[place].quality == noMatch {
			v.AppendNull()
			continue
		}
		c, value := &d.converters[place], d.members[d.chosen[place].member]
		if err := d.values.append(c, v, line[value.Start:value.End]); err != nil {
			out.refuse(start, end, c.blame(err))
			return
		}
	}
	out.accept(start, end)
	d.shape.learn(line, d.members, d.chosen, d.converters)
}

// findMembers checks the syntax of the object at line[i:], and sets d.members
// and d.chosen.
func (d *jsonDecoder) findMembers(line []byte, i int) error {
	if line[i] != '{' {
		return errNotObject
	}
	d.members = d.members[:0]
	clear(d.chosen)
	declared := false
	i = skipSpace(line, i+1)
	for more := byteAt(line, i) != '}'; more; {
		keyEnd, value := skipKey(line, i)
		end := skipValue(line, value, 1)
		if end == failed {
			return jsonSyntaxError(line, max(i, value))
		}
		declared = d.choose(line[i:keyEnd]) || declared
		d.members = append(d.members, Extent{value, end})
		i = skipSpace(line, end)
		if more = byteAt(line, i) == ','; more {
			i = skipSpace(line, i+1)
		}
	}
	if byteAt(line, i) != '}' {
		return jsonSyntaxError(line, i)
	}
	if i = skipSpace(line, i+1); i < len(line) {
		return fmt.Errorf("text follows the JSON object at byte %d; the input must hold one object on each line", i+1)
	}
	if !declared {
		return errNoColumns
	}
	return nil
}

// choose offers the next member to the column that its key names, and reports
// whether there is one.
func (d *jsonDecoder) choose(key []byte) bool {
	name, err := d.values.unquote(key)
	if err != nil {
		return false
	}
	column, quality := d.schema.find(name)
	if quality == noMatch {
		return false
	}
	if place := d.places[column]; place != unused && quality >= d.chosen[place].quality {
		d.chosen[place] = choice{len(d.members), quality}
	}
	return true
}

func jsonSyntaxError(line []byte, i int) error {
	if i >= len(line) {
		return errors.New("invalid JSON: the line ends within the object; the input must hold one whole object on each line")
	}
	return fmt.Errorf("invalid JSON from byte %d: %.20q", i+1, line[i:])
}
