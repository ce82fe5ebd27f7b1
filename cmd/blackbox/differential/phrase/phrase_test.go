package phrase

import (
	"strings"
	"testing"
)

func TestShrinkKeepsOnlyWhatFails(t *testing.T) {
	number := func(format string, parts ...*Phrase) *Phrase { return New(format, parts...).As("number") }
	sum := number("(§ + §)", number("1"), number("abs(§)", number("13")))
	query := New("SELECT §§", List(", ", number("7"), sum, number("8")), Optional(" LIMIT 1"))
	shrunk := query.Shrink(func(p *Phrase) bool { return strings.Contains(p.String(), "13") })
	if got := shrunk.String(); got != "SELECT 13" {
		t.Errorf("shrunk to %q", got)
	}
	if got := query.String(); got != "SELECT 7, (1 + abs(13)), 8 LIMIT 1" {
		t.Errorf("the original became %q", got)
	}
}

func TestSpellings(t *testing.T) {
	p := NewDice(1).Fill("f(‹x›) ‹+¦+› 1", func(name string) *Phrase { return New(name).Meaning(New("y")) })
	if p.String() != "f(x) + 1" || p.ForPostgres() != "f(y) + 1" {
		t.Errorf("got %q and %q", p, p.ForPostgres())
	}
}
