package session

import (
	"context"
	"strings"

	"freshet/planner/plan"
	"freshet/sql"
	"freshet/sql/ast"
	"freshet/sql/catalog"
)

// keepUser runs SET ROLE or SET SESSION AUTHORIZATION. Pools send them to return
// to the user who logged in, and no other is possible.
func (s *Session) keepUser(st *ast.Set) error {
	if st.Values == nil || len(st.Values) == 1 && (st.Values[0] == "none" || st.Values[0] == s.login.User) {
		return nil
	}
	return sql.Errorf(sql.FeatureNotSupported, st.Name.Pos, "changing the user of a session is not supported").
		WithHint("Connect as that user.")
}

// flush waits for one view, or for all if it is nil.
func (s *Session) flush(ctx context.Context, view *catalog.Relation) error {
	c := s.engine.Catalog()
	if view != nil {
		if err := c.Check(s.login.UserID, catalog.Select, view); err != nil {
			return err
		}
	}
	if s.txn.writes > 0 {
		s.notice(sql.Notice{
			Warning: true, Code: sql.Warning, Message: "this transaction's writes are not committed, so they are not waited for",
			Hint: "The statements of one message are one transaction. Put COMMIT before this one, or send it by itself.",
		})
	}
	err := s.engine.Flush(ctx, view)
	if err == nil || ctx.Err() != nil || c.Access().IsAdmin(s.login.UserID) {
		return err
	}
	failure := sql.AsError(err)
	if what, _, hasCause := strings.Cut(failure.Message, ": "); hasCause { // which may quote data
		return sql.Errorf(failure.Code, sql.NoPos, "%s: %s", what, catalog.HiddenCause)
	}
	return err
}

// withoutRows takes the row that broke a constraint out of the error of a user
// who may not read it.
func withoutRows(w *plan.Write, err error) error {
	if err == nil || !w.Blind || !strings.HasPrefix(string(sql.AsError(err).Code), "23") {
		return err
	}
	return sql.AsError(err).WithDetail("")
}
