import io
from decimal import Decimal

import psycopg2
import psycopg2.extras

conn = psycopg2.connect("")
cur = conn.cursor()
psycopg2.extras.execute_values(cur, "INSERT INTO orders VALUES %s", [(2, "it's", Decimal("1.25")), (3, "é", None)])
cur.copy_expert("COPY orders FROM STDIN CSV", io.StringIO("4,é,2\n"))
conn.commit()

try:
    cur.execute("INSERT INTO orders VALUES (5, 'lost', 1), (1, 'twice', 1)")
    raise AssertionError("a duplicate key was accepted")
except psycopg2.errors.UniqueViolation:
    conn.rollback()

with conn.cursor("paged") as paged:
    paged.itersize = 2
    paged.execute("SELECT region, total FROM totals WHERE total > %s ORDER BY 1", [0])
    rows = list(paged)
    assert rows == [("east", 10), ("it's", Decimal("1.25")), ("é", 2)], rows
conn.commit()

with conn.cursor("changes") as changes:
    changes.execute("SUBSCRIBE totals WITH (snapshot = false)")
    with psycopg2.connect("") as writer:
        writer.cursor().execute("INSERT INTO orders VALUES (9, 'done', 1)")
    rows = changes.fetchmany(10)
    assert [row[1:] for row in rows] == [(1, "done", 1)], rows
