// Package phrase holds generated SQL as a tree of text that can be shrunk, and
// the dice that generators throw.
package phrase

import (
	"iter"
	"slices"
	"strings"
)

// Sort names a set of phrases that can stand in for each other, such as the
// expressions of one type. The empty sort has no stand-ins.
type Sort string

// Phrase is an immutable piece of SQL.
type Phrase struct {
	Format string // each § stands for the next part
	Parts  []*Phrase

	Sort     Sort
	Plainer  *Phrase // what shrinking tries in its place, if anything
	Postgres *Phrase // its spelling for PostgreSQL, if that differs
}

// New returns format with a part in place of each §.
func New(format string, parts ...*Phrase) *Phrase {
	if strings.Count(format, "§") != len(parts) {
		panic("wrong number of parts for " + format)
	}
	return &Phrase{Format: format, Parts: parts}
}

// Optional is New for text that shrinking may leave out.
func Optional(format string, parts ...*Phrase) *Phrase { return New(format, parts...).Or(New("")) }

// List joins parts with a separator. Shrinking may leave out all but one.
func List(separator string, parts ...*Phrase) *Phrase {
	if len(parts) == 1 {
		return parts[0]
	}
	rest := List(separator, parts[1:]...)
	return New("§§", parts[0], Optional(separator+"§", rest)).Or(rest)
}

// As returns p as a phrase of a sort.
func (p Phrase) As(sort Sort) *Phrase {
	p.Sort = sort
	return &p
}

// Or returns p with a plainer phrase to shrink to.
func (p Phrase) Or(plainer *Phrase) *Phrase {
	p.Plainer = plainer
	return &p
}

// Meaning returns p with another spelling for PostgreSQL. Shrinking keeps the
// parts of such a phrase, so that the spellings stay in step.
func (p Phrase) Meaning(postgres *Phrase) *Phrase {
	p.Postgres = postgres
	return &p
}

// String returns the text for Freshet.
func (p *Phrase) String() string { return string(p.appendText(nil, false)) }

// ForPostgres returns the text for PostgreSQL.
func (p *Phrase) ForPostgres() string { return string(p.appendText(nil, true)) }

func (p *Phrase) appendText(dst []byte, postgres bool) []byte {
	if postgres && p.Postgres != nil {
		p = p.Postgres
	}
	rest := p.Format
	for _, part := range p.Parts {
		var before string
		before, rest, _ = strings.Cut(rest, "§")
		dst = part.appendText(append(dst, before...), postgres)
	}
	return append(dst, rest...)
}

// Descendants returns the phrases inside p, each after those inside it.
func (p *Phrase) Descendants() (all []*Phrase) {
	for _, part := range p.Parts {
		all = append(append(all, part.Descendants()...), part)
	}
	return all
}

// Shrink returns a short variant of p that still fails.
func (p *Phrase) Shrink(fails func(*Phrase) bool) *Phrase {
	for standIn := range p.standIns() {
		if isPlainer(standIn.String(), p.String()) && fails(standIn) {
			return standIn.Shrink(fails)
		}
	}
	if p.Postgres != nil {
		return p
	}
	for i := range p.Parts {
		p = p.with(i, p.Parts[i].Shrink(func(part *Phrase) bool { return fails(p.with(i, part)) }))
	}
	return p
}

// isPlainer orders texts by length and then by bytes, so shrinking ends.
func isPlainer(a, b string) bool { return len(a) < len(b) || len(a) == len(b) && a < b }

func (p *Phrase) standIns() iter.Seq[*Phrase] {
	return func(yield func(*Phrase) bool) {
		if p.Plainer != nil && !yield(p.Plainer) {
			return
		}
		for _, inner := range p.Descendants() {
			if p.Sort != "" && inner.Sort == p.Sort && !yield(inner) {
				return
			}
		}
	}
}

func (p Phrase) with(i int, part *Phrase) *Phrase {
	p.Parts = slices.Clone(p.Parts)
	p.Parts[i] = part
	return &p
}
