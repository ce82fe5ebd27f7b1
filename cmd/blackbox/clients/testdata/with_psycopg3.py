import datetime
import uuid
from decimal import Decimal

import psycopg
from psycopg.types import TypeInfo

conn = psycopg.connect(autocommit=True)
values = (True, 2**40, 0.1, Decimal("-1.50"), "naïve", b"\0\xff", datetime.date(1969, 12, 31), datetime.timedelta(days=1, seconds=2),
          datetime.datetime(2024, 2, 29, 1, 2, 3, 4, datetime.timezone.utc), uuid.uuid4(), [1, None, 3])
for placeholder, binary in ("%t", False), ("%b", True):
    row = conn.execute("SELECT " + ", ".join([placeholder] * len(values)), values, binary=binary).fetchone()
    assert row == values, row

info = TypeInfo.fetch(conn, "jsonb")
assert (info.oid, info.array_oid) == (3802, 3807), info

with conn.pipeline():
    conn.cursor().executemany("INSERT INTO orders VALUES (%s, 'west', %s)", [(2, 1), (3, 2)])
with conn.transaction():
    conn.execute("UPDATE orders SET amount = 5 WHERE id = 2")
    with conn.transaction():
        conn.execute("DELETE FROM orders")
        raise psycopg.Rollback
row = conn.execute("SELECT total FROM totals WHERE region = %s", ["west"], prepare=True).fetchone()
assert row == (7,), row
assert conn.execute("SELECT count(*) FROM pg_prepared_statements WHERE statement LIKE 'SELECT total%'").fetchone() == (1,)

with conn.cursor().copy("COPY orders FROM STDIN BINARY") as copy:
    copy.set_types(["int4", "text", "numeric"])
    copy.write_row((9, "done", Decimal(1)))
