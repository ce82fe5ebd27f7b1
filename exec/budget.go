package exec

import (
	"sync/atomic"

	"freshet/sql"
)

// budget is the memory that all open transactions and one-off queries share.
type budget struct {
	limit int64
	used  atomic.Int64
}

// A share is small if the budget would hold this many.
const smallShares = 64

// share is one user's part of a budget.
type share struct {
	budget *budget
	what   string
	bytes  int64
}

// resize sets the size of the share, and fails if it grew beyond the budget.
func (s *share) resize(bytes int64) error {
	grown := bytes - s.bytes
	s.bytes = bytes
	if grown == 0 {
		return nil
	}
	limit := s.budget.limit
	if bytes <= limit/smallShares {
		limit += limit / 4 // so that they do not notice the large one that is about to fail
	}
	if s.budget.used.Add(grown) <= limit || grown < 0 {
		return nil
	}
	return sql.Errorf(sql.OutOfMemory, sql.NoPos, "the %s is too big for memory", s.what).
		WithDetail("Open transactions and queries may hold %d MiB together, and this one needs more than %d MiB.", s.budget.limit>>20, (bytes-grown)>>20).
		WithHint("Split the work into smaller parts, or start the server with more --memory.")
}

func (s *share) release() { _ = s.resize(0) }
