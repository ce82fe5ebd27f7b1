package regex

import (
	"io"
	"regexp/syntax"
	"unicode/utf8"
)

// longSteps is the most work that a search may do without reporting it.
const longSteps = 1 << 24

// states returns about how many states a search may follow at once.
func states(tree *syntax.Regexp) int {
	n := 1 + len(tree.Rune)/2
	for _, sub := range tree.Sub {
		n += states(sub)
	}
	if tree.Op == syntax.OpRepeat {
		n *= max(tree.Min, tree.Max, 1)
	}
	return n
}

// reader returns nil if a search of s is short. Otherwise the search should read
// s from the result, which reports the work as it goes.
func (re *Regexp) reader(s []byte) io.RuneReader {
	if re.Spend == nil || len(s)*re.states < longSteps {
		if re.Spend != nil {
			re.Spend(len(s) * re.states)
		}
		return nil
	}
	return &meteredReader{s, re}
}

type meteredReader struct {
	rest []byte
	re   *Regexp
}

func (r *meteredReader) ReadRune() (c rune, size int, err error) {
	if len(r.rest) == 0 {
		return 0, 0, io.EOF
	}
	r.re.Spend(r.re.states)
	c, size = utf8.DecodeRune(r.rest)
	r.rest = r.rest[size:]
	return c, size, nil
}
