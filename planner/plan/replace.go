package plan

import "freshet/sql/catalog"

// Replace gives a materialized view a new definition. Relation has the view's ID.
type Replace struct {
	Create
	Takeover *Takeover

	// Weakens says that the view gives up a property, on which none of the
	// dependants in Catalog relies.
	Weakens bool
}

// Running is what only the engine knows of a relation.
type Running struct {
	Plan   *Plan // of a materialized view or a sink
	Failed bool
	Forgot bool // rows have left it without a change
}

// Takeover says how a new plan comes to stand in for a running one.
type Takeover struct {
	View  catalog.ID
	Steps []Step // for each node of the new plan

	Rows RowFate
	// Final lists the columns whose watermarks tell which rows stay under Revised.
	Final []int `json:",omitzero"`

	Repairs      bool `json:",omitzero"` // the view has failed
	AllowPartial bool `json:",omitzero"` // a rebuild may lack history
}

// RowFate is what a replacement does to the rows that a view has.
type RowFate string

// The fates of rows.
const (
	Unchanged RowFate = "unchanged" // both plans have the same result
	Appended  RowFate = "appended"  // all are final, and the new plan adds to them
	Revised   RowFate = "revised"   // they become the new plan's, but for final ones
)

// Step is what becomes of one node. A stateless one can be both kept, for one
// consumer, and built, for another. A scan that is neither starts at the switch.
type Step struct {
	// Kept says that it takes the place and the state of the old plan's node From.
	// A scan of a source that is not built goes on from where node From has read.
	Kept bool `json:",omitzero"`
	From int  `json:",omitzero"`

	// Built says that it runs beside the old plan until the switch.
	Built bool `json:",omitzero"`

	// Replays makes a kept node hand all of its output to the built ones at the
	// switch: from the view's rows if those are Unchanged, and otherwise from its state.
	Replays bool `json:",omitzero"`
}

// Home is what a node of a replaced view is known by, whatever its place in the plan.
type Home struct {
	Group, Table uint32 // of its first state table
	Serial       uint32 // marks the rows on which it fails
}

// Serial returns the number that tells node n from all that the view has ever had.
func (p *Plan) Serial(n int) uint32 {
	if home := p.Nodes[n].Home; home != (Home{}) {
		return home.Serial
	}
	return uint32(n + 1)
}
