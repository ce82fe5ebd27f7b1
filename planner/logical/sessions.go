package logical

// Sessions follows each row with the bounds of its session, which depend on the
// other rows of its partition. The size of its Shape is the gap.
type Sessions struct {
	Windows
	Partition []Column
}
