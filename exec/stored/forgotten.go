package stored

import (
	"freshet/sql/catalog"
	"freshet/state"
)

// The epochs that a TTL takes out of an append-only relation stay in its log for as
// long as its changelog needs them. A second log tells a snapshot where the contents
// start: its one record has the last forgotten epoch.

// ForgottenID names that second log.
func ForgottenID(r *catalog.Relation) state.TableID {
	return state.TableID{Group: uint32(r.ID), Index: forgottenIndex}
}

// Forget takes the epochs up to one out of the contents of an append-only relation.
func Forget(log *state.Log, through uint64) {
	log.Trim(through - 1)
	log.Append(through, [][]byte{{0}})
}

// Forgotten returns the epoch after which the log of an append-only relation is its contents.
func Forgotten(s *state.Snapshot, r *catalog.Relation) (through uint64, err error) {
	err = s.ScanLog(ForgottenID(r), 0, func(epoch uint64, _ []byte) bool {
		through = epoch
		return true
	})
	return through, err
}
