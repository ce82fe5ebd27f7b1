package pgcapture

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pglogrepl"

	"freshet/checkpoint/retry"
	"freshet/exec/connector/postgres"
	"freshet/sql"
)

// slotState is a row of pg_replication_slots.
type slotState struct {
	Fits      bool // it is a lasting slot of pgoutput in this database
	Active    bool
	Lost      bool
	Confirmed pglogrepl.LSN // 0 while it is being created
}

// readSlot returns nil if there is no such slot.
func readSlot(ctx context.Context, conn postgres.Conn, name string) (*slotState, error) {
	return postgres.Row[slotState](ctx, conn, `SELECT plugin = 'pgoutput' AND database = current_database() AND NOT temporary AS fits, active,
		wal_status = 'lost' OR to_json(s) ->> 'invalidation_reason' IS NOT NULL AS lost, confirmed_flush_lsn - '0/0' AS confirmed
		FROM pg_replication_slots s WHERE slot_name = $1`, name)
}

// serverState is what decides whether a database can be captured.
type serverState struct {
	Version            int
	Level              string
	Standby, MayCreate bool
	MayMark            bool
	FreeSlots          int

	system pglogrepl.IdentifySystemResult
}

const serverQuery = `SELECT current_setting('server_version_num')::int AS version, current_setting('wal_level') AS level,
	pg_is_in_recovery() AS standby, has_database_privilege(current_database(), 'CREATE') AS maycreate,
	(SELECT bool_and(has_function_privilege(oid, 'EXECUTE')) FROM pg_proc WHERE proname = 'pg_logical_emit_message' AND proargtypes[2] = 'text'::regtype) AS maymark,
	current_setting('max_replication_slots')::int - (SELECT count(*) FROM pg_replication_slots) AS freeslots`

func (s *serverState) check() error {
	switch {
	case s.Version < 14_00_00:
		return unsupported("capturing changes needs PostgreSQL 14 or later")
	case s.Standby:
		return unsupported("capturing changes from a standby is not supported").WithHint("Connect to the primary.")
	case s.Level != "logical":
		return unfit("PostgreSQL has wal_level = %s, and capturing changes needs logical", s.Level).
			WithHint("Run ALTER SYSTEM SET wal_level = logical upstream, and restart it.")
	case !s.MayMark:
		return denied("call pg_logical_emit_message").WithHint("Grant EXECUTE on it upstream.")
	}
	return nil
}

func denied(format string, args ...any) *sql.Error {
	return sql.Errorf(sql.InsufficientPrivilege, sql.NoPos, "the PostgreSQL user may not "+format, args...)
}

// Check reports what would keep the table from being captured through any slot.
func (t *Table) Check(ctx context.Context) error {
	conn, _, err := t.connect(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	u, misfit, err := t.inspect(ctx, conn, "")
	switch {
	case err != nil || misfit != nil:
		return cmp.Or(err, misfit)
	case !u.Readable:
		return denied("read table %s", t.name).WithHint("Grant SELECT on it upstream.")
	case u.RowSecurity:
		return denied("see all rows of %s, which has row security", t.name).WithHint("Give the user BYPASSRLS upstream.")
	}
	return nil
}

// connect checks the server on the way.
func (t *Table) connect(ctx context.Context) (postgres.Conn, *serverState, error) {
	conn, err := t.server.Connect(ctx)
	if err != nil {
		return conn, nil, err
	}
	server, err := postgres.Row[serverState](ctx, conn, serverQuery)
	if err == nil {
		err = server.check()
	}
	if err == nil {
		var replication postgres.Conn
		replication, server.system, err = identify(ctx, t.server)
		replication.Close()
	}
	if err != nil {
		conn.Close()
	}
	return conn, server, err
}

// Place returns the token of the peers whose slot a new table will share, or else
// a new one. It changes nothing upstream.
func (t *Table) Place(ctx context.Context, peers []Member) (token string, err error) {
	conn, server, err := t.connect(ctx)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	c, err := t.join(ctx, conn, server.system, peers)
	if err == nil && c.ID == "" {
		c, err = t.found(ctx, conn, server)
	}
	if err == nil {
		err = t.checkUnclaimed(c, peers)
	}
	if err != nil {
		return "", err
	}
	u, misfit, err := t.inspect(ctx, conn, c.Publication)
	switch err = cmp.Or(err, misfit); {
	case err != nil:
	case !c.OwnPublication || u.Listing != nil && u.Listing.Entry != "":
		err = u.checkListing(c.Publication)
	case !u.Owned:
		err = denied("publish table %s, since it is not the owner", t.name).WithHint(ownPublicationHint)
	}
	return string(encode(c)), err
}

const ownPublicationHint = "Have the owner create a publication of the tables upstream, and name it in the option publication.name."

// identify opens a connection for replication, and says where it leads.
func identify(ctx context.Context, server postgres.Server) (postgres.Conn, pglogrepl.IdentifySystemResult, error) {
	conn, err := server.ConnectForReplication(ctx)
	if postgres.Is(err, sql.InsufficientPrivilege) {
		err = sql.AsError(err).WithHint("Run ALTER ROLE %s REPLICATION upstream.", postgres.Quote(server.User))
	}
	if err != nil {
		return conn, pglogrepl.IdentifySystemResult{}, err
	}
	system, err := pglogrepl.IdentifySystem(ctx, conn.PgConn)
	if err != nil {
		conn.Close()
	}
	return conn, system, postgres.Translate(err)
}

// join returns a working capture of the same database by the same user, if there
// is one. Copies of a server share its identifier, so they are told apart by the
// slot, or where that has no random name or is yet to be made, by the address.
func (t *Table) join(ctx context.Context, conn postgres.Conn, system pglogrepl.IdentifySystemResult, peers []Member) (capture, error) {
	for _, peer := range peers {
		c, err := decodeToken(peer.Token)
		if err != nil || c.System != system.SystemID || c.Database != system.DBName || peer.server.User != t.server.User ||
			cmp.Or(t.slot, c.Slot) != c.Slot || cmp.Or(t.publication, c.Publication) != c.Publication {
			continue
		}
		sameAddress := peer.server.String() == t.server.String()
		if sameAddress && !slices.ContainsFunc(peers, func(m Member) bool { return m.Token == peer.Token && m.Position != nil }) {
			return c, nil
		}
		slot, err := readSlot(ctx, conn, c.Slot)
		if err != nil {
			return capture{}, err
		}
		published, err := publicationExists(ctx, conn, c.Publication)
		if err != nil || published && slot != nil && !slot.Lost && (sameAddress || c.Slot == c.ID) {
			return c, err
		}
	}
	return capture{}, nil
}

// checkUnclaimed refuses a named slot or publication that another capture would
// read, change or drop.
func (t *Table) checkUnclaimed(c capture, peers []Member) error {
	for _, peer := range peers {
		other, err := decodeToken(peer.Token)
		if err != nil || other.ID == c.ID || other.System != c.System || peer.server.Host != t.server.Host || peer.server.Port != t.server.Port {
			continue
		}
		if other.Slot == c.Slot || other.OwnPublication && other.Database == c.Database && other.Publication == c.Publication {
			return sql.Errorf(sql.ObjectInUse, sql.NoPos, "slot %q and publication %q belong to the capture of %s, which this table cannot join", other.Slot, other.Publication, peer.name).
				WithHint("Give the same user, slot.name and publication.name as there, or other names. If that capture has failed, drop its tables first.")
		}
	}
	return nil
}

func publicationExists(ctx context.Context, conn postgres.Conn, name string) (bool, error) {
	found, err := conn.Value(ctx, "SELECT true FROM pg_publication WHERE pubname = $1", name)
	return found != nil, err
}

// found plans a new capture.
func (t *Table) found(ctx context.Context, conn postgres.Conn, server *serverState) (capture, error) {
	id := "freshet_" + strings.ToLower(rand.Text()[:16])
	c := capture{Version: storedVersion, ID: id, System: server.system.SystemID, Database: server.system.DBName, Slot: cmp.Or(t.slot, id), Publication: cmp.Or(t.publication, id)}
	slot, err := readSlot(ctx, conn, c.Slot)
	if err != nil {
		return c, err
	}
	published, err := publicationExists(ctx, conn, c.Publication)
	switch c.OwnSlot, c.OwnPublication = slot == nil, !published; {
	case err != nil:
	case c.OwnPublication && !server.MayCreate:
		err = denied("create a publication in database %q", c.Database).WithHint(ownPublicationHint)
	case c.OwnSlot && server.FreeSlots <= 0:
		err = sql.Errorf(sql.ConfigurationLimitExceeded, sql.NoPos, "all replication slots of PostgreSQL are in use").WithHint("Drop one, or raise max_replication_slots.")
	case c.OwnSlot:
	case slot.Active:
		err = sql.Errorf(sql.ObjectInUse, sql.NoPos, "replication slot %q is in use", c.Slot).WithHint("Name another, or leave slot.name out.")
	case !slot.Fits || slot.Lost:
		err = unfit("replication slot %q is not a valid slot of pgoutput in this database", c.Slot).WithHint("Name another, or leave slot.name out.")
	case c.OwnPublication:
		err = unfit("replication slot %q exists, and can only be read with a publication that is older", c.Slot).
			WithHint("Name one in the option publication.name, or leave slot.name out.")
	}
	return c, err
}

// whileInUse repeats a use of a slot for as long as its last reader may need to go away.
func whileInUse(ctx context.Context, use func() error) (err error) {
	backoff := retry.Backoff{First: 10 * time.Millisecond, Longest: 1280 * time.Millisecond}
	if !backoff.Repeat(ctx, func() bool {
		err = use()
		return postgres.Is(err, sql.ObjectInUse)
	}) {
		return context.Cause(ctx)
	}
	return err
}

// Release removes upstream what Freshet made for a dropped table, and the
// remaining tables of its capture do not need. An error has a hint that says how
// to do so by hand.
func Release(ctx context.Context, dropped Member, remaining []*Table) error {
	c, err := decodeToken(dropped.Token)
	if err != nil {
		return err
	}
	var steps []string
	if c.OwnSlot && remaining == nil {
		steps = append(steps, "SELECT pg_drop_replication_slot('"+c.Slot+"')")
	}
	if c.OwnPublication && remaining == nil {
		steps = append(steps, "DROP PUBLICATION "+postgres.Quote(c.Publication))
	} else if c.OwnPublication {
		steps = append(steps, "ALTER PUBLICATION "+postgres.Quote(c.Publication)+" DROP TABLE "+dropped.name.SQL())
	}
	if steps == nil {
		return nil
	}
	conn, err := dropped.server.Connect(ctx)
	if err == nil {
		defer conn.Close()
		switch err = conn.TakeOver(ctx, dropped.reign, c.work()); {
		case err != nil:
		case remaining == nil:
			err = c.drop(ctx, conn)
		default:
			err = c.prune(ctx, conn, remaining)
		}
	}
	if err != nil {
		return sql.AsError(fmt.Errorf("could not clean up in PostgreSQL: %w", err)).WithHint("Run there: %s;", strings.Join(steps, "; "))
	}
	return nil
}

func (c capture) drop(ctx context.Context, conn postgres.Conn) error {
	if c.OwnSlot {
		// A sender that waits for transactions to end does not notice that we have left.
		err := whileInUse(ctx, func() error {
			_, err := conn.Value(ctx, "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = $1 AND database = current_database()", c.Slot)
			if postgres.Is(err, sql.ObjectInUse) {
				_, _ = conn.Value(ctx, "SELECT pg_terminate_backend(active_pid) FROM pg_replication_slots WHERE slot_name = $1", c.Slot) // the next try tells
			}
			return err
		})
		if err != nil && !postgres.Is(err, sql.UndefinedObject) {
			return err
		}
	}
	if !c.OwnPublication {
		return nil
	}
	return conn.Run(ctx, "DROP PUBLICATION IF EXISTS "+postgres.Quote(c.Publication))
}

// prune leaves only some tables in the publication.
func (c capture) prune(ctx context.Context, conn postgres.Conn, keep []*Table) error {
	listed, err := postgres.Row[struct{ Tables []postgres.Name }](ctx, conn, `SELECT json_agg(json_build_object('schema', nspname, 'table', relname)) AS tables
		FROM pg_publication p JOIN pg_publication_rel ON prpubid = p.oid JOIN pg_class c ON c.oid = prrelid JOIN pg_namespace n ON n.oid = relnamespace
		WHERE pubname = $1`, c.Publication)
	if err != nil {
		return err
	}
	for _, name := range listed.Tables {
		if err == nil && !slices.ContainsFunc(keep, func(t *Table) bool { return t.name == name }) {
			err = conn.Run(ctx, "ALTER PUBLICATION "+postgres.Quote(c.Publication)+" DROP TABLE ONLY "+name.SQL())
		}
	}
	return err
}
