package ast

// Upkeep is VACUUM, ANALYZE or SET CONSTRAINTS ALL.
type Upkeep struct {
	Source
	Command string // as in its command tag
	Targets []UpkeepTarget
}

// UpkeepTarget is a relation, and perhaps some of its columns.
type UpkeepTarget struct {
	Relation Name
	Columns  []Ident
}
