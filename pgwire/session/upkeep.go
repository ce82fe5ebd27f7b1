package session

import (
	"freshet/planner"
	"freshet/planner/bind"
	"freshet/sql"
	"freshet/sql/ast"
)

// upkeep checks the names of a statement that has nothing to do here: the planner
// keeps no statistics, checkpoints reclaim space, and no constraint can be deferred.
func (s *Session) upkeep(st *ast.Upkeep) error {
	if st.Command == "VACUUM" && s.inBlock() {
		return sql.Errorf(sql.ActiveSQLTransaction, sql.NoPos, "VACUUM cannot run inside a transaction block")
	}
	for _, target := range st.Targets {
		r, err := planner.Relation(s.planContext(s.planKey(), nil), target.Relation)
		if err == nil {
			_, err = bind.ColumnIndexes(r, target.Columns)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
