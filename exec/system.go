package exec

import (
	"fmt"
	"strings"
	"time"

	"freshet/exec/machine"
	"freshet/exec/op"
	"freshet/sql/catalog"
	"freshet/sql/types"
	"freshet/sql/vec"
)

// systemRelation is a relation of schema freshet that is computed when it is read.
type systemRelation struct {
	*catalog.Relation
	fill func(*reading, *systemRows) error
}

// systemRelations is filled by init, since their rows can depend on it.
var systemRelations []*systemRelation

// defineSystem adds a relation whose columns are written as "name type, ...".
// Its ID is in stored definitions, and never changes.
func defineSystem(id catalog.ID, name, columns string, fill func(*reading, *systemRows) error) {
	r := &catalog.Relation{ID: id, Schema: catalog.SystemSchema, Name: name, Kind: catalog.System, Zone: "UTC"}
	for column := range strings.SplitSeq(columns, ",") {
		words := strings.Fields(column)
		t, ok := types.ByInternalName(words[1])
		if !ok {
			panic(fmt.Sprintf("column %q of %s has no type", column, name))
		}
		r.Columns = append(r.Columns, catalog.Column{Name: words[0], Type: t})
	}
	systemRelations = append(systemRelations, &systemRelation{r, fill})
}

func systemCatalog() []*catalog.Relation {
	relations := []*catalog.Relation{machine.RejectedRows}
	for _, r := range systemRelations {
		relations = append(relations, r.Relation)
	}
	return relations
}

func systemRelationByID(id catalog.ID) *systemRelation {
	for _, r := range systemRelations {
		if r.ID == id {
			return r
		}
	}
	return nil
}

func (s *systemRelation) scan(r *reading, columns []int, emit op.Emitter) error {
	rows := &systemRows{batch: vec.NewBatch(s.Types())}
	if err := s.fill(r, rows); err != nil {
		return err
	}
	return emit(&vec.Batch{Cols: rows.batch.Pick(nil, columns), Weights: rows.batch.Weights})
}

// inspect calls look where the loop's own data can be read.
func (r *reading) inspect(look func(*loop)) error {
	if r.loop != nil {
		look(r.loop)
		return nil
	}
	looked := false
	err := r.engine.submit(&request{run: func(d *draft) error {
		look(d.loop)
		looked = true
		return nil
	}})
	if looked { // even if the rest of its epoch was refused
		return nil
	}
	return err
}

// systemRows builds rows value by value, in the order of the columns.
type systemRows struct {
	batch *vec.Batch
	at    int
}

func (s *systemRows) next() *vec.Vector {
	if s.at == 0 {
		s.batch.Weights = append(s.batch.Weights, 1)
	}
	v := s.batch.Cols[s.at]
	s.at = (s.at + 1) % len(s.batch.Cols)
	return v
}

func (s *systemRows) null() *systemRows {
	s.next().AppendNull()
	return s
}

// text adds NULL for the empty string.
func (s *systemRows) text(value string) *systemRows {
	if value == "" {
		return s.null()
	}
	s.next().AppendString(strings.ToValidUTF8(strings.ReplaceAll(value, "\x00", ""), "\uFFFD"))
	return s
}

func (s *systemRows) err(err error) *systemRows {
	if err == nil {
		return s.null()
	}
	return s.text(err.Error())
}

func (s *systemRows) number(n int64) *systemRows {
	v := s.next()
	v.Ints = append(v.Ints, n)
	return s
}

func (s *systemRows) float(f float64) *systemRows {
	v := s.next()
	v.Floats = append(v.Floats, f)
	return s
}

func (s *systemRows) flag(set bool) *systemRows {
	if set {
		return s.number(1)
	}
	return s.number(0)
}

// eventTime adds NULL for no watermark.
func (s *systemRows) eventTime(t types.EventTime) *systemRows {
	if t == types.NoWatermark {
		return s.null()
	}
	return s.number(int64(t))
}

func (s *systemRows) time(t time.Time) *systemRows { return s.number(t.UnixMicro()) }
