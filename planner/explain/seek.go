package explain

import (
	"strings"

	"freshet/planner/plan"
	"freshet/sql/catalog"
	"freshet/sql/expr"
)

// seek says which keys of r, or of one of its indexes, a scan reads.
func (pr *printer) seek(r *catalog.Relation, s *plan.Seek) string {
	path, columns := " by key at ", r.Key
	if index := pr.catalog.Relation(s.Index); index != nil {
		path, columns = " by index "+index.Name+" at ", index.Index.Columns
	}
	var terms []string
	for i, choice := range s.Equal {
		name := r.Columns[columns[i]].Name
		var values []string
		for _, value := range choice.Values {
			values = append(values, expr.Format(value, nil))
		}
		for _, array := range choice.Arrays {
			values = append(values, "ANY ("+expr.Format(array, nil)+")")
		}
		terms = append(terms, name+" = "+strings.Join(values, " or "))
	}
	if s.Low != nil {
		terms = append(terms, r.Columns[columns[len(s.Equal)]].Name+" from "+expr.Format(s.Low, nil))
	}
	if s.High != nil {
		terms = append(terms, r.Columns[columns[len(s.Equal)]].Name+" up to "+expr.Format(s.High, nil))
	}
	return path + strings.Join(terms, ", ")
}
