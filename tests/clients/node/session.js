// Browses and queries through node-postgres. Its arguments are a URL and a query.

import pg from "pg";
import Cursor from "pg-cursor";

const [connectionString, everyType] = process.argv.slice(2);
const print = (value) => console.dir(value, { depth: null });

const client = new pg.Client({ connectionString });
await client.connect();

const columns = `SELECT table_name, column_name, udt_name FROM information_schema.columns
  WHERE table_schema = $1 ORDER BY table_name, ordinal_position`;
print((await client.query(columns, ["public"])).rows);

const { fields, rows } = await client.query(everyType);
print(fields.map(({ name, columnID, dataTypeID, dataTypeModifier }) => [name, columnID, dataTypeID, dataTypeModifier]));
print(rows);

const text = "SELECT customer FROM orders WHERE id = ANY($1) AND placed > $2 AND total > $3 ORDER BY id LIMIT $4";
for (const least of [40, 50]) {
  print((await client.query({ name: "recent", text, values: [[1, 2, 3], new Date("2024-01-10"), least, 5] })).rows);
}

await client.query("SELECT nothing FROM orders").catch(({ code, position }) => print({ code, position }));

const cursor = client.query(new Cursor("SELECT id FROM orders WHERE id > $1 ORDER BY id", [1]));
print([await cursor.read(2), await cursor.read(2), await cursor.read(2)]);
await cursor.close();
await client.end();
