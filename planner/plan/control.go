package plan

import "freshet/sql/catalog"

// Control acts on a running relation, and leaves its definition alone.
type Control struct {
	Relation catalog.ID
	Action   Action
}

// Action is what a Control does. It is journaled.
type Action string

// The actions.
const (
	Pause         Action = "PAUSE"
	Resume        Action = "RESUME"
	SkipLost      Action = "SKIP LOST"
	ResetAccuracy Action = "RESET ACCURACY"
)

func (*Control) statement() {}
