package agg

import (
	"encoding/binary"

	"freshet/sql/vec"
)

// Stash is Apply for a scope that needs no results, such as a pane. It only counts
// the values of the calls that keep them, and leaves their states in totals empty.
func (a *Applier) Stash(key, scope []byte, totals *Set, to uint32, changes *Set, from uint32) error {
	for i, part := range changes.parts {
		call := i - 1 // the number of rows comes first
		if call < 0 || call >= len(a.keepers) || a.keepers[call] == nil {
			a.state = part.AppendState(a.state[:0], from)
			totals.parts[i].Merge(to, a.state)
			continue
		}
		a.values.open(key, scope, setsPerCall*call)
		if err := addAll(&a.values, part.(*bag).rows(from)); err != nil {
			return err
		}
	}
	return nil
}

// Include applies the values that are stashed in one scope to another, whose
// states are in a slot of totals. A sign of -1 takes them out again. The slot's
// number of rows counts the scopes that are included.
func (a *Applier) Include(key, stash, scope []byte, totals *Set, slot uint32, sign int64) error {
	totals.rows.of[slot] += sign
	var from []byte
	for call, k := range a.keepers {
		for more := k != nil; more; {
			more, a.state = false, a.state[:0]
			a.values.open(key, stash, setsPerCall*call)
			err := a.values.ascend(from, func(rank []byte, n int64) bool {
				if more = len(a.state) >= vec.BatchBytes; more {
					from = append(from[:0], rank...)
				} else {
					a.state = appendBytes(binary.AppendVarint(a.state, sign*n), rank)
				}
				return !more
			})
			if err == nil && len(a.state) > 0 {
				a.values.open(key, scope, setsPerCall*call)
				err = k.apply(&a.values, a.listed, totals.calls[call], slot)
			}
			if err != nil {
				return err
			}
		}
		from = nil
	}
	return nil
}

// listed yields the changes that Include has put in a.state.
func (a *Applier) listed(yield func([]byte, int64) bool) {
	for rest := a.state; len(rest) > 0; {
		n, after := takeVarint(rest)
		var rank []byte
		if rank, rest = takeBytes(after); !yield(rank, n) {
			return
		}
	}
}
