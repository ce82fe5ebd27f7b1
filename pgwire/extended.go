package pgwire

import (
	"context"

	"github.com/jackc/pgx/v5/pgproto3"

	"freshet/pgwire/session"
	"freshet/sql"
	"freshet/sql/types"
)

// extended answers Parse, Bind, Describe, Execute or Close.
func (c *conn) extended(ctx context.Context, message pgproto3.FrontendMessage) error {
	switch m := message.(type) {
	case *pgproto3.Parse:
		return c.cancellable(ctx, func(ctx context.Context) error {
			return c.session.Planning(ctx, func() error { return c.parse(m) })
		})
	case *pgproto3.Bind:
		return c.bind(m)
	case *pgproto3.Describe:
		return c.describe(m)
	case *pgproto3.Execute:
		return c.execute(ctx, m)
	case *pgproto3.Close:
		return c.close(m)
	}
	return violation("unexpected message %T", message)
}

func (c *conn) parse(m *pgproto3.Parse) error {
	declared := make([]types.Type, len(m.ParameterOIDs))
	for i, oid := range m.ParameterOIDs {
		var known bool
		if declared[i], known = types.ByOID(oid); !known && oid != 0 {
			return sql.Errorf(sql.FeatureNotSupported, sql.NoPos, "parameter $%d has the unsupported type with OID %d", i+1, oid).
				WithHint("Send it as text, or leave its type to be inferred.")
		}
	}
	if err := c.session.Prepare(m.Name, m.Query, declared); err != nil {
		return err
	}
	c.out.send(&pgproto3.ParseComplete{})
	return nil
}

func (c *conn) bind(m *pgproto3.Bind) (err error) {
	b := session.Binding{Statement: m.PreparedStatement, Params: m.Parameters}
	if b.ParamFormats, err = formats(m.ParameterFormatCodes); err != nil {
		return err
	}
	if b.Results, err = formats(m.ResultFormatCodes); err != nil {
		return err
	}
	if err := c.session.Bind(m.DestinationPortal, b); err != nil {
		return err
	}
	c.out.send(&pgproto3.BindComplete{})
	return nil
}

func formats(codes []int16) (session.Formats, error) {
	binary := make(session.Formats, len(codes))
	for i, code := range codes {
		if code != pgproto3.TextFormat && code != pgproto3.BinaryFormat {
			return nil, sql.Errorf(sql.InvalidParameterValue, sql.NoPos, "unsupported format code: %d", code)
		}
		binary[i] = code == pgproto3.BinaryFormat
	}
	return binary, nil
}

func (c *conn) describe(m *pgproto3.Describe) error {
	switch m.ObjectType {
	case 'S':
		prepared, err := c.session.Statement(m.Name)
		if err != nil {
			return err
		}
		oids := make([]uint32, len(prepared.Params))
		for i, t := range prepared.Params {
			oids[i] = t.OID()
		}
		c.out.send(&pgproto3.ParameterDescription{ParameterOIDs: oids})
		c.out.describe(session.Shape{Columns: prepared.Columns})
	case 'P':
		portal, err := c.session.Portal(m.Name)
		if err != nil {
			return err
		}
		c.out.describe(portal.Shape)
	default:
		return violation("invalid DESCRIBE message subtype %d", m.ObjectType)
	}
	return nil
}

func (c *conn) execute(ctx context.Context, m *pgproto3.Execute) error {
	portal, err := c.session.Portal(m.Portal)
	if err != nil {
		return err
	}
	return c.cancellable(ctx, func(ctx context.Context) error {
		suspended, err := c.session.Execute(ctx, portal, int64(int32(m.MaxRows)), c.in.syncFollows)
		if suspended {
			c.out.send(&pgproto3.PortalSuspended{})
		}
		return err
	})
}

func (c *conn) close(m *pgproto3.Close) error {
	switch m.ObjectType {
	case 'S':
		c.session.CloseStatement(m.Name)
	case 'P':
		c.session.ClosePortal(m.Name)
	default:
		return violation("invalid CLOSE message subtype %d", m.ObjectType)
	}
	c.out.send(&pgproto3.CloseComplete{})
	return nil
}
