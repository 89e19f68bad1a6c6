#!/usr/bin/env python3
"""Times the binary that $WIMBLE names beside DuckDB, on the same files. See README.md."""

import argparse
import os
import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from statistics import geometric_mean
from tempfile import TemporaryDirectory

import duckdb
import psycopg

from answers import difference
from clients import INTERFACES, Failure, Server, Timer, clock, export, serve
from data import SIZES, generate, open_duckdb
from scripts import HERE, Statement, statements

ERRORS = (Failure, psycopg.Error, duckdb.Error, OSError)
# A statement is not tried again once its tries have taken this long.
ENOUGH_SECONDS = 0.25


@dataclass
class Section:
    """One table of the report."""

    title: str
    times: dict[str, tuple[float, float]] = field(default_factory=dict)
    faults: dict[str, str] = field(default_factory=dict)

    def measure(self, chosen: list[Statement], race: Callable[[Statement], tuple[float, float]]) -> "Section":
        for statement in chosen:
            try:
                self.times[statement.name] = race(statement)
            except ERRORS as error:
                who = "DuckDB: " if isinstance(error, duckdb.Error) else ""
                code = getattr(error, "sqlstate", None) or ""
                self.faults[statement.name] = " ".join(f"{who}{code} {error}".split())[:450]
        if chosen:
            self.show()
        return self

    @property
    def ratios(self) -> dict[str, float]:
        return {name: theirs / ours for name, (ours, theirs) in self.times.items()}

    def show(self) -> None:
        print(f"\n{self.title:28}{'Wimble ms':>12}{'DuckDB ms':>12}{'speed':>9}")
        for name, fault in self.faults.items():
            print(f"{name:28}FAILED {fault}")
        for name, ratio in sorted(self.ratios.items(), key=lambda item: item[1]):
            ours, theirs = self.times[name]
            print(f"{name:28}{ours * 1000:12.2f}{theirs * 1000:12.2f}{ratio:8.2f}x", flush=True)

    def summary(self) -> str:
        ratios = self.ratios.values()
        mean = f"{geometric_mean(ratios):.2f}x" if ratios else "none"
        slow = sum(ratio < 0.5 for ratio in ratios)
        return f"{self.title:10} geometric mean {mean} of {len(ratios)}; {slow} under 0.5x; {len(self.faults)} failed"


@dataclass
class Race:
    server: Server
    db: duckdb.DuckDBPyConnection
    runs: int
    checked: set[str] = field(default_factory=set)

    def check(self, query: Statement) -> None:
        """Compares the answers, which also warms both engines."""
        if query.name in self.checked:
            return
        theirs = self.db.execute(query.duckdb_sql).fetchall()
        with self.server.connect() as connection:
            ours = connection.execute(query.sql.encode()).fetchall()
        if fault := difference(ours, theirs, ordered=bool(re.search(r"ORDER BY [^()]*$", query.sql))):
            raise Failure(f"wrong answer: {fault}")
        self.checked.add(query.name)

    def best(self, timer: Timer, sql: str) -> tuple[float, int]:
        tries = [timer(sql)]
        while len(tries) < self.runs and sum(seconds for seconds, _ in tries) < ENOUGH_SECONDS:
            tries.append(timer(sql))
        return min(tries)

    def both(self, wimble: Timer, duck: Timer, statement: Statement) -> tuple[float, float]:
        ours, our_rows = self.best(wimble, statement.sql)
        theirs, their_rows = self.best(duck, statement.duckdb_sql)
        if our_rows != their_rows:
            raise Failure(f"wrong answer: {our_rows} rows, and DuckDB has {their_rows}")
        return ours, theirs

    def query(self, wimble: Timer, duck: Timer, query: Statement) -> tuple[float, float]:
        self.check(query)
        return self.both(wimble, duck, query)

    def reading(self, title: str, through: str, queries: list[Statement]) -> Section:
        interface = INTERFACES[through]
        with interface.wimble(self.server) as wimble:
            duck = interface.duckdb(self.db, self.server.folder)
            return Section(title).measure(queries, partial(self.query, wimble, duck))

    def create_table(self, sql: str) -> tuple[float, int]:
        with self.server.connect() as connection:
            seconds, _ = clock(lambda: connection.execute(f"CREATE TABLE written AS {sql}".encode()))
            [(rows,)] = connection.execute("SELECT count(*) FROM written")
            connection.execute("DROP TABLE written")
        return seconds, rows

    def write_parquet(self, sql: str) -> tuple[float, int]:
        with TemporaryDirectory() as folder:
            return clock(lambda: export(self.db, sql, "parquet", f"{folder}/written.parquet"))

    def start_wimble(self, sql: str) -> tuple[float, int]:
        start = time.perf_counter()
        with serve(self.server.folder) as server, server.connect() as connection:
            rows = connection.execute(sql.encode()).fetchall()
            return time.perf_counter() - start, len(rows)


def options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", choices=SIZES, default="large")
    parser.add_argument("--only", type=re.compile, default="", help="run the statements whose names match this pattern")
    parser.add_argument("--runs", type=int, default=3, help="the most tries, of which the best counts")
    parser.add_argument("--through", type=lambda names: names.split(","), default="psycopg", help=",".join(INTERFACES))
    given = parser.parse_args()
    if unknown := set(given.through) - set(INTERFACES):
        parser.error(f"there is no interface {min(unknown)}")
    if "WIMBLE" not in os.environ:
        parser.error("set WIMBLE to the binary to time")
    return given


def main() -> int:
    given = options()

    def chosen(*files: str) -> list[Statement]:
        found = (each for file in files for each in statements(HERE / f"queries/{file}.sql"))
        return [statement for statement in found if given.only.search(statement.name)]

    folder = generate(given.size)
    with serve(folder) as server, open_duckdb(folder) as db:
        race = Race(server, db, given.runs)
        sections = [race.reading(name, name, chosen("functions", "operators", "files")) for name in given.through]
        fresh = INTERFACES["query"].duckdb(db, folder)
        sections += [
            race.reading("catalog", "psycopg", chosen("catalog")),
            Section("writing").measure(chosen("writing"), partial(race.both, race.create_table, race.write_parquet)),
            Section("start-up").measure(chosen("start"), partial(race.both, race.start_wimble, fresh)),
        ]
    summaries = [section.summary() for section in sections if section.times or section.faults]
    print("", *summaries or ["No name matches --only."], sep="\n")
    return int(not summaries or any(section.faults for section in sections))


if __name__ == "__main__":
    raise SystemExit(main())
