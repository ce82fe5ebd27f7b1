package exec

import (
	"freshet/exec/flow"
	"freshet/exec/machine"
	"freshet/exec/pgcatalog"
	"freshet/exec/stored"
	"freshet/sql/catalog"
	"freshet/state"
)

// Backends lists the sessions for pg_stat_activity.
func (e *Engine) Backends() *pgcatalog.Server { return &e.pgcatalog }

// withCatalog lets the statement's expressions read the catalog.
func (r *reading) withCatalog(session pgcatalog.Session) *reading {
	r.catalog = pgcatalog.Reader{Server: &r.engine.pgcatalog, Engine: r, Session: session, Env: r.env}
	r.env.Catalog = &r.catalog
	return r
}

// Newest implements pgcatalog.Engine.
func (r *reading) Newest() *machine.Version { return r.engine.versions.peek() }

// Size implements pgcatalog.Engine. What is both cached and on disk counts once.
func (r *reading) Size(id catalog.ID) (rows, total int64, err error) {
	err = r.inspect(func(l *loop) {
		relation := l.latest.Relation(id)
		if relation == nil {
			return
		}
		usage := l.machine.Usage()
		size := func(table state.TableID) int64 {
			memory, disk := usage.TableBytes(table)
			return max(memory, disk)
		}
		entries, log := size(stored.RowsID(relation.Relation)), size(stored.LogID(relation.Relation))
		if rows, total = entries, entries+log; relation.IsLog() {
			rows = log
		}
		if relation.Plan == nil || relation.Failure != "" {
			return
		}
		for _, tables := range flow.Tables(relation.Plan, stored.FirstOperatorID(relation.Relation)) {
			for _, table := range tables {
				total += size(table)
			}
		}
	})
	return rows, total, err
}
