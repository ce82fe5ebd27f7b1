package plan

// Recursive is only in a one-off query. It emits the rows of its first input,
// and then those of Step over the rows that it emitted last, until there are none.
// Its other inputs are the parts of the step that are the same each time.
type Recursive struct {
	Distinct bool // a row that was emitted before is dropped

	// The Scans of Step name no relation. Scan i reads input Feeds[i], where 0
	// stands for the rows that were emitted last.
	Step  *Plan
	Feeds []int
}
