//go:build integration

package cluster

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"freshet/cmd/blackbox"
)

// try runs a statement on a connection of its own, and returns rows as blackbox.Conn does.
func try(ctx context.Context, url, text string) (rows []string, err error) {
	conn, err := pgconn.Connect(ctx, url)
	if err != nil {
		return nil, err
	}
	defer conn.Conn().Close()
	return run(ctx, conn, text)
}

func run(ctx context.Context, conn *pgconn.PgConn, text string) (rows []string, err error) {
	results, err := conn.Exec(ctx, text).ReadAll()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", text, err)
	}
	for _, row := range results[len(results)-1].Rows {
		rows = append(rows, string(bytes.Join(row, []byte(" "))))
	}
	return rows, nil
}

// query is for a statement that can be repeated, and asks the servers in turn until one answers.
func (b *bank) query(format string, args ...any) (rows []string) {
	b.t.Helper()
	turn := 0
	b.await(func() (err error) {
		ctx, cancel := context.WithTimeout(b.t.Context(), blackbox.Patience)
		defer cancel()
		if urls := b.urls(); b.conn == nil || b.conn.IsClosed() {
			turn++
			if b.conn, err = pgconn.Connect(ctx, urls[turn%len(urls)]); err != nil {
				return err
			}
		}
		rows, err = run(ctx, b.conn, fmt.Sprintf(format, args...))
		return err
	})
	return rows
}

// same compares rows in any order.
func (b *bank) same(what string, got, want []string) {
	b.t.Helper()
	got, want = slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))
	for i := range max(len(got), len(want)) {
		if i == len(got) || i == len(want) || got[i] != want[i] {
			b.t.Fatalf("%s: %d rows for %d, with %q in place of %q", what, len(got), len(want), got[i:min(i+4, len(got))], want[i:min(i+4, len(want))])
		}
	}
}

func (b *bank) expect(query string, want ...string) {
	b.t.Helper()
	b.same(query, b.query("%s", query), want)
}

func (b *bank) changelog(relation string) string {
	return fmt.Sprintf("SELECT * FROM changes(%s, %d)", relation, b.start)
}

// verify compares all views, subscribers and sinks with an evaluation from scratch.
func (b *bank) verify() {
	defer func(began time.Time) { b.t.Logf("checked %d transfers in %v", b.commits.Load(), time.Since(began)) }(time.Now())
	b.query("FLUSH")
	balances := b.verifyEpochs(b.verifyTransfers())
	b.verifyClicks(balances)
	b.verifySubscribers()
	b.verifySinks()
	b.expect("SELECT * FROM freshet.accuracy WHERE status <> 'exact' OR replay_mismatches <> 0")
	b.expect("SELECT * FROM freshet.recoveries WHERE replay_mismatches <> 0")
}

// epoch is one with transfers.
type epoch struct {
	number    int
	transfers []int
}

// verifyTransfers checks that each is there as a whole, as often as its outcome allows.
func (b *bank) verifyTransfers() (epochs []epoch) {
	var entries []string
	times := make([]int, len(b.outcomes))
	for _, row := range b.query("SELECT epoch, transfer FROM changes(entries) WHERE amount > 0 ORDER BY 1") {
		f := strings.Fields(row)
		at, id := number(f[0]), number(f[1])
		if len(epochs) == 0 || epochs[len(epochs)-1].number != at {
			epochs = append(epochs, epoch{number: at})
		}
		last := &epochs[len(epochs)-1]
		last.transfers = append(last.transfers, id)
		times[id]++
		from, to, amount := transferOf(id)
		entries = append(entries, fmt.Sprint(at, 1, id, from, -amount), fmt.Sprint(at, 1, id, to, amount))
	}
	b.expect(b.changelog("entries"), entries...)
	for id, n := range times {
		switch told := b.outcomes[id]; {
		case n > 1:
			b.t.Fatalf("transfer %d is there %d times", id, n)
		case n == 0 && told == acknowledged:
			b.t.Fatalf("transfer %d was acknowledged, or has been seen, and is lost", id)
		case n == 1 && told == refused:
			b.t.Fatalf("transfer %d was refused, or has been missing, and is there", id)
		case n == 1:
			b.outcomes[id] = acknowledged
		default:
			b.outcomes[id] = refused
		}
	}
	return epochs
}

// model is the changelog of a view that has at most one row for each key.
type model struct {
	rows    map[int]string
	changes []string
}

// set is called for a key once it has its last value of an epoch.
func (m *model) set(epoch, key int, values ...any) {
	was, row := m.rows[key], strings.TrimSpace(fmt.Sprintln(append([]any{key}, values...)...))
	if m.rows[key] = row; was == row || epoch == 0 {
		return
	}
	if m.changes = append(m.changes, fmt.Sprint(epoch, " 1 ", row)); was != "" {
		m.changes = append(m.changes, fmt.Sprint(epoch, " -1 ", was))
	}
}

// verifyEpochs checks each view of the accounts at every epoch, and returns the balances.
func (b *bank) verifyEpochs(epochs []epoch) (balances [accounts]int) {
	var totals [branches]int
	var entries [accounts]int
	table, branch, ledger := model{rows: map[int]string{}}, model{rows: map[int]string{}}, model{rows: map[int]string{}}
	for id := range accounts {
		balances[id], totals[id%branches] = opening, totals[id%branches]+opening
		table.set(0, id, opening)
		branch.set(0, id%branches, totals[id%branches])
	}
	for _, e := range epochs {
		var touched []int
		for _, id := range e.transfers {
			from, to, amount := transferOf(id)
			for account, change := range map[int]int{from: -amount, to: amount} {
				balances[account] += change
				totals[account%branches] += change
				entries[account]++
				touched = append(touched, account)
			}
		}
		for _, id := range touched {
			table.set(e.number, id, balances[id])
			branch.set(e.number, id%branches, totals[id%branches])
			ledger.set(e.number, id, balances[id], balances[id]-opening, entries[id])
		}
	}
	for name, m := range map[string]model{"accounts": table, "branches": branch, "ledger": ledger} {
		b.expect(b.changelog(name), m.changes...)
		var rows []string
		for _, row := range m.rows {
			rows = append(rows, row)
		}
		b.expect("SELECT * FROM "+name, rows...)
	}
	b.expect(b.changelog("bank"))
	b.expect("SELECT * FROM bank", fmt.Sprint(accounts*opening))
	return balances
}

func (b *bank) verifyClicks(balances [accounts]int) {
	type tally struct{ count, sum int }
	var counts [accounts]int
	var progress, popular, closed, young []string
	windows, watermark := map[[2]int]tally{}, (b.clicks-1)/clicksPerSecond-1
	for part := range partitions {
		progress = append(progress, fmt.Sprint(part, b.clicks, b.clicks*(b.clicks-1)/2, b.clicks-1))
		for n := range b.clicks {
			account, second := clicked(part, n), n/clicksPerSecond
			counts[account]++
			for end := second + 1; end <= min(second+3, watermark); end++ {
				key := [2]int{end, account % 3}
				windows[key] = tally{windows[key].count + 1, windows[key].sum + n}
			}
		}
	}
	for id, count := range counts {
		if count > 0 {
			popular = append(popular, fmt.Sprint(id, balances[id], count))
		}
	}
	for key, t := range windows {
		closed = append(closed, fmt.Sprint(1, key[0], key[1], t.count, t.sum))
	}
	b.expect("SELECT * FROM progress", progress...)
	b.expect("SELECT * FROM popular", popular...)
	b.expect("SELECT diff, at, kind, c, s FROM changes(windows)", closed...)
	// At every epoch, the view has counted a beginning of each partition, and no less than before.
	b.expect("SELECT * FROM changes(progress) WHERE c <> last + 1 OR s <> c * last / 2")
	b.expect("SELECT epoch, part FROM changes(progress) GROUP BY 1, 2 HAVING sum(diff * c) <= 0")

	// A visit is whole or gone, and gone only once the TTL and the delay have passed.
	firstYoung := max(b.clicks-3*clicksPerSecond, 0) / clicksPerVisit
	for visit := firstYoung; visit*clicksPerVisit < b.clicks; visit++ {
		young = append(young, fmt.Sprint(visit, partitions*min(clicksPerVisit, b.clicks-visit*clicksPerVisit)))
	}
	b.expect(fmt.Sprintf("SELECT * FROM visits WHERE visit >= %d OR c <> %d", firstYoung, partitions*clicksPerVisit), young...)
	b.expect(fmt.Sprintf("SELECT * FROM visits WHERE visit < %d", (b.clicks-10*clicksPerSecond)/clicksPerVisit))
}

func (b *bank) verifySubscribers() {
	want := b.query("%s", b.changelog("branches"))
	for i := range b.subscribers {
		s := &b.subscribers[i]
		var changes, glimpsed []string
		b.await(func() error {
			s.mu.Lock()
			defer s.mu.Unlock()
			changes, glimpsed = s.changes, s.glimpsed
			return unless(len(changes) >= len(want), "subscriber %d has %d changes of %d", i, len(changes), len(want))
		})
		b.same(fmt.Sprint("subscriber ", i), changes, want)
		for _, change := range glimpsed {
			if !slices.Contains(want, change) {
				b.t.Fatalf("subscriber %d has seen the change %s, which has not happened", i, change)
			}
		}
	}
}

func (b *bank) verifySinks() {
	b.expect("SELECT * FROM changes(branches)", sunk(b, "report", func(c struct {
		Epoch, Diff int
		Row         struct{ Branch, Total json.Number }
	}) string {
		return fmt.Sprintf("%d %d %s %s", c.Epoch, c.Diff, c.Row.Branch, c.Row.Total)
	})...)
	var clicks []string
	for i := range partitions * b.clicks {
		clicks = append(clicks, fmt.Sprint(i%partitions, i/partitions))
	}
	b.same("the sink of clicks", sunk(b, "copies", func(c struct{ Part, N int }) string { return fmt.Sprint(c.Part, c.N) }), clicks)
}

// sunk returns the records in the files of a sink.
func sunk[T any](b *bank, folder string, render func(T) string) (rows []string) {
	paths, err := filepath.Glob(filepath.Join(b.files, folder, "part-*"))
	must(b.t, err)
	for _, path := range paths {
		data, err := os.ReadFile(path)
		must(b.t, err)
		for line := range bytes.Lines(data) {
			var record T
			must(b.t, json.Unmarshal(line, &record))
			rows = append(rows, render(record))
		}
	}
	return rows
}
