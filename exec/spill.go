package exec

import (
	"cmp"
	"errors"
	"runtime"
	"syscall"

	"freshet/sql"
	"freshet/state/scratch"
)

// holdersInMemory is how many sorts, groupings or tables of a transaction would fill the
// memory budget, before each spills.
const holdersInMemory = 16

// spillPolicy returns the policy of transactions and one-off queries.
func (e *Engine) spillPolicy() *scratch.Policy {
	return &scratch.Policy{
		Dir: e.dir.Store().ScratchDir(), HoldBytes: e.config.holdBytes(), FreeBytes: journalReserveBytes,
		Crowded: func() bool { return e.memory.used.Load() > e.memory.limit/2 },
	}
}

// journalReserveBytes of the disk are not for statements to spill into, so that one
// without an end does not keep all others from committing.
const journalReserveBytes = 256 << 20

// SessionBytes returns how much one session may keep in prepared statements and portals.
func (e *Engine) SessionBytes() int { return int(e.config.MemoryBytes / 4) }

func (c *Config) holdBytes() int {
	return int(cmp.Or(c.Limits.HoldBytes, c.MemoryBytes/holdersInMemory))
}

// EpochHoldBytes returns the most of an epoch's rows that one step gathers in memory.
func (c *Config) EpochHoldBytes() int { return 2 * c.holdBytes() }

// reclaimScratch follows a checkpoint. The files that logs and tables have had from a
// huge epoch end when they are garbage, which an idle server would notice late.
func (l *loop) reclaimScratch() {
	if held, _ := l.spilling.Dir.Bytes(); held > 0 || scratch.Mapped() {
		go runtime.GC()
	}
}

// spillError gives a SQLSTATE to the failure of a space, which may lie behind err.
func spillError(space *scratch.Space, err error) error {
	cause := space.Err()
	switch {
	case cause == nil || err != nil && !errors.Is(err, cause):
		return err
	case errors.Is(cause, syscall.ENOSPC), errors.Is(cause, syscall.EDQUOT):
		return sql.Errorf(sql.DiskFull, sql.NoPos, "the disk of the data directory has no room for what does not fit in memory").
			WithDetail("%v.", cause).WithHint("Free some space, split the work into smaller parts, or start the server with more --memory.")
	}
	return sql.Errorf(sql.IOError, sql.NoPos, "could not spill what does not fit in memory: %v", cause)
}
