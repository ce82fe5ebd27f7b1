package plan

// ByTTL is the retention of state that the relation's TTL frees.
const ByTTL Retention = "ttl"

// Expiry is set on the operators of a view with a TTL that could meet an expired
// key. They drop the retractions of what they lack, and free their ByTTL tables.
//
// An operator forgets in silence, so its output stays that of the query without
// a TTL until a key comes back. Only the last one to hold a row removes it from
// the result. Expiry is in no signature, and the layout of no table depends on it.
type Expiry struct {
	Micros int64

	// The operators take turns, inputs first, with entries of the same age. So none
	// lacks what an input of it has kept.
	Turn, Turns int

	// Retracts makes an Aggregate or a TopN retract the rows that expire.
	Retracts bool `json:",omitzero"`
}

// Expire is the root of a view whose rows expire one by one. It holds the result's rows
// under their Key, through an Exchange on which they come, and removes those that
// expire. A retraction and an insertion of one row in one epoch touch it.
//
// It drops the retraction of a row that it lacks. If the node is Keyed, a new row
// replaces that of an expired key.
type Expire struct {
	Key []int `json:",omitzero"`

	// Touched is the Key among the columns of a second input, whose rows only touch.
	// That is there if the node is append-only, and all rows are then final.
	Touched []int `json:",omitzero"`

	// Time is a column of the input, perhaps after those of the output. A row that
	// its watermark has passed is final: it is forgotten, and any other is retracted.
	Time *int `json:",omitzero"`
	// Waits keeps each row until it is final.
	Waits bool `json:",omitzero"`
	// Passive leaves it to the input to retract the rows that expire.
	Passive bool `json:",omitzero"`
}

// ResultsTable is the state table of an Expire.
const ResultsTable = "results"
