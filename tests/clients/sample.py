"""The tables that every client reads: files for Wimble, and the same rows in a real PostgreSQL."""

import json
from datetime import UTC, date, datetime, time
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import psycopg
import pyarrow as pa
import pyarrow.parquet as pq

# Each column of `kinds`: its name, its SQL and Arrow types, an ordinary value and an awkward one.
KINDS = [
    ("flag", "boolean", pa.bool_(), True, False),
    ("small", "smallint", pa.int16(), 7, -32768),
    ("whole", "integer", pa.int32(), 70_000, -2147483648),
    ("large", "bigint", pa.int64(), 7_000_000_000, 9223372036854775807),
    ("single", "real", pa.float32(), 1.5, -0.1),
    ("ratio", "double precision", pa.float64(), 0.1, 1.7976931348623157e308),
    ("amount", "numeric(12,3)", pa.decimal128(12, 3), Decimal("10000.250"), Decimal("-0.001")),
    ("word", "text", pa.string(), "plain", 'naïve "q",\t\\🙂'),
    ("bytes", "bytea", pa.binary(), b"abc", b"\x00\xff\\"),
    ("day", "date", pa.date32(), date(2024, 2, 29), date(1900, 1, 1)),
    ("clock", "time", pa.time64("us"), time(12, 30), time(23, 59, 59, 999999)),
    ("moment", "timestamp", pa.timestamp("us"), datetime(2024, 2, 29, 12, 30), datetime(1969, 12, 31, 23, 0, 0, 1)),
    (
        "instant",
        "timestamptz",
        pa.timestamp("us", "UTC"),
        datetime(2024, 7, 1, tzinfo=UTC),
        datetime(1999, 12, 31, 23, 59, 59, 500000, UTC),
    ),
    ("key", "uuid", pa.uuid(), UUID("0190163d-8694-739b-aea5-966c26f8ad91"), UUID(int=0)),
    ("numbers", "integer[]", pa.list_(pa.int32()), [1, 2], []),
    ("words", "text[]", pa.list_(pa.string()), ["a", "b"], ["", None, "NULL", 'x,"y"']),
    ("object", "jsonb", pa.struct({"a": pa.int64(), "b": pa.string()}), {"a": 1, "b": "x"}, {"a": None, "b": "é\n"}),
]

# The types that only an expression has.
COMPUTED = {
    "quotient": "amount / 7",
    "bounded": "word::varchar(5)",
    "padded": "word::char(7)",
    "span": "moment - timestamp '2024-01-01'",
    "document": "to_json(words)",
    "identifier": "id::oid",
    "label": "word::name",
    "letter": 'word::"char"',
    "days": "ARRAY[day, NULL]",
    "amounts": "ARRAY[amount]",
}

COLUMNS = ["id", *(name for name, *_ in KINDS)]

ORDERS = """id,customer,placed,total
1,Ada,2024-01-05,120
2,Grace,2024-01-20,80
3,Ada,2024-02-11,45
4,Edsger,2024-03-02,
"""


def every_type(*left_out: str) -> str:
    """A query with a column of each type, but for the named ones, which a client cannot read from PostgreSQL either."""
    columns = {name: name for name in COLUMNS} | COMPUTED
    kept = (f"{value} AS {name}" for name, value in columns.items() if name not in left_out)
    return f"SELECT {', '.join(kept)} FROM kinds ORDER BY id"


def write_files(folder: Path) -> None:
    columns = {name: pa.array([usual, awkward, None], arrow) for name, _, arrow, usual, awkward in KINDS}
    pq.write_table(pa.table({"id": pa.array([1, 2, 3], pa.int32())} | columns), folder / "kinds.parquet")
    (folder / "orders.csv").write_text(ORDERS)


def load(dsn: str) -> None:
    with psycopg.connect(dsn) as connection, connection.cursor() as cursor:
        cursor.execute(f"CREATE TABLE kinds (id integer, {', '.join(f'{name} {sql}' for name, sql, *_ in KINDS)})")
        rows = zip([1, 2, 3], *([usual, awkward, None] for *_, usual, awkward in KINDS), strict=True)
        with cursor.copy("COPY kinds FROM STDIN") as copy:
            for row in rows:
                copy.write_row([json.dumps(value) if isinstance(value, dict) else value for value in row])
        cursor.execute("CREATE TABLE orders (id bigint, customer text, placed date, total bigint)")
        with cursor.copy("COPY orders FROM STDIN (FORMAT csv, HEADER)") as copy:
            copy.write(ORDERS)
