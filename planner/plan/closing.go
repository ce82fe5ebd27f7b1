package plan

// Closing says that a partition is complete once the watermark has passed its
// value of one partition column. That frees its state.
type Closing struct {
	Column int

	// Final emits a partition's rows then, once. It needs append-only input.
	Final bool `json:",omitzero"`
}

// Sessions follows each row with the window_start and window_end of its session.
// Its input comes through an Exchange on the Partition columns. A row with a NULL
// time is in no session. The planner uses it where an Aggregate by sessions does
// not apply.
type Sessions struct {
	Partition  []int `json:",omitzero"`
	TimeColumn int
	GapMicros  int64

	// Closes frees a session when the watermark of its time passes its end. With
	// OnClose its rows appear then, once; otherwise they are revised as it changes.
	Closes, OnClose bool `json:",omitzero"`
}

// Hold keeps each row of an append-only input until the watermark has passed its
// time. So all rows of one time leave in one epoch, and none after a later row's.
// A restart may move waiting rows to another worker.
type Hold struct {
	TimeColumn int
}

// Arrival follows each row with a bigint that orders the rows of an epoch as they
// arrived. Only stateless operators lie between it and a Scan.
type Arrival struct{}

// First keeps the first row of each partition to arrive. It reads an Arrival
// through an Exchange on the Partition columns, and drops the column that it added.
type First struct {
	Partition []int    `json:",omitzero"`
	Closing   *Closing `json:",omitzero"` // never Final
}

// The state tables of operators that a watermark frees key by key.
const (
	SessionsTable = "sessions" // the accumulators of each key's open sessions
	HeldTable     = "held"     // the rows of a Hold
	SeenTable     = "seen"     // the keys of a First
	AlarmsTable   = "alarms"   // keys, by the time at which to look at them again
	DueTable      = "due"      // that time, by key
)
