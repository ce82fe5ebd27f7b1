//go:build integration

package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"freshet/cmd/blackbox"
)

const (
	accounts, branches, opening = 240, 16, 1000

	partitions      = 4
	clicksPerSecond = 200 // of event time, in each partition
	clicksPerVisit  = 25  // likewise

	// There are so many writers, readers and subscribers. Each keeps to one server.
	clients = 4
	// Each rests for so long after a statement, and the source between two appends.
	breath = 80 * time.Millisecond
)

const ledger = "SELECT id, balance, moved, n FROM accounts JOIN (SELECT account, sum(amount) AS moved, count(*) AS n FROM entries GROUP BY 1) e ON account = id"

var schema = []string{
	"CREATE TABLE accounts (id int PRIMARY KEY, balance int8)",
	"CREATE TABLE entries (transfer int, account int, amount int) APPEND ONLY",
	"CREATE SOURCE clicks (part int, n int, account int, ts timestamptz, WATERMARK FOR ts AS ts - INTERVAL '1 second') WITH (connector = 'file', path = 'clicks/')",
	fmt.Sprintf("CREATE MATERIALIZED VIEW branches AS SELECT id %% %d AS branch, sum(balance) AS total FROM accounts GROUP BY 1", branches),
	"CREATE MATERIALIZED VIEW bank AS SELECT sum(total) AS total FROM branches",
	"CREATE MATERIALIZED VIEW ledger AS " + ledger,
	"CREATE MATERIALIZED VIEW progress AS SELECT part, count(*) AS c, sum(n) AS s, max(n) AS last FROM clicks GROUP BY part",
	"CREATE MATERIALIZED VIEW popular AS SELECT id, balance, c FROM accounts JOIN (SELECT account, count(*) AS c FROM clicks GROUP BY 1) c ON account = id",
	"CREATE MATERIALIZED VIEW windows AS SELECT extract(epoch FROM window_end)::int AS at, account % 3 AS kind, count(*) AS c, sum(n) AS s " +
		"FROM HOP(clicks, ts, INTERVAL '1 second', INTERVAL '3 seconds') GROUP BY window_end, account % 3 EMIT ON WINDOW CLOSE",
	fmt.Sprintf("CREATE MATERIALIZED VIEW visits AS SELECT n / %d AS visit, count(*) AS c FROM clicks GROUP BY 1 TTL INTERVAL '2 seconds'", clicksPerVisit),
	"CREATE SINK report FROM branches WITH (connector = 'file', path = 'report', roll_interval = '200 milliseconds')",
	"CREATE SINK copies AS SELECT part, n FROM clicks WITH (connector = 'file', path = 'copies', roll_interval = '1 second') FORMAT PLAIN ENCODE JSON",
	fmt.Sprintf("INSERT INTO accounts SELECT i, %d FROM generate_series(0, %d) i", opening, accounts-1),
}

// outcome is what a client was told of a transfer.
type outcome int

const (
	unknown outcome = iota
	acknowledged
	refused
)

// bank is a database with its clients. Each transfer and click is a function of its number.
type bank struct {
	t     *testing.T
	files string
	urls  func() []string // of the servers, running or not
	conn  *pgconn.PgConn  // of query
	start int             // the epoch after the schema

	clicks      int // in each partition
	subscribers [clients]subscriber
	twins       struct{ tried, made, dropped int } // the last of each
	commits     atomic.Int64                       // that were acknowledged

	mu       sync.Mutex
	outcomes []outcome // by transfer
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openBank(t *testing.T, files string, urls func() []string) *bank {
	b := &bank{t: t, files: files, urls: urls}
	must(t, os.Mkdir(filepath.Join(files, "clicks"), 0o700))
	b.click(1)
	conn := blackbox.Dial(t, urls()[0])
	for _, text := range schema {
		conn.Must(text)
	}
	b.start = number(conn.Must("SELECT current_epoch()").Rows[0])
	for i := range b.subscribers {
		b.subscribers[i].after = b.start
	}
	return b
}

// number returns -1 for anything else, which no check expects.
func number(text string) int {
	n, err := strconv.Atoi(text)
	if err != nil {
		return -1
	}
	return n
}

// during runs an event under load, and then checks everything since the beginning.
func (b *bank) during(t *testing.T, event func()) {
	b.t = t
	all, abandon := context.WithCancel(t.Context())
	var listening, working sync.WaitGroup
	defer listening.Wait()
	defer working.Wait()
	defer abandon()

	var enough atomic.Bool
	going := func() bool { return all.Err() == nil && !enough.Load() }
	for i := range clients {
		working.Go(func() { b.repeat(all, i, going, b.transfer) })
		working.Go(func() { b.repeat(all, i, going, b.read) })
		listening.Go(func() { b.repeat(all, i, func() bool { return all.Err() == nil }, b.subscribers[i].listen) })
	}
	working.Go(func() { b.repeat(all, 1, going, b.rebuild) })
	working.Go(func() {
		for ; going(); time.Sleep(breath) {
			b.click(30)
		}
	})
	b.awaitCommits()
	event()
	b.awaitCommits()
	enough.Store(true)
	stuck := time.AfterFunc(blackbox.Patience, abandon)
	if working.Wait(); !stuck.Stop() {
		t.Fatal("a client's statement has neither an answer nor an error")
	}
	b.verify()
}

// repeat does a client's work, on a new connection after each error.
func (b *bank) repeat(ctx context.Context, client int, going func() bool, work func(context.Context, *pgconn.PgConn) error) {
	for ; going(); time.Sleep(breath) {
		urls := b.urls()
		conn, err := pgconn.Connect(ctx, urls[client%len(urls)])
		if err != nil {
			continue
		}
		for ; err == nil && going(); time.Sleep(breath) {
			err = work(ctx, conn)
		}
		_ = conn.Conn().Close()
		if e, ok := errors.AsType[*pgconn.PgError](err); ok && !isOutage(e) {
			b.t.Errorf("client %d: %v", client, err)
		}
	}
}

// isOutage reports whether an error tells a client to connect again, and leaves open
// what became of its transaction.
func isOutage(e *pgconn.PgError) bool {
	return strings.HasPrefix(e.Code, "08") || strings.HasPrefix(e.Code, "57P") || e.Code == "40003"
}

// await polls until something holds. The function returns why it does not.
func (b *bank) await(lacking func() error) {
	b.t.Helper()
	err := lacking()
	for deadline := time.Now().Add(blackbox.Patience); err != nil && time.Now().Before(deadline); err = lacking() {
		time.Sleep(20 * time.Millisecond)
	}
	must(b.t, err)
}

func (b *bank) awaitCommits() {
	b.t.Helper()
	wanted := b.commits.Load() + 30
	b.await(func() error { return unless(b.commits.Load() >= wanted, "too few commits are acknowledged") })
}

func unless(holds bool, format string, args ...any) error {
	if holds {
		return nil
	}
	return fmt.Errorf(format, args...)
}

// transferOf never returns one account twice.
func transferOf(id int) (from, to, amount int) {
	from = id * 7919 % accounts
	return from, (from + 1 + id%(accounts-1)) % accounts, 1 + id%97
}

func (b *bank) transfer(ctx context.Context, conn *pgconn.PgConn) error {
	b.mu.Lock()
	id := len(b.outcomes)
	b.outcomes = append(b.outcomes, unknown)
	b.mu.Unlock()
	from, to, amount := transferOf(id)
	err := conn.Exec(ctx, fmt.Sprintf("INSERT INTO entries VALUES (%d, %d, -%[4]d), (%[1]d, %[3]d, %[4]d); "+
		"UPDATE accounts SET balance = balance - %[4]d WHERE id = %[2]d; UPDATE accounts SET balance = balance + %[4]d WHERE id = %[3]d", id, from, to, amount)).Close()
	b.mu.Lock()
	defer b.mu.Unlock()
	if e, ok := errors.AsType[*pgconn.PgError](err); ok && (e.Code == "40001" || e.Code == "40P01") {
		b.outcomes[id] = refused
		return nil
	} else if err == nil {
		b.outcomes[id] = acknowledged
		b.commits.Add(1)
	}
	return err
}

// read fails the test if an answer lacks a commit that was acknowledged before the question.
func (b *bank) read(ctx context.Context, conn *pgconn.PgConn) error {
	known := int(b.commits.Load())
	results, err := conn.Exec(ctx, "SELECT (SELECT sum(total) FROM branches), (SELECT coalesce(sum(n), 0) FROM ledger)").ReadAll()
	if err != nil {
		return err
	}
	row := results[0].Rows[0]
	if total, entries := number(string(row[0])), number(string(row[1])); total != accounts*opening || entries < 2*known {
		b.t.Errorf("%s shows a total of %d and %d entries, after %d transfers", conn.Conn().RemoteAddr(), total, entries, known)
	}
	return nil
}

// rebuild compares the last twin of the ledger with that, and then makes a new one. Now
// and then it waits for a checkpoint.
func (b *bank) rebuild(ctx context.Context, conn *pgconn.PgConn) error {
	twins := &b.twins
	if twins.made > 0 {
		rows, err := run(ctx, conn, fmt.Sprintf("(TABLE ledger EXCEPT ALL TABLE twin%d) UNION ALL (TABLE twin%[1]d EXCEPT ALL TABLE ledger)", twins.made))
		if err != nil {
			return err
		} else if len(rows) > 0 {
			b.t.Errorf("a view that was created under load differs from its twin in %q", rows)
		}
	}
	for ; twins.dropped+1 < twins.made; twins.dropped++ {
		if _, err := run(ctx, conn, fmt.Sprint("DROP MATERIALIZED VIEW IF EXISTS twin", twins.dropped+1)); err != nil {
			return err
		}
	}
	twins.tried++
	_, err := run(ctx, conn, fmt.Sprintf("CREATE MATERIALIZED VIEW twin%d AS %s", twins.tried, ledger))
	if err != nil {
		return err
	}
	if twins.made = twins.tried; twins.made%4 == 0 {
		_, err = run(ctx, conn, "CHECKPOINT")
	}
	time.Sleep(5 * breath)
	return err
}

func clicked(part, n int) (account int) { return (n*7 + part*61) % accounts }

func (b *bank) click(rows int) {
	for part := range partitions {
		var lines []byte
		for n := b.clicks; n < b.clicks+rows; n++ {
			at := time.Unix(0, int64(n)*int64(time.Second/clicksPerSecond)).UTC().Format(time.RFC3339Nano)
			lines = fmt.Appendf(lines, `{"part":%d,"n":%d,"account":%d,"ts":%q}`+"\n", part, n, clicked(part, n), at)
		}
		file, err := os.OpenFile(filepath.Join(b.files, "clicks", fmt.Sprint(part, ".jsonl")), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
		if err == nil {
			_, err = file.Write(lines)
			err = errors.Join(err, file.Close())
		}
		if err != nil {
			b.t.Error(err)
		}
	}
	b.clicks += rows
}

// subscriber follows the view branches, over any number of connections.
type subscriber struct {
	mu       sync.Mutex
	after    int      // the last epoch with changes that it has whole
	changes  []string // through that
	glimpsed []string // of epochs that a lost connection cut short
}

func (s *subscriber) listen(ctx context.Context, conn *pgconn.PgConn) error {
	var pending []string
	var last int
	results := conn.Exec(ctx, fmt.Sprint("SUBSCRIBE branches WITH (progress = true) AFTER ", s.after))
	for results.NextResult() {
		for rows := results.ResultReader(); rows.NextRow(); {
			if v := rows.Values(); string(v[1]) != "0" {
				pending, last = append(pending, fmt.Sprintf("%s %s %s %s", v[0], v[1], v[3], v[4])), number(string(v[0]))
			} else if len(pending) > 0 {
				s.mu.Lock()
				s.after, s.changes, pending = last, append(s.changes, pending...), nil
				s.mu.Unlock()
			}
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.glimpsed = append(s.glimpsed, pending...)
	return results.Close()
}
