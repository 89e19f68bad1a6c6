"""Starts Wimble, and times a statement through each of its interfaces and through DuckDB's nearest one."""

import csv
import io
import json
import os
import re
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

import duckdb
import psycopg
from psycopg.types.json import set_json_loads

from data import open_duckdb
from scripts import HERE

Result = TypeVar("Result")
# Runs a statement, and gives its seconds and its number of rows.
Timer = Callable[[str], tuple[float, int]]


class Failure(Exception):
    """An error that an interface reported, or a wrong answer."""


def clock(work: Callable[[], Result]) -> tuple[float, Result]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


@dataclass(frozen=True)
class Server:
    folder: Path
    http_port: int
    port: int

    @property
    def url(self) -> str:
        return f"postgresql://127.0.0.1:{self.port}/files?user=bench&options=-cTimeZone%3DUTC"

    def connect(self) -> psycopg.Connection[tuple[Any, ...]]:
        connection = psycopg.connect(self.url, autocommit=True, prepare_threshold=None)
        # DuckDB's client leaves JSON as text too.
        set_json_loads(bytes.decode, connection)  # type: ignore[arg-type]
        return connection


@contextmanager
def serve(folder: Path) -> Iterator[Server]:
    with TemporaryDirectory() as state:
        flags = ["--state-dir", state, "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0"]
        command = [os.environ["WIMBLE"], "serve", str(folder), *flags]
        with (
            open(Path(state) / "stderr", "w+") as log,
            subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True) as process,
        ):
            try:
                banner = ""
                for line in process.stdout or []:
                    banner += line
                    if ports := re.search(r"http://[\d.]+:(\d+).*psql .* -p (\d+)", banner, re.DOTALL):
                        yield Server(folder, int(ports[1]), int(ports[2]))
                        return
                raise Failure(f"Wimble did not start: {Path(log.name).read_text()}")
            finally:
                process.terminate()


def output(command: list[str]) -> bytes:
    done = subprocess.run(command, capture_output=True, check=False)
    if done.returncode:
        raise Failure(done.stderr.decode())
    return done.stdout


def csv_rows(text: bytes) -> int:
    return sum(1 for _ in csv.reader(io.StringIO(text.decode(), newline="")))


@contextmanager
def through_psycopg(server: Server) -> Iterator[Timer]:
    with server.connect() as connection:
        yield lambda sql: clock(lambda: len(connection.execute(sql.encode()).fetchall()))


@contextmanager
def through_copy(server: Server) -> Iterator[Timer]:
    # psql reads the stream in C. psycopg would make a Python call for each row.
    yield lambda sql: psql(server, f"COPY ({sql}) TO STDOUT (FORMAT csv)")


@contextmanager
def through_psql(server: Server) -> Iterator[Timer]:
    yield lambda sql: psql(server, sql)


def psql(server: Server, sql: str) -> tuple[float, int]:
    """By psql's own clock, once the session has answered a first statement."""
    commands = [f"--command={command}" for command in ("SELECT 1 WHERE false", r"\timing on", sql)]
    printed = output(["psql", "--no-psqlrc", "--quiet", "--csv", "--tuples-only", *commands, server.url])
    rows, _, timing = printed.rpartition(b"Time: ")
    return float(timing.split()[0].replace(b",", b".")) / 1000, csv_rows(rows)


@contextmanager
def through_jdbc(server: Server) -> Iterator[Timer]:
    driver = os.environ.get("JDBC_JAR", "/usr/share/java/postgresql.jar")
    command = ["java", "-Duser.timezone=UTC", "-cp", driver, str(HERE / "Timer.java"), f"jdbc:{server.url}"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8") as java:

        def timer(sql: str) -> tuple[float, int]:
            assert java.stdin and java.stdout
            print(sql.replace("\n", " "), file=java.stdin, flush=True)
            nanoseconds, _, rest = java.stdout.readline().partition(" ")
            if not nanoseconds.isdigit():
                raise Failure(rest or "Java has stopped")
            return int(nanoseconds) / 1e9, int(rest)

        yield timer


@contextmanager
def through_rest(server: Server) -> Iterator[Timer]:
    def timer(sql: str) -> tuple[float, int]:
        request = json.dumps({"query": sql, "options": {"dialect": "postgres", "TimeZone": "UTC"}}).encode()
        with closing(HTTPConnection("127.0.0.1", server.http_port)) as connection:

            def post() -> bytes:
                connection.request("POST", "/query.json", request, {"Content-Type": "application/json"})
                return connection.getresponse().read()

            connection.connect()
            seconds, body = clock(post)
        reply = json.loads(body)
        if reply.get("queryState") != "COMPLETED":
            raise Failure(reply.get("errorMessage"))
        return seconds, len(reply["rows"])

    yield timer


@contextmanager
def through_query(server: Server) -> Iterator[Timer]:
    def timer(sql: str) -> tuple[float, int]:
        with TemporaryDirectory() as state:
            flags = ["--dir", str(server.folder), "--state-dir", state, "--format", "csv"]
            seconds, printed = clock(lambda: output([os.environ["WIMBLE"], "query", *flags, sql]))
        return seconds, csv_rows(printed) - 1

    yield timer


def duckdb_tuples(db: duckdb.DuckDBPyConnection, _: Path) -> Timer:
    return lambda sql: clock(lambda: len(db.execute(sql).fetchall()))


def duckdb_arrow(db: duckdb.DuckDBPyConnection, _: Path) -> Timer:
    return lambda sql: clock(lambda: len(db.sql(sql).to_arrow_table()))


def export(db: duckdb.DuckDBPyConnection, sql: str, kind: str, file: str = os.devnull) -> int:
    return int(db.execute(f"COPY ({sql}) TO '{file}' (FORMAT {kind}, USE_TMP_FILE false)").fetchall()[0][0])


def duckdb_csv(db: duckdb.DuckDBPyConnection, _: Path) -> Timer:
    return lambda sql: clock(lambda: export(db, sql, "csv"))


def duckdb_json(db: duckdb.DuckDBPyConnection, _: Path) -> Timer:
    return lambda sql: clock(lambda: export(db, sql, "json"))


def duckdb_fresh(_: duckdb.DuckDBPyConnection, folder: Path) -> Timer:
    def once(sql: str) -> int:
        with open_duckdb(folder, only_for=sql) as db:
            return export(db, sql, "csv")

    return lambda sql: clock(lambda: once(sql))


@dataclass(frozen=True)
class Interface:
    wimble: Callable[[Server], AbstractContextManager[Timer]]
    duckdb: Callable[[duckdb.DuckDBPyConnection, Path], Timer]


INTERFACES = {
    "psycopg": Interface(through_psycopg, duckdb_tuples),
    "psql": Interface(through_psql, duckdb_arrow),
    "jdbc": Interface(through_jdbc, duckdb_arrow),
    "copy": Interface(through_copy, duckdb_csv),
    "rest": Interface(through_rest, duckdb_json),
    "query": Interface(through_query, duckdb_fresh),
}
