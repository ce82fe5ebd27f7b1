package session

import (
	"context"

	"freshet/sql/ast"
)

// drain runs ALTER SYSTEM DRAIN NODE and RESUME NODE. No rollback undoes either.
func (s *Session) drain(ctx context.Context, st *ast.Drain) error {
	if err := s.engine.Catalog().CheckAdmin(s.login.UserID, "drain or resume a node"); err != nil {
		return err
	}
	if s.txn.readOnly {
		return s.requireWritable("ALTER SYSTEM")
	}
	return s.engine.Drain(ctx, st.Node, !st.Resume)
}
