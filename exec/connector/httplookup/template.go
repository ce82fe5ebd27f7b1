package httplookup

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"freshet/sql/form"
	"freshet/sql/vec"
)

// template is a URL with the values of a key in its path or query.
type template struct {
	texts   []string // before each value, and after the last
	columns []int    // of the key
}

// parseTemplate reads a URL that has each of the key's names in braces, or none.
// Its error says what was wanted.
func parseTemplate(text string, key []string) (t template, err error) {
	for {
		before, rest, found := strings.Cut(text, "{")
		name, rest, closed := strings.Cut(rest, "}")
		if t.texts = append(t.texts, escapeText(before)); !found {
			break
		}
		column := slices.Index(key, name)
		if !closed || column < 0 {
			return t, fmt.Errorf("only columns of the primary key in braces: {%s}", strings.Join(key, "}, {"))
		}
		t.columns, text = append(t.columns, column), rest
	}
	if t.columns == nil {
		return t, nil
	}
	if _, host, _ := strings.Cut(t.texts[0], "://"); !strings.ContainsAny(host, "/?") || strings.Contains(strings.Join(t.texts, ""), "#") {
		return t, errors.New("braces only in the path or the query, and no fragment")
	}
	for column, name := range key {
		if !slices.Contains(t.columns, column) {
			return t, fmt.Errorf("every column of the primary key in braces, {%s} too", name)
		}
	}
	return t, nil
}

// escapeText leaves no byte for which net/url would escape a whole path anew, and
// so undo the escapes of the values.
func escapeText(text string) string {
	var out strings.Builder
	for _, b := range []byte(text) {
		if b <= ' ' || b > '~' || strings.IndexByte("\"<>\\^`|}", b) >= 0 {
			fmt.Fprintf(&out, "%%%02X", b)
		} else {
			out.WriteByte(b)
		}
	}
	return out.String()
}

var errEmptySegment = errors.New("an empty key cannot be a segment of a path")

// expand returns the address of the only key in a batch.
func (t template) expand(keys *vec.Batch, zone *time.Location) (*url.URL, error) {
	text := t.texts[0]
	for i, column := range t.columns {
		value, next := string(form.AppendText(nil, keys.Cols[column], 0, zone)), t.texts[i+1]
		switch {
		case value == "" && !strings.Contains(text, "?") && strings.HasSuffix(text, "/") && (next == "" || next[0] == '/' || next[0] == '?'):
			return nil, errEmptySegment
		case strings.Trim(value, ".") == "":
			text += strings.Repeat("%2E", len(value)) + next
		default:
			text += strings.ReplaceAll(url.QueryEscape(value), "+", "%20") + next
		}
	}
	address, err := url.Parse(text)
	if err != nil {
		return nil, errors.New("the key makes no valid address") // the cause would quote it, credentials and all
	}
	return address, nil
}
