package phrase

import (
	"math/rand/v2"
	"strings"
)

// Dice make a generator's choices, which one seed repeats.
type Dice struct{ *rand.Rand }

// NewDice returns the dice of a seed.
func NewDice(seed uint64) Dice { return Dice{rand.New(rand.NewPCG(seed, 0))} }

// Percent is true that many times in a hundred.
func (d Dice) Percent(n int) bool { return d.IntN(100) < n }

// Between returns a number from low to high, both included.
func (d Dice) Between(low, high int) int { return low + d.IntN(high-low+1) }

// Word returns one of the words.
func (d Dice) Word(words ...string) string { return Pick(d, words) }

// Pick returns one of the choices.
func Pick[T any](d Dice, choices []T) T { return choices[d.IntN(len(choices))] }

// Fill makes a phrase of a template, with hole(name) in place of each ‹name›.
// A hole such as ‹a¦b¦c› offers words to choose from.
func (d Dice) Fill(template string, hole func(name string) *Phrase) *Phrase {
	p := &Phrase{}
	for {
		before, rest, found := strings.Cut(template, "‹")
		if p.Format += before; !found {
			return p
		}
		var name string
		if name, template, _ = strings.Cut(rest, "›"); strings.Contains(name, "¦") {
			p.Format += Pick(d, strings.Split(name, "¦"))
		} else {
			p.Format, p.Parts = p.Format+"§", append(p.Parts, hole(name))
		}
	}
}

// Quote returns text as a string literal.
func Quote(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
