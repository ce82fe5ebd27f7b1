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
	if s.budget.used.Add(grown) <= s.budget.limit || grown <= 0 {
		return nil
	}
	return sql.Errorf(sql.ProgramLimitExceeded, sql.NoPos, "the %s is too big for memory", s.what).
		WithDetail("Open transactions and queries may hold %d MiB together, and this one needs more than %d MiB.", s.budget.limit>>20, (bytes-grown)>>20).
		WithHint("Split the work into smaller parts, or start the server with more --memory.")
}

func (s *share) release() { _ = s.resize(0) }
