package exec

import (
	"slices"
	"strings"
	"time"

	"freshet/exec/flow"
	"freshet/exec/machine"
	"freshet/exec/meter"
	"freshet/exec/op/expiry"
	"freshet/exec/stored"
	"freshet/exec/system"
	"freshet/planner/explain"
	"freshet/planner/plan"
	"freshet/sql/catalog"
	"freshet/state"
)

func init() {
	defineSystem(91, "operators", "relation text, id int8, inputs int8[], operator text, detail text, rows_in int8, rows_out int8, "+
		"rows_out_per_second float8, time_ms float8, busy float8, retention text, entries int8, memory_bytes int8, disk_bytes int8", fillOperators)
	defineSystem(92, "hot_keys", "relation text, operator_id int8, columns text, rank int8, key text, rows int8, share float8", fillHotKeys)
}

const hotKeysShown = 10 // for each operator

// figures is what one operator has done and holds.
type figures struct {
	name            string
	inputs          []int
	rowsIn, rowsOut int64
	perSecond, busy float64
	time            time.Duration

	retention                       string // empty if it keeps nothing
	entries, memoryBytes, diskBytes int64
}

func figuresOf(name string, inputs []int, of *meter.Operator, earlier []figures, clockMicros int64) figures {
	f := figures{
		name: name, inputs: inputs, rowsOut: of.Rows.Total(), perSecond: of.Rows.Rate(clockMicros),
		time: time.Duration(of.Nanos.Total()), busy: of.Busy(clockMicros),
	}
	for _, input := range inputs {
		f.rowsIn += earlier[input].rowsOut
	}
	return f
}

// planFigures returns the rows and times of each node.
func planFigures(p *plan.Plan, m *meter.Relation, clockMicros int64) (all []figures) {
	scans := 0
	for n, node := range p.Nodes {
		f := figuresOf(node.Operator(), node.Inputs, &m.Operators[n], all, clockMicros)
		if node.Scan != nil {
			f.rowsIn = max(f.rowsOut, m.Read[scans].Total())
			scans++
		}
		all = append(all, f)
	}
	return all
}

// viewFigures returns the figures of each node of a running view or sink, and then
// of its Store. Without usage it leaves out the sizes.
func viewFigures(view *machine.Relation, usage *state.Usage, clockMicros int64) []figures {
	all := planFigures(view.Plan, view.Meter, clockMicros)
	weigh := func(f *figures, tables ...state.TableID) {
		for i := 0; i < len(tables) && usage != nil; i++ {
			memory, disk := usage.TableBytes(tables[i])
			f.memoryBytes, f.diskBytes = f.memoryBytes+memory, f.diskBytes+disk
		}
	}
	for n, tables := range flow.Tables(view.Plan, stored.FirstOperatorID(view.Relation)) {
		node, f := view.Plan.Nodes[n], &all[n]
		var retentions []string
		for i, id := range tables {
			if node.State[i].Audit {
				continue
			}
			retentions = append(retentions, string(node.State[i].Retention))
			weigh(f, id)
			weigh(f, expiry.Tables(id, node)...)
			if usage != nil {
				f.entries += usage.Entries(id)
			}
		}
		slices.Sort(retentions)
		f.retention = strings.Join(slices.Compact(retentions), ", ")
	}
	store := figuresOf("Store", []int{len(all) - 1}, &view.Meter.Store, all, clockMicros)
	if store.retention = "delivery"; view.Kind != catalog.Sink {
		store.retention, store.entries = "result", view.Rows
	}
	weigh(&store, stored.RowsID(view.Relation), stored.LogID(view.Relation))
	return append(all, store)
}

// usage has the loop copy the sizes in memory between two epochs. Those on disk
// are estimated later, on the reader's time.
func (r *reading) usage() (*state.Usage, error) {
	var usage state.Usage
	return &usage, r.inspect(func(l *loop) { usage = l.machine.Usage() })
}

func (r *reading) clockMicros() int64 { return r.engine.config.Now().UnixMicro() }

// runs reports whether a relation has operators at work.
func runs(r *machine.Relation) bool { return r.Plan != nil && r.Failure == "" && r.Meter != nil }

func fillOperators(r *reading, out *system.Rows) (err error) {
	var usage *state.Usage
	if slices.ContainsFunc([]string{"entries", "memory_bytes", "disk_bytes"}, out.Wants) {
		if usage, err = r.usage(); err != nil {
			return err
		}
	}
	for _, view := range r.version.Relations {
		if !runs(view) {
			continue
		}
		titles := append(explain.Titles(view.Plan, r.version.Catalog), storeTitle(view))
		for n, f := range viewFigures(view, usage, r.clockMicros()) {
			var inputs []int64
			for _, input := range f.inputs {
				inputs = append(inputs, int64(input))
			}
			out.Add().Text("relation", view.DisplayName()).Int("id", int64(n)).Ints("inputs", inputs).Text("operator", f.name).Text("detail", titles[n]).
				Int("rows_in", f.rowsIn).Int("rows_out", f.rowsOut).Float("rows_out_per_second", f.perSecond).Millis("time_ms", f.time).Float("busy", f.busy)
			if f.retention != "" {
				out.Text("retention", f.retention).Int("entries", f.entries).Int("memory_bytes", f.memoryBytes).Int("disk_bytes", f.diskBytes)
			}
		}
	}
	return nil
}

func storeTitle(view *machine.Relation) string {
	return "Store " + string(view.Kind) + " " + view.DisplayName()
}

func fillHotKeys(r *reading, out *system.Rows) error {
	for _, view := range r.version.Relations {
		if !runs(view) || !r.maySeeKeys(view) {
			continue
		}
		for n, node := range view.Plan.Nodes {
			of := &view.Meter.Operators[n]
			if len(of.Key) == 0 {
				continue
			}
			var columns []string
			for _, c := range of.Key {
				columns = append(columns, view.Plan.Nodes[node.Inputs[0]].Columns[c].Name)
			}
			for i, key := range of.Hottest(hotKeysShown) {
				out.Add().Text("relation", view.DisplayName()).Int("operator_id", int64(n)).Text("columns", strings.Join(columns, ", ")).
					Int("rank", int64(i+1)).Int("rows", key.Rows).Float("share", key.Share)
				if !key.Null {
					out.Bytes("key", []byte(key.Text))
				}
			}
		}
	}
	return nil
}

// maySeeKeys reports whether the session's user may read a view and all that it
// scans. Keys are values of the inputs, which the view itself may hide.
func (r *reading) maySeeKeys(view *machine.Relation) bool {
	if r.catalog.Session == nil {
		return true
	}
	c, user := r.Newest().Catalog, r.catalog.Session.Backend().UserID
	if c.Access().IsAdmin(user) {
		return true
	}
	readable := func(id catalog.ID) bool {
		relation := c.Relation(id)
		return id >= catalog.FirstUserID && relation != nil && c.Check(user, catalog.Select, relation) == nil &&
			c.CheckSchema(user, catalog.Usage, relation.Schema) == nil
	}
	return readable(view.ID) && !slices.ContainsFunc(flow.Scans(view.Plan), func(n *plan.Node) bool { return !readable(n.Scan.Relation) })
}
