package pgcapture

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"freshet/exec/connector"
	"freshet/exec/connector/postgres"
)

const (
	// A batch ends after a transaction if it has batchBytes or nothing more has
	// arrived, and anywhere at four times that.
	batchBytes = 64 << 10

	// statusInterval paces acknowledgements. Each asks for the sender's position.
	statusInterval = 500 * time.Millisecond

	// dataHeader is the length of XLogData before the message of pgoutput.
	dataHeader = 25
)

// stream is a running replication. It receives and acknowledges on goroutines of
// its own, so the sender does not time out while the session is busy or has no room.
type stream struct {
	conn    postgres.Conn
	batches chan [][]byte // payloads of CopyData; a reader that stalls holds the sender back
	failed  chan error
	stop    context.CancelFunc
	running sync.WaitGroup
}

// startStream takes over conn, unless it fails.
func startStream(ctx context.Context, conn postgres.Conn, c capture, from pglogrepl.LSN, reign *connector.Reign, durable func() pglogrepl.LSN) (*stream, error) {
	publication := strings.ReplaceAll(postgres.Quote(c.Publication), "'", "''")
	err := pglogrepl.StartReplication(ctx, conn.PgConn, postgres.Quote(c.Slot), from, pglogrepl.StartReplicationOptions{
		Mode: pglogrepl.LogicalReplication, PluginArgs: []string{"proto_version '1'", "messages 'true'", "publication_names '" + publication + "'"},
	})
	if err != nil {
		return nil, postgres.Translate(err)
	}
	s := &stream{conn: conn, batches: make(chan [][]byte, 4), failed: make(chan error, 2)}
	ctx, s.stop = context.WithCancel(ctx)
	s.running.Go(func() { s.failed <- postgres.Translate(s.receive(ctx)) })
	s.running.Go(func() { s.failed <- postgres.Translate(s.acknowledge(ctx, reign, durable)) })
	return s, nil
}

func (s *stream) close() {
	s.stop()
	_ = s.conn.Conn().Close() // it only wakes the goroutines
	s.running.Wait()
	s.conn.Close()
}

func (s *stream) receive(ctx context.Context) error {
	var batch [][]byte
	var arena []byte
	size, inTransaction, overdue := 0, false, false
	for frontend := s.conn.Frontend(); ; {
		message, err := frontend.Receive()
		if err != nil {
			return errors.New("the replication connection was lost: " + err.Error())
		}
		switch m := message.(type) {
		case *pgproto3.CopyData:
			if len(m.Data) > cap(arena)-len(arena) {
				arena = make([]byte, 0, max(batchBytes, len(m.Data)))
			}
			arena = append(arena, m.Data...)
			batch, size = append(batch, arena[len(arena)-len(m.Data):]), size+len(m.Data)
			if len(m.Data) > dataHeader && m.Data[0] == pglogrepl.XLogDataByteID {
				kind := pglogrepl.MessageType(m.Data[dataHeader])
				inTransaction = kind == pglogrepl.MessageTypeBegin || inTransaction && kind != pglogrepl.MessageTypeCommit
			}
		case *pgproto3.ErrorResponse:
			return pgconn.ErrorResponseToPgError(m)
		case *pgproto3.CopyDone, *pgproto3.CommandComplete:
			return errors.New("PostgreSQL has ended the replication")
		}
		if size < 4*batchBytes && (inTransaction || !overdue && size < batchBytes && frontend.ReadBufferLen() > 0) {
			continue
		}
		select {
		case s.batches <- batch:
			batch, size, overdue = nil, 0, inTransaction
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// acknowledge gives up the slot of a deposed leader. A late acknowledgement is
// harmless, since each later leader has all that was durable.
func (s *stream) acknowledge(ctx context.Context, reign *connector.Reign, durable func() pglogrepl.LSN) error {
	ticker := time.NewTicker(statusInterval)
	defer ticker.Stop()
	for {
		if err := reign.Check(); err != nil {
			return err
		}
		if err := pglogrepl.SendStandbyStatusUpdate(ctx, s.conn.PgConn, pglogrepl.StandbyStatusUpdate{WALWritePosition: durable(), ReplyRequested: true}); err != nil {
			return err
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
