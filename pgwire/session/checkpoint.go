package session

import (
	"context"

	"freshet/sql/ast"
)

// checkpoint runs CHECKPOINT and DROP CHECKPOINT. No rollback undoes either.
func (s *Session) checkpoint(ctx context.Context, st *ast.Checkpoint) (Tag, error) {
	tag, action := Tag{Command: "CHECKPOINT"}, "take a checkpoint"
	if st.Drop {
		tag, action = Tag{Command: "DROP CHECKPOINT"}, "drop a checkpoint"
	}
	switch err := s.engine.Catalog().CheckAdmin(s.login.UserID, action); {
	case err != nil:
		return tag, err
	case st.Drop && s.txn.readOnly:
		return tag, s.requireWritable(tag.Command)
	case st.Drop:
		return tag, s.engine.DropCheckpoint(ctx, st.Name, st.IfExists, s.notice)
	case st.Name != "":
		return tag, s.engine.KeepCheckpoint(ctx, st.Name)
	}
	return tag, s.engine.Checkpoint(ctx)
}
