package exec

import (
	"slices"

	"freshet/planner/plan"
	"freshet/sql/catalog"
	"freshet/sql/vec"
)

// subscriberRights are what a subscription may show. It outlives the catalog in
// which the planner checked it, so it is checked again in each later one.
type subscriberRights struct {
	checked  *catalog.Catalog
	confined bool         // it follows rejected rows, and may see only those of
	readable []catalog.ID // these relations
}

func (r *subscriberRights) renew(c *catalog.Catalog, s *plan.Subscribe) error {
	if c == r.checked {
		return nil
	}
	if err := c.Check(s.User, catalog.Select, c.Relation(s.Relation.ID)); err != nil {
		return err
	}
	if r.checked, r.confined = c, s.Relation.ID == catalog.RejectedRowsID && !c.Access().IsAdmin(s.User); r.confined {
		r.readable = c.Readable(s.User)
	}
	return nil
}

func (r *subscriberRights) visible(changes *vec.Batch) *vec.Batch {
	if !r.confined {
		return changes
	}
	out := &vec.Batch{}
	for _, column := range changes.Cols {
		out.Cols = append(out.Cols, vec.New(column.Type))
	}
	for i, id := range changes.Cols[len(changes.Cols)-1].Ints {
		if _, ok := slices.BinarySearch(r.readable, catalog.ID(id)); ok {
			out.AppendFrom(changes, i, changes.Weights[i])
		}
	}
	return out
}
