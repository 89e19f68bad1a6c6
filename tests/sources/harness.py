"""Starts Wimble and the real services, and holds the checks that every source must pass."""

import datetime
import json
import os
import random
import re
import subprocess
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import psycopg
import pyarrow as pa
import pytest
from psycopg import sql
from pyarrow import parquet

SERVICES = Path(os.environ.get("SERVICES", Path(__file__).parents[3] / "shared/services"))
SERVICES_HOME = Path(os.environ.get("SERVICES_HOME", Path.home() / ".cache/wimble-services"))
S3_ENDPOINT, S3_KEY, S3_SECRET = "http://127.0.0.1:19000", "wimble", "wimble-secret"
S3_PROPERTIES = {"fs.s3a.endpoint": S3_ENDPOINT, "fs.s3a.access.key": S3_KEY, "fs.s3a.secret.key": S3_SECRET}
WRITABLE = {"out": {"location": "/wimble/out", "writable": True}}


class Wimble:
    def __init__(self, folder: Path, port: int) -> None:
        self.folder, self.dsn = folder, f"host=127.0.0.1 port={port} user=tester"
        self.connection = psycopg.connect(self.dsn, autocommit=True, prepare_threshold=None)

    def rows(self, query: str) -> list[tuple]:
        cursor = self.connection.execute(query)
        return cursor.fetchall() if cursor.description else []

    def values(self, query: str) -> list:
        return [row[0] for row in self.rows(query)]

    def records(self, query: str) -> list[dict]:
        return self.connection.cursor(row_factory=psycopg.rows.dict_row).execute(query).fetchall()

    def fails(self, query: str, state: str) -> str:
        with pytest.raises(psycopg.Error) as failure:
            self.rows(query)
        assert failure.value.sqlstate == state, failure.value
        return str(failure.value)

    def storage(self, name: str, **config: Any) -> None:
        self.connection.execute(sql.SQL(f"CREATE OR REPLACE STORAGE {name} CONFIG {{}}").format(json.dumps(config)))


@contextmanager
def serve_wimble(folder: Path, state: Path, *options: str, nodes: int = 1) -> Iterator[Wimble]:
    addresses = ["--listen", "127.0.0.1:0", "--http", "127.0.0.1:0"]
    command = [os.environ["WIMBLE"], "serve", folder, "--state-dir", state, *addresses, *options]
    if nodes > 1:
        cluster = Path(__file__).parents[1] / "cluster/nodes"
        command = ["env", f"NODES={nodes}", f"NODE_BINARY={command[0]}", cluster, *command[1:]]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            ports = (found[1] for line in process.stdout if (found := re.search(r"psql .* -p (\d+)", line)))
            yield Wimble(folder, int(next(ports)))
        finally:
            process.terminate()


@contextmanager
def service(name: str) -> Iterator[subprocess.Popen]:
    """Killing the process kills the server."""
    with subprocess.Popen([SERVICES / "serve.sh", name], stdout=subprocess.PIPE, text=True) as process:
        try:
            assert any("is ready" in line for line in process.stdout), f"{name} did not start"
            yield process
        finally:
            process.terminate()


@contextmanager
def mock(answer: Callable[[BaseHTTPRequestHandler], tuple[int, dict, bytes]]) -> Iterator[str]:
    """An HTTP server, by its address. `answer` gives a status, headers and a body."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            status, headers, body = answer(self)
            self.send_response(status)
            for header in {"Content-Length": len(body), **headers}.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else body)

        do_HEAD = do_POST = do_GET

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


REGIONS = ["eu", "us/west", "a b=c%", "é", None]
FIRST_DAY = datetime.date(2024, 1, 1)


def sample(count: int, first: int = 0) -> pa.Table:
    dice = random.Random(first)

    def column(make: Callable[[], object], kind: pa.DataType) -> pa.Array:
        return pa.array([make() if dice.random() > 0.1 else None for _ in range(count)], kind)

    return pa.table(
        {
            "id": pa.array(range(first, first + count), pa.int64()),
            "price": column(lambda: Decimal(dice.randrange(-500, 500)) / 100, pa.decimal128(9, 2)),
            "day": column(lambda: FIRST_DAY + datetime.timedelta(dice.randrange(60)), pa.date32()),
            "year": column(lambda: dice.randrange(2022, 2025), pa.int32()),
            "region": pa.array([dice.choice(REGIONS) for _ in range(count)], pa.string()),
        }
    )


TIMED = sample(0).schema.append(pa.field("at", pa.timestamp("us")))


def by_id(table: pa.Table) -> list[dict]:
    return sorted(table.to_pylist(), key=lambda row: row["id"])


def condition(dice: random.Random, depth: int = 2) -> str:
    if depth and dice.random() < 0.6:
        form = dice.choice(["{} AND {}", "{} AND {}", "({} OR {})", "NOT ({} AND {})"])
        return form.format(condition(dice, depth - 1), condition(dice, depth - 1))
    column, value = dice.choice(
        [
            ("id::numeric", lambda: dice.randrange(10000) / 10),
            ("id", lambda: dice.randrange(1000)),
            ("price", lambda: dice.randrange(-500, 500) / 100),
            ("day", lambda: f"'{FIRST_DAY + datetime.timedelta(dice.randrange(60))}'"),
            ("year", lambda: dice.randrange(2021, 2026)),
            ("region", lambda: f"'{dice.choice(REGIONS) or 'EU'}'"),
        ]
    )
    tests = [f"{operator} {value()}" for operator in ["=", "<>", "<", ">=", "IS DISTINCT FROM"]]
    return f"{column} {dice.choice([*tests, 'IS NULL', 'IS NOT NULL', f'IN ({value()}, {value()})'])}"


def check_random_filters(wimble: Wimble, table: str) -> None:
    """The table has the columns of `sample`. Nothing is pruned by a condition that calls `random`."""
    counts = set()
    for seed in range(60):
        test = condition(random.Random(seed))
        pruned = wimble.values(f"SELECT id FROM {table} WHERE {test} ORDER BY id")
        assert pruned == wimble.values(f"SELECT id FROM {table} WHERE ({test}) OR random() < 0 ORDER BY id"), test
        counts.add(len(pruned))
    assert len(counts) > 20


def check_skipping(wimble: Wimble, table: str, append: Callable[[pa.Table], object]) -> None:
    """A file that its least and greatest values rule out is not opened, and no other is passed over."""
    for n in range(10):
        rows = sample(100, n * 100).to_pylist()
        for row in rows:
            row |= {"price": Decimal(row["id"] - 500) / 100, "day": FIRST_DAY + datetime.timedelta(row["id"] // 17)}
            row |= {"region": REGIONS[n // 2], "at": datetime.datetime(2024, 1, 1 + n, microsecond=row["id"])}
        append(pa.Table.from_pylist(rows, TIMED))
    check_random_filters(wimble, table)
    for path in (wimble.folder / table).rglob("*.parquet"):
        if parquet.read_table(path)["id"][0].as_py() != 900:
            path.unlink()
    for test in [
        "id = 999",
        "998.5 < id",
        "id IN (999, 1000)",
        "id BETWEEN 999 AND 2000",
        "at > '2024-01-10 00:00:00.000998'",
    ]:
        assert wimble.values(f"SELECT id FROM {table} WHERE {test}") == [999]
    assert wimble.values(f"SELECT count(*) FROM {table} WHERE day > DATE '2024-01-01' + 57") == [14]
    wimble.fails(f"SELECT id FROM {table} WHERE id = 999 OR id = 899", "58P01")


def check_writing(wimble: Wimble, schema: str) -> None:
    numbers = "SELECT n, n % 3 AS third, md5(n::text) AS digest FROM generate_series(1, 3000) n"
    for table, format_name, partitions in [("t", "parquet", "PARTITION BY (third)"), ('"a/b"', "json", "")]:
        wimble.rows(f"SET \"store.format\" = '{format_name}'")
        wimble.rows(f"CREATE TABLE {schema}.{table} {partitions} AS {numbers}")
        wimble.rows('RESET "store.format"')
        assert wimble.rows(f"SELECT * FROM {schema}.{table} ORDER BY n") == wimble.rows(numbers)
        wimble.fails(f"CREATE TABLE {schema}.{table} AS SELECT 1", "42P07")
    wimble.fails(f"CREATE TABLE {schema}.bad AS SELECT 1 / (n - 150000) FROM generate_series(1, 150000) n", "22012")
    assert wimble.rows(f"SHOW TABLES FROM {schema}") == [(schema, "a"), (schema, "t")]
    wimble.rows(f"DROP TABLE {schema}.t")
    wimble.rows(f"DROP TABLE {schema}.a")
    for table in ["a", "t"]:
        wimble.rows(f"CREATE TABLE {schema}.{table} AS SELECT 7 AS n")
    wimble.rows(f"DROP TABLE {schema}.a")
    assert wimble.values(f"SELECT n FROM {schema}.t") == [7]
    wimble.rows(f"DROP TABLE {schema}.t")
    wimble.fails(f"SELECT * FROM {schema}.t", "42P01")


def check_killing(wimble: Wimble, plugin: str, process: subprocess.Popen) -> None:
    """It reads the start of a table of many files, and the rest once the server is dead."""
    numbers = "SELECT n, n / 20000 AS part FROM generate_series(0, 999999) n"
    wimble.rows(f"CREATE TABLE {plugin}.out.long PARTITION BY (part) AS {numbers}")
    with psycopg.connect(wimble.dsn) as connection, connection.cursor("scan") as scan:
        scan.execute(f"SELECT n FROM {plugin}.out.long")
        assert len(scan.fetchmany(10)) == 10
        process.kill()
        process.wait()
        with pytest.raises(psycopg.Error, match=f'storage "{plugin}"') as failure:
            scan.fetchall()
        assert failure.value.sqlstate == "58030"
        connection.rollback()
    assert "employee" in wimble.values("SELECT table_name FROM information_schema.tables")
    assert f"{plugin}.out" in wimble.values("SHOW DATABASES")
