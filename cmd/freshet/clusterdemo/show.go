package main

import (
	"context"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"freshet/cmd/blackbox/rig"
	"freshet/cmd/freshet/sample"
)

const (
	lookInterval = 2 * time.Second

	status = `SELECT count(DISTINCT window_start) || ' windows, ' || coalesce(sum(orders), 0) || ' orders' FROM sales;
SELECT name || CASE role WHEN 'leader' THEN '*' ELSE '' END || ' ' || shards || CASE state WHEN 'active' THEN '' ELSE ' (' || state || ')' END
FROM freshet.nodes ORDER BY name;
SELECT kind || ' at ' || to_char(started_at, 'HH24:MI:SS.MS') || ' UTC: ' || cause || '; ' || shards || ' shards moved, ' || duration_ms::int8 || ' ms'
FROM freshet.recoveries WHERE kind IN ('failover', 'rebalance') ORDER BY started_at`
)

// ask runs statements on a node, and returns the first column of each.
func ask(ctx context.Context, n *rig.Node, statements string) (columns [][]string, err error) {
	conn, err := pgconn.Connect(ctx, n.URL())
	if err != nil {
		return nil, err
	}
	defer conn.Close(ctx)
	results, err := conn.Exec(ctx, statements).ReadAll()
	for _, result := range results {
		var column []string
		for _, row := range result.Rows {
			column = append(column, string(row[0]))
		}
		columns = append(columns, column)
	}
	return columns, err
}

func (d *demo) declare(ctx context.Context) error {
	for _, statement := range sample.Statements {
		d.say("%s;\n", statement)
		if _, err := ask(ctx, d.cluster.Nodes()[0], statement); err != nil {
			return err
		}
	}
	return nil
}

func (d *demo) invite(sink string) {
	d.say("Connect to any node:\n")
	for _, n := range d.cluster.Nodes() {
		host, port, _ := net.SplitHostPort(n.Addr) // the rig made it
		d.say("  %s  psql -h %s -p %s   console http://%s   to crash it: kill -9 %d", n.Name, host, port, n.HTTP, n.Process().PID)
	}
	d.say(`
Kill one, and the others take its shards after %v. It is started again after %v. In psql, try:

  SELECT name, role, state, shards FROM freshet.nodes;
  ALTER SYSTEM DRAIN NODE 'n2';
  ALTER SYSTEM RESUME NODE 'n2';
  SELECT kind, cause, shards, pause_ms FROM freshet.recoveries;
  COPY (SUBSCRIBE sales) TO STDOUT;

The sink writes each window once, to %s.
Below are the totals of sales and the shards of each node; * marks the leader. Ctrl-C ends the demo.
`, leaseTimeout, d.restartAfter, sink)
}

func (d *demo) follow(ctx context.Context) error {
	if d.length > 0 {
		defer time.AfterFunc(d.length, d.quit).Stop()
	}
	d.diedAt, d.told = map[*rig.Node]time.Time{}, map[string]bool{}
	tick := time.NewTicker(lookInterval)
	defer tick.Stop()
	for turn := 0; ctx.Err() == nil; turn++ {
		if err := d.supervise(); err != nil {
			return err
		}
		if line := d.look(ctx, turn); ctx.Err() == nil {
			d.say("%s  %s", time.Now().UTC().Format(time.TimeOnly), line)
		}
		select {
		case <-tick.C:
		case <-ctx.Done():
		}
	}
	d.say("\nStopping everything.")
	return nil
}

func (d *demo) supervise() error {
	for _, n := range d.cluster.Nodes() {
		if n.Process() != nil && !n.Running() {
			how := n.Wait()
			if how == nil {
				how = fmt.Errorf("node %s has stopped", n.Name)
			}
			d.say("%v", how)
			d.diedAt[n] = time.Now()
		}
		if n.Process() == nil && time.Since(d.diedAt[n]) >= d.restartAfter {
			if err := n.Begin(); err != nil {
				return err
			}
			d.say("node %s is started again; to crash it: kill -9 %d", n.Name, n.Process().PID)
		}
	}
	return nil
}

// look shows what has happened, and describes the present. Nodes take turns to answer,
// so that a frozen one hides nothing for long.
func (d *demo) look(ctx context.Context, turn int) string {
	ctx, cancel := context.WithTimeout(ctx, lookInterval)
	defer cancel()
	for i := range nodes {
		columns, err := ask(ctx, d.cluster.Nodes()[(turn+i)%nodes], status)
		if err != nil {
			continue
		}
		for _, event := range columns[2] {
			if !d.told[event] {
				d.told[event] = true
				d.say("%s", event)
			}
		}
		return fmt.Sprintf("%-30s %s", columns[0][0], strings.Join(columns[1], "   "))
	}
	return "no answer yet"
}
