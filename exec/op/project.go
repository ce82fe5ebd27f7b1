package op

import (
	"freshet/sql/expr"
	"freshet/sql/vec"
)

// project maps each row to the values of its expressions.
type project struct {
	Config
	stateless
	program *expr.Program
	all     vec.Batch // borrows its columns and weights
	rows    []uint32
	kept    *vec.Batch
}

func newProject(c Config) (Operator, error) {
	program, err := expr.Compile(c.Node.Project.Exprs, c.Env)
	if err != nil {
		return nil, err
	}
	return &project{Config: c, program: program, kept: vec.NewBatch(c.Node.Types())}, nil
}

func (p *project) Push(_ int, in *vec.Batch, out Emitter) error {
	results, failed := p.program.Run(in)
	p.all = vec.Batch{Cols: results, Weights: in.Weights}
	if len(failed) == 0 {
		return out(&p.all)
	}
	if err := p.report(in, failed); err != nil {
		return err
	}
	p.rows = survivors(p.rows[:0], in.Len(), failed)
	p.kept.Gather(&p.all, p.rows)
	return flush(p.kept, out)
}
