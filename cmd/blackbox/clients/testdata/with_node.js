const assert = require('node:assert/strict');
const { Pool } = require('pg');

async function main() {
  const pool = new Pool();
  const values = [true, 7, 'é', Buffer.from([0, 255]), new Date(1e12), ['a,b', null], { a: [1] }];
  const text = 'SELECT $1::bool, $2::int, $3::text, $4::bytea, $5::timestamptz, $6::text[], $7::jsonb';
  assert.deepEqual((await pool.query({ text, values, rowMode: 'array' })).rows, [values]);

  const insert = { name: 'insert', text: "INSERT INTO orders VALUES ($1, 'west', 1)" };
  await Promise.all([2, 3, 4].map((id) => pool.query({ ...insert, values: [id] })));
  await assert.rejects(pool.query({ ...insert, values: [2] }), { code: '23505' });
  await assert.rejects(pool.query('SELECT nope FROM orders'), { code: '42703', position: '8' });
  assert.deepEqual((await pool.query("SELECT total FROM totals WHERE region = 'west'")).rows, [{ total: '3.00' }]);

  const { rows } = await pool.query('SELECT column_name, data_type FROM information_schema.columns WHERE table_name = $1 ORDER BY ordinal_position', ['orders']);
  assert.deepEqual(rows.map(Object.values), [['id', 'integer'], ['region', 'text'], ['amount', 'numeric']]);

  await pool.query("INSERT INTO orders VALUES (9, 'done', 1)");
  await pool.end();
}

main();
