package connector

import "freshet/sql"

// Reign is one engine's time as the leader of a cluster. It is nil on a single server.
//
// A leader can be frozen between any two instructions, and thaw when another has
// long taken over. So a Check says nothing of what follows it. What it proves is
// that all which preceded it also preceded any later leader: what was listed is
// not that one's, and what was set up is there for that one to revoke.
type Reign struct {
	Generation uint64 // differs between the reigns of a cluster
	Leading    func() bool
}

// ErrDeposed says that another node may have become the leader.
var ErrDeposed = sql.Errorf(sql.ObjectNotInPrerequisiteState, sql.NoPos, "this node is no longer the leader").WithHint("Connect again.")

// Check returns ErrDeposed or nil.
func (r *Reign) Check() error {
	if r != nil && !r.Leading() {
		return ErrDeposed
	}
	return nil
}
