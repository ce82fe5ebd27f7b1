//go:build integration

package postgres

import (
	"fmt"
	"strings"
	"testing"

	"freshet/sql/pgtest"
)

const slotsAndPublications = "SELECT (SELECT count(*) FROM pg_replication_slots), (SELECT count(*) FROM pg_publication), (SELECT count(*) FROM pg_publication_rel)"

// mirror creates a table upstream, runs more statements there, and captures it.
func (r *rig) mirror(name, columns, more string) {
	r.t.Helper()
	r.remote(fmt.Sprintf("CREATE TABLE %s (%s); %s", name, columns, more))
	r.local(fmt.Sprintf("CREATE TABLE %s (%s) @cdc('%[1]s')", name, columns))
}

func TestCapture(t *testing.T) {
	r := newRig(t)
	r.remote(oddDefaults + "; CREATE FUNCTION big(n int) RETURNS text RETURN (SELECT string_agg(md5((n * 1000 + i)::text), '') FROM generate_series(1, 200) i)")

	r.run("types", func(r *rig) {
		r.mirror("every", everyColumn, "INSERT INTO every VALUES "+everyValue)
		r.expect(r.local("SELECT * FROM every"), r.remote("SELECT * FROM every")...) // CREATE has waited
		r.remote("UPDATE every SET id = id + 10")
		r.same("SELECT * FROM every")

		r.remote(`CREATE TYPE mood AS ENUM ('sad', 'glad'); CREATE DOMAIN cents AS numeric(6,2); CREATE SCHEMA "My Shop";
			CREATE TABLE "My Shop"."a.b" (other int, m mood, n int, price cents, ms mood[], PRIMARY KEY (n, m));
			INSERT INTO "My Shop"."a.b" SELECT 0, m, n, n, ARRAY[m] FROM generate_series(1, 400) n, unnest('{sad,glad}'::mood[]) m`)
		r.local(`CREATE TABLE wider (ms text[], price numeric(9,3), n bigint, m text, PRIMARY KEY (m, n)) @cdc('"My Shop"."a.b"')`)
		r.expect(r.local("SELECT count(*), sum(price), min(ms[1]) FROM wider"), "800 160400.000 glad")
	})

	r.run("unchanged values", func(r *rig) {
		for _, identity := range []string{"default", "full"} {
			name := "docs_" + identity
			r.remote(strings.NewReplacer("$t", name, "$i", identity).Replace(`CREATE TABLE $t (id int PRIMARY KEY, n int, body text);
				ALTER TABLE $t REPLICA IDENTITY $i; INSERT INTO $t SELECT i, 0, big(i) FROM generate_series(1, 5) i`))
			r.local("CREATE TABLE " + name + " (id int PRIMARY KEY, size int AS length(body) + n, n int, body text NOT NULL) @cdc('" + name + "')")
			r.remote(strings.ReplaceAll(`UPDATE $t SET n = 1; UPDATE $t SET id = 10 WHERE id = 1; INSERT INTO $t VALUES (1, 0, big(9));
				UPDATE $t SET id = 11, n = 2 WHERE id = 10; UPDATE $t SET n = n + 1; DELETE FROM $t WHERE id = 2`, "$t", name))
			r.same("SELECT id, n, md5(body) FROM " + name)
			r.expect(r.local("SELECT DISTINCT size - n FROM "+name), "6400")
		}
	})

	r.run("truncate", func(r *rig) {
		r.mirror("short", "id int PRIMARY KEY", "INSERT INTO short VALUES (1), (2)")
		r.remote("INSERT INTO short VALUES (3); TRUNCATE short; INSERT INTO short VALUES (2), (4); TRUNCATE short, every; INSERT INTO short VALUES (1), (5)")
		r.same("SELECT * FROM short", "SELECT * FROM every")
		r.remote("TRUNCATE short")
		r.same("SELECT * FROM short")
	})

	r.run("rejects", func(r *rig) {
		r.remote("CREATE TABLE picky (id int PRIMARY KEY, n numeric, body text); INSERT INTO picky VALUES (1, 1, big(1)), (2, 2, ''), (3, 3, ''), (4, -4, '')")
		r.local("CREATE TABLE picky (id int PRIMARY KEY, n numeric CHECK (n > 0), body text) @cdc('picky')")
		r.remote("UPDATE picky SET n = -1 WHERE id = 1; UPDATE picky SET n = 1e60 + 1 WHERE id = 2; UPDATE picky SET n = 4 WHERE id = 4; UPDATE picky SET n = 1 WHERE id = 1")
		r.local("FLUSH")
		r.expect(r.local("SELECT id FROM picky"), "3", "4")
		r.expect(r.local("SELECT status, bad_rows FROM freshet.accuracy WHERE relation = 'picky'"), "inexact 4")
	})

	r.run("partitions", func(r *rig) {
		r.remote(`CREATE TABLE parts (id int PRIMARY KEY, v text) PARTITION BY RANGE (id); CREATE TABLE p0 PARTITION OF parts FOR VALUES FROM (0) TO (10);
			CREATE TABLE p1 (v text, id int NOT NULL); ALTER TABLE parts ATTACH PARTITION p1 FOR VALUES FROM (10) TO (20);
			INSERT INTO parts VALUES (1, 'a'), (2, 'b'), (11, 'c')`)
		r.local("CREATE TABLE parts (id int PRIMARY KEY, v text) @cdc('parts')")
		for _, step := range []string{
			"UPDATE parts SET id = 12 WHERE id = 1",
			"CREATE TABLE p2 PARTITION OF parts FOR VALUES FROM (20) TO (30); INSERT INTO parts VALUES (21, 'd')",
			"CREATE TABLE p3 (LIKE parts); INSERT INTO p3 VALUES (31, 'e'); ALTER TABLE parts ATTACH PARTITION p3 FOR VALUES FROM (30) TO (40)",
			"VACUUM FULL parts", "TRUNCATE parts", "DROP TABLE p3", "INSERT INTO parts VALUES (1, 'f'), (11, 'g')",
		} {
			r.remote(step)
			r.same("SELECT * FROM parts")
		}
		r.remote("TRUNCATE p0")
		r.fails("FLUSH", "55000", "partition of public.parts was truncated")
		r.local("DROP TABLE parts; CREATE TABLE parts (id int PRIMARY KEY, v text) @cdc('parts')")
		r.remote("ALTER TABLE parts DETACH PARTITION p1")
		r.fails("FLUSH", "55000", "detached or dropped")
		r.local("DROP TABLE parts")
	})

	r.run("compatible DDL", func(r *rig) {
		r.mirror("grows", "id int PRIMARY KEY, n bigint", "ALTER TABLE grows ALTER n TYPE int; INSERT INTO grows VALUES (1, 1), (2, 2)")
		for _, step := range []string{
			"ALTER TABLE grows ADD extra text DEFAULT 'x'; UPDATE grows SET n = 5 WHERE id = 1",
			"ALTER TABLE grows ALTER n TYPE bigint USING n * 10", "ALTER TABLE grows ALTER n TYPE bigint USING n + 1",
			"ALTER TABLE grows DROP extra; INSERT INTO grows VALUES (3, 1e12)",
		} {
			r.remote(step)
			r.same("SELECT id, n FROM grows")
		}
	})

	r.run("incompatible DDL", func(r *rig) {
		for _, c := range [][2]string{
			{"DROP TABLE doomed", "does not exist"},
			{"DROP TABLE doomed; CREATE TABLE doomed (id int PRIMARY KEY, n int)", "not in publication"},
			{"ALTER TABLE doomed DROP n", `no column "n"`},
			{"ALTER TABLE doomed RENAME n TO m; UPDATE doomed SET m = 2; ALTER TABLE doomed RENAME m TO n", `lacks column "n"`},
			{"ALTER TABLE doomed ALTER n TYPE numeric", "is declared as integer"},
			{"ALTER TABLE doomed ALTER id TYPE int USING id + 1", "was rewritten"},
			{"ALTER TABLE doomed REPLICA IDENTITY NOTHING", "replica identity"},
			{`DO $$ DECLARE p text := (SELECT pubname FROM pg_publication); BEGIN EXECUTE format('ALTER PUBLICATION %s DROP TABLE doomed', p);
				DELETE FROM doomed; EXECUTE format('ALTER PUBLICATION %s ADD TABLE doomed', p); END $$`, "out of the publication"},
		} {
			r.mirror("doomed", "id int PRIMARY KEY, n int", "INSERT INTO doomed VALUES (1, 1)")
			r.remote(c[0] + "; UPDATE grows SET n = n + 1")
			r.fails("FLUSH", "55000", c[1])
			r.expect(r.local("SELECT relation FROM freshet.sources WHERE state = 'failing'"), "doomed")
			r.local("DROP TABLE doomed")
			r.remote("DROP TABLE IF EXISTS doomed")
			r.same("SELECT id, n FROM grows")
		}
	})

	r.run("a writer from before the table was published", func(r *rig) {
		r.remote("CREATE TABLE early (id int PRIMARY KEY)")
		writer := r.pg.Connect(r.t)
		r.on(writer, "BEGIN; INSERT INTO early VALUES (1)")
		created := r.freshet.Connect().Exec(r.t.Context(), r.expand("CREATE TABLE early (id int PRIMARY KEY) @cdc('early')"))
		r.eventually("it is published", func() bool { return r.remote("SELECT 1 FROM pg_publication_tables WHERE tablename = 'early'") != nil })
		r.remote("INSERT INTO short VALUES (7)")
		r.eventually("other tables go on", func() bool { return r.local("SELECT * FROM short") != nil })
		r.on(writer, "INSERT INTO early VALUES (2); COMMIT")
		if err := created.Close(); err != nil {
			r.t.Fatal(err)
		}
		r.remote("SET synchronous_commit = off; INSERT INTO early VALUES (3)")
		r.same("SELECT * FROM early")
	})

	r.run("pause", func(r *rig) {
		r.local("ALTER TABLE early PAUSE")
		r.remote("INSERT INTO early VALUES (4); INSERT INTO short VALUES (8)")
		r.expect(r.local("SELECT DISTINCT state FROM freshet.sources"), "paused")
		r.local("ALTER TABLE short RESUME")
		r.same("SELECT * FROM early", "SELECT * FROM short")
	})

	r.run("new credentials", func(r *rig) {
		r.local("ALTER TABLE early SET (password = 'new')")
		r.remote("INSERT INTO early VALUES (5); INSERT INTO short VALUES (9)")
		r.same("SELECT * FROM early", "SELECT * FROM short")
	})

	r.run("event time", func(r *rig) {
		r.remote(`CREATE TABLE rates (id int PRIMARY KEY, ts timestamp); INSERT INTO rates SELECT i, '2024-01-02'::timestamp - i * interval '1s' FROM generate_series(0, 999) i`)
		r.local("CREATE TABLE rates (id int PRIMARY KEY, ts timestamp, WATERMARK FOR ts AS ts - INTERVAL '1 hour') @cdc('rates', idle_timeout = '1 second')")
		const watermark = " FROM freshet.watermarks WHERE relation = 'rates'"
		r.expect(r.local("SELECT date_trunc('minute', watermark)"+watermark), "2024-01-01 23:00:00+00")
		r.eventually("it follows the clock", func() bool { return r.local("SELECT idle AND watermark > '2024-01-01 23:00'" + watermark)[0] == "t" })
	})

	r.run("the slot", func(r *rig) {
		r.expect(r.remote("SELECT count(*) FROM pg_replication_slots"), "1")
		end := r.remote("CREATE TABLE unrelated AS SELECT 1 AS n; SELECT pg_current_wal_insert_lsn()")[0]
		r.eventually("it passes changes of other tables", func() bool {
			return r.remote("SELECT confirmed_flush_lsn >= '" + end + "' FROM pg_replication_slots")[0] == "t"
		})
		r.crash()
		r.local("DROP TABLE every, wider, docs_default, docs_full, picky, grows, early, rates")
		r.expect(r.remote(slotsAndPublications), "1 1 1")
		r.remote("DELETE FROM short WHERE id = 7")
		r.same("SELECT * FROM short")
		r.local("DROP TABLE short")
		r.expect(r.remote(slotsAndPublications), "0 0 0")
	})
}

func TestCaptureNeverSkipsAGap(t *testing.T) {
	r := newRig(t, "max_slot_wal_keep_size=1MB", "min_wal_size=32MB", "max_wal_size=32MB")
	r.remote("CREATE TABLE t (id serial PRIMARY KEY)")
	for _, c := range [][2]string{
		{"SELECT pg_drop_replication_slot('mine')", "does not exist any more"},
		{"SELECT pg_replication_slot_advance('mine', pg_current_wal_lsn())", "read by another"},
		{strings.Repeat("SELECT pg_logical_emit_message(false, '', ''), pg_switch_wal();", 4) + "CHECKPOINT", "was invalidated"},
	} {
		r.local("CREATE TABLE t (id int PRIMARY KEY) @cdc('t', slot.name = 'mine')")
		r.freshet.Stop()
		r.eventually("the slot is free", func() bool { return r.remote("SELECT active FROM pg_replication_slots")[0] == "f" })
		r.remote("INSERT INTO t DEFAULT VALUES")
		r.remote(c[0])
		r.freshet.Start()
		r.here = r.freshet.Connect()
		r.fails("FLUSH", "55000", c[1])
		r.expect(r.local("SELECT state FROM freshet.sources WHERE error LIKE '%"+c[1]+"%'"), "failing")
		r.local("DROP TABLE t")
		r.expect(r.remote(slotsAndPublications), "0 0 0")
	}
}

func TestCreateSaysWhatIsWrong(t *testing.T) {
	r := newRig(t)
	r.remote(`CREATE TABLE t (id int PRIMARY KEY, name text, price numeric, twice int GENERATED ALWAYS AS (id * 2) STORED);
		CREATE TABLE keyless (id int); CREATE UNLOGGED TABLE unlogged (id int PRIMARY KEY); CREATE VIEW v AS SELECT 1 AS id;
		CREATE TABLE nothing (id int PRIMARY KEY); ALTER TABLE nothing REPLICA IDENTITY NOTHING;
		CREATE TABLE guarded (id int PRIMARY KEY); ALTER TABLE guarded ENABLE ROW LEVEL SECURITY;
		CREATE ROLE plain LOGIN; CREATE ROLE reader LOGIN REPLICATION; GRANT SELECT ON t, guarded TO reader; CREATE ROLE blind LOGIN REPLICATION;
		CREATE PUBLICATION whole FOR TABLE t; CREATE PUBLICATION some_rows FOR TABLE t WHERE (id > 5); CREATE PUBLICATION empty;
		CREATE TABLE strict (id int, must int NOT NULL); CREATE TABLE full_up (id int); INSERT INTO full_up VALUES (1)`)
	r.local("CREATE TABLE src (id int PRIMARY KEY, name text)")
	const table = "CREATE TABLE c (id int PRIMARY KEY"
	for _, c := range [][3]string{
		{table + ") @cdc('missing')", "42P01", "public.missing does not exist"},
		{table + ") @cdc('t', databse = 'x')", "22023", `"database"`},
		{table + ") @cdc('t', database = 'x', password = 'hunter2')", "3D000", `database "x" does not exist`},
		{table + ", names text) @cdc('t')", "42703", `"name"`},
		{table + ", name int) @cdc('t')", "42804", "declared as integer"},
		{table + ", price numeric(9,2)) @cdc('t')", "42804", "is numeric in"},
		{table + ", twice int) @cdc('t')", "0A000", "generated"},
		{"CREATE TABLE c (name text PRIMARY KEY) @cdc('t')", "42P16", "PRIMARY KEY (id)"},
		{"CREATE TABLE c (id int) @cdc('t')", "0A000", "without a primary key"},
		{"CREATE SOURCE c (id int) @cdc('t')", "0A000", "CREATE TABLE"},
		{table + ") @cdc('keyless')", "42P16", "Give the upstream table"},
		{table + ") @cdc('unlogged')", "55000", "unlogged"},
		{table + ") @cdc('v')", "42809", "not a table"},
		{table + ") @cdc('nothing')", "55000", "REPLICA IDENTITY"},
		{table + ") @cdc('t', user = 'plain')", "42501", "REPLICATION"},
		{table + ") @cdc('t', user = 'blind')", "42501", "Grant SELECT"},
		{table + ") @cdc('guarded', user = 'reader')", "42501", "row security"},
		{table + ") @cdc('t', user = 'reader')", "42501", "publication.name"},
		{table + ") @cdc('t', publication.name = 'some_rows')", "55000", "leaves out"},
		{table + ") @cdc('t', publication.name = 'empty')", "55000", "ADD TABLE"},
		{"CREATE SINK k FROM src @sink('missing', create_table = false)", "42P01", "does not exist"},
		{"CREATE SINK k FROM src @sink('nowhere.t')", "3F000", "could not create"},
		{"CREATE SINK k FROM src @sink('keyless')", "42703", `"name"`},
		{"CREATE SINK k AS SELECT name AS id FROM src @sink('keyless')", "42804", "Cast it"},
		{"CREATE SINK k AS SELECT id FROM src @sink('strict')", "23502", `"must"`},
		{"CREATE SINK k AS SELECT id FROM src @sink('v')", "42809", "not an ordinary"},
		{"CREATE SINK k AS SELECT id FROM src @sink('full_up')", "55000", "existing_rows"},
		{"CREATE SINK k FROM src @sink('t', primary_key = 'name')", "42P10", "unique index"},
		{"CREATE SINK k FROM src @sink('t', user = 'reader')", "42501", "permission denied"},
		{"CREATE SINK k FROM src @sink('t', type = 'append-only')", "0A000", "append-only"},
	} {
		r.fails(c[0], c[1], c[2])
	}
	r.expect(r.remote("SELECT count(*), to_regclass('freshet_sinks') FROM pg_replication_slots"), "0 NULL")

	// With a publication of the owner's, reading is enough. Only the slot is Freshet's to drop.
	port := r.remote("INSERT INTO t VALUES (1); SHOW port")[0]
	r.local(table + `) WITH (connector = 'postgres-cdc', hostname = '127.0.0.1', port = '` + port + `', username = 'reader', password = 'hunter2',
		database.name = 'postgres', schema.name = 'public', table.name = 't', publication.name = 'whole')`)
	r.expect(r.local("SELECT * FROM c"), "1")
	r.local("DROP TABLE c")
	r.expect(r.remote(slotsAndPublications), "0 3 2")

	r.pg.Crash(t)
	r.fails(table+") @cdc('t', password = 'hunter2')", "08001", "could not connect")
	r.pg = pgtest.Start(t)
	r.fails(table+") @cdc('t')", "55000", "wal_level = replica")
}
