package parse

import (
	"slices"

	"freshet/sql/ast"
)

var upkeepOptions = map[string][]string{
	"ANALYZE": {"verbose", "skip_locked"},
	"VACUUM": {"verbose", "skip_locked", "full", "freeze", "analyze", "analyse",
		"disable_page_skipping", "index_cleanup", "process_toast", "truncate", "parallel"},
}

// upkeep reads VACUUM or ANALYZE.
func (p *parser) upkeep() ast.Statement {
	s := &ast.Upkeep{Command: "ANALYZE"}
	words := []string{"verbose"}
	if p.next().Is("vacuum") {
		s.Command, words = "VACUUM", []string{"full", "freeze", "verbose", "analyze", "analyse"}
	}
	if p.is("(") {
		words = nil
		for _, option := range parenList(p, p.utilityOption) {
			if !slices.Contains(upkeepOptions[s.Command], option.Name) {
				invalid(option.Pos, "unrecognized %s option %q", s.Command, option.Name)
			}
		}
	}
	for _, word := range words {
		p.accept(word)
	}
	if !p.atStatementEnd() {
		s.Targets = list(p, p.upkeepTarget)
	}
	return s
}

func (p *parser) upkeepTarget() ast.UpkeepTarget {
	target := ast.UpkeepTarget{Relation: p.name()}
	if p.is("(") {
		target.Columns = parenList(p, p.ident)
	}
	return target
}
