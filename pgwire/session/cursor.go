package session

import (
	"context"
	"math"
	"slices"
	"strings"
	"time"

	"freshet/exec"
	"freshet/planner/plan"
	"freshet/sql"
	"freshet/sql/ast"
	"freshet/sql/option"
	"freshet/sql/vec"
)

// openStream starts a portal over a query or a subscription.
func (s *Session) openStream(ctx context.Context, p *Portal) (err error) {
	planned := p.prepared.planned
	call := s.call(planned, p.params)
	p.ran, p.tag = true, Tag{Command: commandOf(p.prepared.statement)}
	p.afterSavepoint = s.txn.savepointsSet
	switch st := planned.Statement.(type) {
	case *plan.Subscribe:
		p.rows, err = startStream(ctx, call, true, func(ctx context.Context, c exec.Call, idle func() error) error {
			return s.engine.Subscribe(ctx, st, c, idle)
		})
	case *plan.Query:
		txn := s.engineTxn()
		p.rows, err = startStream(ctx, call, false, func(ctx context.Context, c exec.Call, _ func() error) error {
			return txn.Query(ctx, st, c)
		})
	}
	return err
}

// declare runs DECLARE. A subscription reads nothing through the transaction,
// so outside BEGIN its cursor lasts as if declared WITH HOLD.
func (s *Session) declare(ctx context.Context, st *ast.Declare, r run) error {
	_, subscribes := st.Query.(*ast.Subscribe)
	hold := st.Hold || subscribes && !s.txn.block
	if !hold && !s.inBlock() {
		return onlyInBlock("DECLARE CURSOR").WithHint("Run BEGIN first, or declare the cursor WITH HOLD.")
	}
	planned := r.prepared.planned
	p := &Portal{
		Shape:    Shape{Columns: resultColumns(planned), Binary: Formats{st.Binary}},
		prepared: &Prepared{statement: st.Query, planned: planned},
		params:   r.params, hold: hold,
	}
	if err := s.addPortal(st.Name.Name, p); err != nil {
		return err
	}
	return s.openStream(ctx, p)
}

// fetch runs FETCH or MOVE. On a subscription it waits for one row, or until the
// timeout, and then returns the rows that are ready.
func (s *Session) fetch(ctx context.Context, st *ast.Fetch, r run) (tag Tag, err error) {
	timeout, err := fetchTimeout(st)
	if err != nil {
		return Tag{}, err
	}
	rows, err := s.cursorRows(ctx, st.Cursor.Name)
	if err != nil {
		return Tag{}, err
	}
	ask := request{count: st.Count, eager: true, idle: r.idle, rows: func(b *vec.Batch, from, to int) error {
		return r.emit(slice(b, from, to))
	}}
	tag.Command = "FETCH"
	if st.Move {
		tag.Command, ask.rows = "MOVE", func(*vec.Batch, int, int) error { return nil }
	}
	if st.All {
		ask.count = math.MaxInt64
	} else if st.Count == 0 && !st.Move {
		return Tag{}, sql.Errorf(sql.ObjectNotInPrerequisiteState, st.Position(), "cursor can only scan forward").
			WithHint("Fetch at least one row.")
	}
	if timeout > 0 {
		ask.deadline = time.After(timeout)
	}
	tag.Rows, err = rows.take(ctx, ask)
	return tag, err
}

func fetchTimeout(st *ast.Fetch) (time.Duration, error) {
	set, err := optionSet(st.Options)
	if err != nil {
		return 0, err
	}
	options := option.Read(set)
	timeout := options.Duration("timeout", 0)
	return timeout, options.Finish()
}

// cursorRows returns the rows of a cursor, or of a portal that Bind made.
func (s *Session) cursorRows(ctx context.Context, name string) (*stream, error) {
	p, err := s.Portal(name)
	if err != nil {
		return nil, err
	}
	if !p.ran && onlyReads(p.prepared) {
		if err := s.start(ctx, p, true, nil); err != nil {
			return nil, err
		}
	}
	if p.rows == nil {
		return nil, sql.Errorf(sql.ObjectNotInPrerequisiteState, sql.NoPos, "portal %q has no rows to fetch", name)
	}
	return p.rows, nil
}

func slice(b *vec.Batch, from, to int) *vec.Batch {
	if to-from == b.Len() {
		return b
	}
	part := vec.NewBatch(b.Types())
	part.AppendRange(b, from, to)
	return part
}

func (s *Session) closeCursor(st *ast.Close) (Tag, error) {
	if st.All {
		s.closePortals(func(*Portal) bool { return true })
		return Tag{Command: "CLOSE CURSOR ALL"}, nil
	}
	_, err := s.Portal(st.Cursor.Name)
	s.ClosePortal(st.Cursor.Name)
	return Tag{Command: "CLOSE CURSOR"}, err
}

// optionSet flattens the options of FETCH or COPY. A list of names is joined by commas.
func optionSet(options []ast.Option) (option.Set, error) {
	set := make(option.Set, len(options))
	for _, o := range options {
		if _, repeated := set[o.Name]; repeated {
			return nil, sql.Errorf(sql.SyntaxError, o.Pos, "conflicting or redundant options")
		}
		set[o.Name] = o.Value
		if o.List != nil {
			names := make([]string, len(o.List))
			for i, column := range o.List {
				names[i] = column.Name
			}
			if slices.ContainsFunc(names, func(name string) bool { return name == "*" || strings.Contains(name, ",") }) {
				return nil, sql.Errorf(sql.FeatureNotSupported, o.Pos, `option %q cannot name a column that is called "*" or has a comma`, o.Name).
					WithHint("Give the column another name.")
			}
			set[o.Name] = strings.Join(names, ",")
		}
	}
	return set, nil
}
