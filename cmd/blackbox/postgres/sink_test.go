//go:build integration

package postgres

import "testing"

func TestSink(t *testing.T) {
	r := newRig(t)
	r.remote(oddDefaults)

	r.run("types", func(r *rig) {
		r.local("CREATE TABLE every (" + everyColumn + "); INSERT INTO every VALUES " + everyValue)
		const keyless = `SELECT b, i2, i8, f4, f8, n, n2, t, v, c, y, d, tm, ts, tz, iv, u, j, jb, ia, ta, "Odd ""name""" FROM `
		r.local(`CREATE SINK keyed FROM every @sink('every'); CREATE SINK keyless AS ` + keyless + `every @sink('"Key; less"')`)
		r.remote("CREATE TABLE as_text AS " + keyless + "every WITH NO DATA; ALTER TABLE as_text ALTER i2 TYPE int")
		r.local("CREATE SINK as_text AS " + keyless + "every @sink('as_text')")
		for _, step := range []string{"SELECT 1", "UPDATE every SET i2 = id", "UPDATE every SET id = id + 10", "DELETE FROM every WHERE id <> 12"} {
			r.local(step)
			r.same("SELECT * FROM every")
			r.expect(r.remote(keyless+`"Key; less"`), r.local(keyless+"every")...)
			r.expect(r.remote(keyless+"as_text"), r.local(keyless+"every")...)
		}
	})

	r.run("a table of the user's", func(r *rig) {
		r.remote(`CREATE TYPE mood AS ENUM ('sad', 'glad');
			CREATE TABLE theirs (note text DEFAULT 'new', m mood, id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, code varchar(3)) PARTITION BY HASH (id);
			CREATE TABLE theirs0 PARTITION OF theirs FOR VALUES WITH (MODULUS 2, REMAINDER 0);
			CREATE TABLE theirs1 PARTITION OF theirs FOR VALUES WITH (MODULUS 2, REMAINDER 1); INSERT INTO theirs (note) VALUES ('old')`)
		r.local(`CREATE TABLE theirs (id int PRIMARY KEY, m text, code text); INSERT INTO theirs SELECT i, 'sad', 'abc' FROM generate_series(1, 500) i`)
		r.local(`CREATE SINK theirs_out FROM theirs @sink('theirs')`)
		r.local("UPDATE theirs SET m = 'glad'")
		r.same("SELECT id, m, code FROM theirs")
		r.expect(r.remote("SELECT id FROM theirs WHERE note = 'old'"), "1")

		r.local("UPDATE theirs SET code = 'abcd' WHERE id = 2")
		r.fails("FLUSH", "22001", "too long")
		r.remote("ALTER TABLE theirs ALTER code TYPE text")
		r.same("SELECT id, m, code FROM theirs")
	})

	r.run("epochs larger than one send", func(r *rig) {
		r.local("CREATE TABLE wide (id int PRIMARY KEY, body text); INSERT INTO wide SELECT i, repeat(md5(i::text), 50) FROM generate_series(1, 8000) i")
		r.local("CREATE SINK wide_out FROM wide @sink('wide'); FLUSH")
		r.remote("ALTER TABLE wide ADD theirs int DEFAULT 1; ALTER TABLE wide ALTER theirs DROP DEFAULT")
		r.local("UPDATE wide SET body = body || 'x'")
		r.same("SELECT id, md5(body) FROM wide")
		r.expect(r.remote("SELECT sum(theirs) FROM wide"), "8000")
	})

	r.run("one row, and equal rows that differ", func(r *rig) {
		r.local(`CREATE TABLE raw (n numeric); INSERT INTO raw VALUES (1.0), (1.00), (1.00), (1.00);
			CREATE MATERIALIZED VIEW total AS SELECT sum(n) FROM raw`)
		r.remote("CREATE TABLE raw (n numeric); CREATE INDEX ON raw (n); INSERT INTO raw VALUES (7)")
		r.local("CREATE SINK raw_out FROM raw @sink('raw', existing_rows = 'delete'); CREATE SINK total_out FROM total @sink('total')")
		r.same("SELECT * FROM raw", "SELECT * FROM total")
		r.local("ALTER SINK raw_out SET (password = 'new'); ALTER SINK keyless SET (password = 'new')")
		r.local("DELETE FROM raw WHERE n::text = '1.00'; INSERT INTO raw VALUES (1.00)")
		r.same("SELECT * FROM raw", "SELECT * FROM total")

		r.remote("DELETE FROM raw")
		r.local("DELETE FROM raw")
		r.fails("FLUSH", "55000", "something else has changed it")
		r.local("DROP SINK raw_out")
	})

	r.run("two rows with one primary key", func(r *rig) {
		r.local("CREATE TABLE pairs (a int PRIMARY KEY, b int); INSERT INTO pairs VALUES (1, 1), (2, 2)")
		r.local("CREATE SINK pairs_out FROM pairs @sink('pairs', primary_key = 'b'); UPDATE pairs SET b = 3 - b")
		r.same("SELECT * FROM pairs")
		r.local("UPDATE pairs SET b = 1")
		r.fails("FLUSH", "23505", "duplicate key")
		r.local("DROP SINK pairs_out")
	})

	r.run("a writer is fenced", func(r *rig) {
		r.remote("UPDATE freshet_sinks SET writer = writer + 1, epoch = epoch + 1000000 WHERE sink = 'theirs_out'")
		r.local("DELETE FROM theirs")
		r.eventually("it has given up", func() bool { return r.local("SELECT 1 FROM freshet.sinks WHERE error LIKE '%older copy%'") != nil })
		r.expect(r.remote("SELECT count(*) FROM theirs"), "500")
		r.local("DROP SINK theirs_out")
	})

	r.run("a replaced table is no target", func(r *rig) {
		r.remote("ALTER TABLE every RENAME TO away; CREATE TABLE every (LIKE away INCLUDING ALL)")
		r.local("INSERT INTO every (id) VALUES (99)")
		r.eventually("it has noticed", func() bool {
			return r.local("SELECT 1 FROM freshet.sinks WHERE error LIKE '%removed or replaced%'") != nil
		})
		r.expect(r.remote("SELECT * FROM every"))
		r.remote("DROP TABLE every; ALTER TABLE away RENAME TO every")
		r.same("SELECT * FROM every")
	})
}
