package connector

import "freshet/sql/vec"

// Outlet takes what a change capture reads for several tables of one database.
// Its slices have one element for each table. Only Durable may be called
// concurrently.
type Outlet interface {
	// Demand fills in the last ticket of each table, and reports whether there is
	// room for more changes. Nudged is ready when either may have changed.
	Demand(tickets []uint64) (room bool)
	Nudged() <-chan struct{}

	// Publish hands over a cut between two upstream transactions. All of it goes
	// into one epoch.
	Publish(cut []Report)

	// Durable returns the positions that would survive a crash.
	Durable() [][]byte
}

// Report is where one table stands at a cut.
type Report struct {
	Changes *Changes // nil if there is nothing to record
	Reached uint64   // the last ticket whose input has been published
	Lag     int64
	Loading bool   // rows that existed before the capture are still to come
	Err     error  // why this table alone is failing
	Failed  uint64 // the last ticket that Err answers
}

// Changes moves a table with a primary key on to a position.
type Changes struct {
	Blocks    []Block
	Malformed []BadRow
	Unordered bool // some of the rows were loaded, and so are in no order of time

	Name     string // as in Partition
	Position []byte
	Offset   int64
}

// Block holds rows of the columns that are not generated, to be applied in order.
// Of a row of weight -1 only the key counts.
type Block struct {
	Chunk vec.Chunk
	Notes []Note // ascending
}

// Note says what a row of a Block cannot.
type Note struct {
	Row int

	// Truncate empties the table before the row, which need not exist.
	Truncate bool

	// Otherwise the Unchanged columns keep the values that the table has under the
	// row's key, or if it has Moved, under that of the removal before it. The table
	// may lack an Optional row, which will be loaded later.
	Unchanged       []int
	Moved, Optional bool
}

// BadRow is a row whose values do not fit their columns.
type BadRow struct{ Detail, Data string }
