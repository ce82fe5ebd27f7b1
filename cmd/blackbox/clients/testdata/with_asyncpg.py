import asyncio

import asyncpg


async def main():
    # Returning a connection resets it, and an array type makes asyncpg query the catalog.
    async with asyncpg.create_pool(min_size=2, max_size=2) as pool:
        assert await pool.fetchval("SELECT $1::int[] || 3", [1, None]) == [1, None, 3]
        row = await pool.fetchrow("SELECT oid, relname, relkind FROM pg_class WHERE oid = ANY($1)", [1259])
        assert tuple(row) == (1259, "pg_class", b"r"), row

        await pool.executemany("INSERT INTO orders VALUES ($1, $2, $3)", [(2, "west", 1), (3, "west", 2)])
        await pool.copy_records_to_table("orders", records=[(4, "west", 3)])
        async with pool.acquire() as conn, conn.transaction():
            ids = [row["id"] async for row in conn.cursor("SELECT id FROM orders ORDER BY id", prefetch=3)]
            assert ids == [1, 2, 3, 4], ids

        try:
            await pool.execute("SELECT pg_sleep(600)", timeout=0.05)
            raise AssertionError("the statement was not cancelled")
        except asyncio.TimeoutError:
            pass

        epoch = await pool.fetchval("SELECT current_epoch()")
        async with pool.acquire() as conn, conn.transaction():
            changes = await conn.cursor("SUBSCRIBE totals AFTER $1", epoch)
            await pool.execute("INSERT INTO orders VALUES (9, 'done', 1)")
            row = await changes.fetchrow()
            assert tuple(row)[1:] == (1, "done", 1), row


asyncio.run(main())
