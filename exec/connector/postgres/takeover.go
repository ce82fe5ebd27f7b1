package postgres

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"time"

	"freshet/checkpoint/retry"
	"freshet/exec/connector"
	"freshet/sql"
)

// Enlist marks the session as one that works on a named thing, so that a later
// leader's TakeOver ends it. The marks are shared advisory locks, which block
// nobody. It also works on a connection for replication.
func (c Conn) Enlist(ctx context.Context, reign *connector.Reign, name string) error {
	if reign == nil {
		return nil
	}
	all, own := lockKeys(reign, name)
	if err := c.Run(ctx, fmt.Sprintf("SELECT pg_advisory_lock_shared(%d); SELECT pg_advisory_lock_shared(%d)", own, all)); err != nil {
		return err
	}
	return reign.Check()
}

// TakeOver enlists the session, and ends those that other reigns have enlisted under
// the name. A frozen leader's would keep their locks and slots, since its kernel
// still answers. Those that the user has no right to end are left to time out.
func (c Conn) TakeOver(ctx context.Context, reign *connector.Reign, name string) error {
	err := c.Enlist(ctx, reign, name)
	if reign == nil || err != nil {
		return err
	}
	all, own := lockKeys(reign, name)
	const holders = "SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND objsubid = 1 AND (classid::int8 << 32 | objid::int8) = "
	end := fmt.Sprintf("SELECT bool_or(pg_terminate_backend(pid)) FROM (%s%d EXCEPT %s%d) others", holders, all, holders, own)
	// One signal can leave a session stuck, sending its last words to a full socket.
	retry.Backoff{First: 5 * time.Millisecond, Longest: time.Second}.Repeat(ctx, func() bool {
		var found []byte
		found, err = c.Value(ctx, end)
		return found != nil
	})
	if Is(err, sql.InsufficientPrivilege) {
		return nil
	}
	return err
}

// lockKeys returns the keys for a name in all reigns, and in one.
func lockKeys(reign *connector.Reign, name string) (all, own uint64) {
	key := func(text string) uint64 {
		sum := sha256.Sum256([]byte(text))
		return binary.BigEndian.Uint64(sum[:]) >> 1
	}
	return key("freshet " + name), key(fmt.Sprint(reign.Generation, " ", name))
}
