package session

import (
	"context"
	"io"

	"freshet/exec/format"
	"freshet/planner"
	"freshet/planner/plan"
	"freshet/sql/ast"
	"freshet/sql/vec"
)

func (s *Session) copy(ctx context.Context, st *ast.Copy, r run) (Tag, error) {
	planned, err := s.planOnce(st, r.prepared.Params)
	if err != nil {
		return Tag{}, err
	}
	columns := planned.Columns
	in, loads := planned.Statement.(*plan.CopyIn)
	if loads {
		columns = in.Columns
	}
	options, err := optionSet(st.Options)
	if err != nil {
		return Tag{}, err
	}
	codec, err := format.NewCopy(options, columns, s.settings.Zone)
	if err != nil {
		return Tag{}, err
	}
	tag := Tag{Command: "COPY"}
	if loads {
		tag.Rows, err = s.copyIn(ctx, planned, in, codec)
	} else {
		tag.Rows, err = s.copyOut(ctx, planned, codec, r)
	}
	return tag, err
}

func (s *Session) copyIn(ctx context.Context, planned *planner.Planned, p *plan.CopyIn, codec *format.Copy) (int64, error) {
	if err := s.requireWritable("COPY FROM"); err != nil {
		return 0, err
	}
	call := s.call(planned, nil)
	data, err := s.client.CopyIn(codec.Binary(), len(p.Columns))
	if err != nil {
		return 0, err
	}
	s.txn.writes++
	return s.engineTxn().Copy(ctx, p, call, func(emit func(*vec.Batch) error) error {
		if err := codec.Read(p.Table.Name, data, emit); err != nil {
			return err
		}
		// After an end-of-data marker, the client can still fail the COPY.
		_, err := io.Copy(io.Discard, data)
		return err
	})
}

func (s *Session) copyOut(ctx context.Context, planned *planner.Planned, codec *format.Copy, r run) (int64, error) {
	if err := codec.CheckOutput(); err != nil {
		return 0, err
	}
	out, err := s.client.CopyOut(codec.Binary(), len(planned.Columns))
	if err != nil {
		return 0, err
	}
	line := codec.AppendHeader(nil)
	send := func() (err error) {
		if len(line) > 0 {
			_, err = out.Write(line)
		}
		line = line[:0]
		return err
	}
	// Drivers expect the binary header in one piece with the first row.
	if !codec.Binary() {
		if err := send(); err != nil {
			return 0, err
		}
	}
	r.emit = func(b *vec.Batch) error {
		for i := range b.Len() {
			line = codec.AppendRow(line, b, i)
			if err := send(); err != nil {
				return err
			}
		}
		return nil
	}
	rows, err := s.runPlan(ctx, planned, r)
	if err != nil {
		return 0, err
	}
	line = codec.AppendTrailer(line)
	if err := send(); err != nil {
		return 0, err
	}
	return rows, out.Close()
}
