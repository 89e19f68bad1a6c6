"""Reads files of named SQL statements."""

from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).parent


@dataclass(frozen=True)
class Statement:
    name: str
    sql: str
    duckdb_sql: str


def statements(file: Path) -> list[Statement]:
    """Each starts at `-- name: NAME`. What follows a line `-- duckdb` is DuckDB's spelling of it."""
    found = []
    for block in file.read_text(encoding="utf-8").split("-- name: ")[1:]:
        name, _, body = block.partition("\n")
        spellings = [text.strip().removesuffix(";") for text in body.split("\n-- duckdb\n")]
        found.append(Statement(name, spellings[0], spellings[-1]))
    return found
