"""Times Wimble beside PostgreSQL at what clients wait for. Run `run` first, which installs both Python and PostgreSQL.

WIMBLE=target/release/wimble ~/.cache/wimble-clients/drivers/bin/python tests/clients/benchmark.py
"""

import os
import re
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import adbc_driver_postgresql.dbapi as adbc
import psycopg
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from servers import POSTGRES_BIN, Server, run, serve_postgres, serve_wimble

ROWS = 1_000_000
FILES = 10_000
RUNS = 5

SALES = f"""CREATE TABLE sales AS SELECT
    n::bigint AS id, (n::bigint * 7919 % 100000)::int AS customer, (n::bigint * 104729 % 10000000 / 100.0)::numeric(12,2) AS price,
    n / 7.0::float8 AS weight, date '2020-01-01' + n % 1500 AS day, timestamp '2020-01-01' + n * interval '97 s' AS sold,
    (ARRAY['north', 'south', 'east', 'west'])[n % 4 + 1] AS region, md5(n::text) AS note
    FROM generate_series(1, {ROWS}) n"""


def psql(server: Server, *commands: str) -> str:
    options = [word for command in commands for word in ["--command", command]]
    return run(POSTGRES_BIN / "psql", "--no-psqlrc", "--no-align", "--output", os.devnull, *options, server.dsn)


def timing(command: str) -> Callable[[Server], float]:
    """As psql times it: until it has every row of a query, before it prints any."""
    return lambda server: float(re.findall(r"Time: ([\d.]+)", psql(server, r"\timing on", command))[0])


def pgbench(script: Path, *options: str) -> Callable[[Server], float]:
    def measure(server: Server) -> float:
        printed = run(POSTGRES_BIN / "pgbench", "--no-vacuum", "--file", script, *options, server.dsn)
        return 1000 / float(re.findall(r"tps = ([\d.]+)", printed)[0])

    return measure


def load(postgres: Server, folder: Path) -> None:
    with psycopg.connect(postgres.dsn, autocommit=True) as connection:
        connection.execute(SALES)
        connection.execute("VACUUM FREEZE ANALYZE sales")
    with adbc.connect(postgres.url()) as connection, connection.cursor() as cursor:
        table = cursor.execute("SELECT * FROM sales").fetch_arrow_table()
    price = pc.cast(table["price"].cast(pa.string()), pa.decimal128(12, 2))
    pq.write_table(table.set_column(2, "price", price), folder / "sales.parquet", row_group_size=122_880)


@contextmanager
def prepare(scratch: Path) -> Iterator[tuple[Server, Server, Server]]:
    """Wimble and PostgreSQL with the same table, and a second Wimble on many small files."""
    files, many = scratch / "files", scratch / "many"
    files.mkdir()
    many.mkdir()
    for number in range(FILES):
        (many / f"table_{number}.csv").write_text("a,b\n1,2\n")
    with serve_postgres(scratch / "postgres") as postgres:
        load(postgres, files)
        with serve_wimble(files, scratch / "state") as wimble, serve_wimble(many, scratch / "many-state") as crowded:
            yield wimble, postgres, crowded


def race(scratch: Path, wimble: Server, postgres: Server, crowded: Server) -> None:
    script = scratch / "one.sql"
    script.write_text("SELECT 1")
    measures = {
        "a million rows in psql": timing("SELECT * FROM sales"),
        "a million rows, binary COPY": timing("COPY sales TO STDOUT (FORMAT binary)"),
        "a million rows, CSV COPY": timing("COPY sales TO STDOUT (FORMAT csv)"),
        "SELECT 1": pgbench(script, "--transactions=2000"),
        "SELECT 1, prepared": pgbench(script, "--transactions=2000", "--protocol=prepared"),
        "a new connection and SELECT 1": pgbench(script, "--transactions=50", "--connect"),
    }
    print(f"{'median ms':40}{'Wimble':>10}{'PostgreSQL':>12}")
    for name, measure in measures.items():
        times = [(measure(wimble), measure(postgres)) for _ in range(RUNS)]
        ours, theirs = (statistics.median(column) for column in zip(*times, strict=True))
        print(f"{name:40}{ours:10.3f}{theirs:12.3f}", flush=True)
    for command in [r"\dt", r"\dt+", r"\d table_7"]:
        name, start = f"{command} among {FILES:,} files, once", time.perf_counter()
        psql(crowded, command)
        print(f"{name:40}{(time.perf_counter() - start) * 1000:10.3f}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, prepare(Path(folder)) as servers:
        race(Path(folder), *servers)
