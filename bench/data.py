"""Generates the files of `tables.sql`, and shows them to DuckDB."""

import hashlib
import re
import shutil
from pathlib import Path

import duckdb
from pyarrow import dataset, feather, orc

from scripts import HERE, statements

CACHE = Path.home() / ".cache/wimble-wide"
SIZES = {"small": 10_000, "large": 2_000_000}
SEED = 41
TABLES = statements(HERE / "tables.sql")
WORDS = """parcel late driver address refund label customs broken please tomorrow gate neighbour invoice missing
signature depot wet box urgent thanks again wrong phone weekend locker fragile pallet café straße return door
morning tracking never arrived left outside call order help"""

MACROS = f"""
CREATE MACRO chance(i, salt) AS (hash((i::bigint * 512 + salt) * 64 + {SEED}) >> 11)::double / 2 ** 53;
CREATE MACRO below(i, salt, n) AS floor(chance(i, salt) * n)::int;
CREATE MACRO skewed(i, salt, n) AS floor((n + 1) ** chance(i, salt))::int - 1;
CREATE MACRO pick(i, salt, choices) AS choices[1 + below(i, salt, len(choices))];
CREATE MACRO word(i, salt) AS pick(i, salt, {WORDS.split()});
CREATE MACRO rarely(i, salt, share, value) AS CASE WHEN chance(i, salt) < share THEN value END;
CREATE MACRO moment(share) AS timestamp '2024-01-01' + to_seconds(floor(share * 730 * 86400)::bigint);
"""
SURVEY_ANSWERS = ", ".join(
    f"1 + below(i, {200 + n}, 5) AS score{n}, round(60 * chance(i, {300 + n}), 1) AS wait{n}, "
    f"rarely(i, {400 + n}, 0.3, word(i, {200 + n})) AS note{n}"
    for n in range(80)
)


def connect() -> duckdb.DuckDBPyConnection:
    return duckdb.connect(config={"autoinstall_known_extensions": False})


def write(db: duckdb.DuckDBPyConnection, sql: str, path: Path) -> None:
    if path.stem == "*":
        db.execute(f"COPY ({sql}) TO '{path.parent}' (FORMAT {path.suffix[1:]}, PARTITION_BY (batch))")
    elif path.suffix == ".arrow":
        feather.write_feather(db.sql(sql).to_arrow_table(), path)
    elif path.suffix == ".orc":
        orc.write_table(db.sql(sql).to_arrow_table(), path, compression="zstd")
    else:
        kind = path.suffixes[0][1:].replace("jsonl", "json")
        db.execute(f"COPY ({sql}) TO '{path}' (FORMAT {kind})")


def generate(size: str) -> Path:
    """The folder of this size's files. It is made again if the recipe changes."""
    recipe = hashlib.sha256(repr((TABLES, MACROS, SURVEY_ANSWERS, SIZES[size])).encode()).hexdigest()[:8]
    folder = CACHE / f"{size}-{recipe}"
    if not folder.exists():
        for outdated in CACHE.glob(f"{size}-*"):
            shutil.rmtree(outdated)
        unfinished = CACHE / f"{size}-unfinished"
        unfinished.mkdir(parents=True)
        with connect() as db:
            db.execute(f"SET enable_progress_bar = false; CREATE MACRO big() AS {SIZES[size]}; {MACROS}")
            for table in TABLES:
                write(db, table.sql.replace("{survey_answers}", SURVEY_ANSWERS), unfinished / table.name)
        unfinished.rename(folder)
    return folder


def open_duckdb(folder: Path, only_for: str | None = None) -> duckdb.DuckDBPyConnection:
    """A connection with a view of each table, or of those that one statement names."""
    db = connect()
    db.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false; SET parquet_metadata_cache = true")
    db.execute("SET default_null_order = 'nulls_last_on_asc_first_on_desc'; SET integer_division = true")
    for table in TABLES:
        name, path = re.split(r"[./]", table.name)[0], folder / table.name.replace("*", "*/*")
        if only_for is not None and not re.search(rf"\b{name}\b", only_for):
            continue
        if path.suffix in (".arrow", ".orc"):
            db.register(name, dataset.dataset(path, format=path.suffix[1:]))
        else:
            db.execute(f"CREATE VIEW {name} AS SELECT * FROM '{path}'")
    return db


if __name__ == "__main__":
    for each in SIZES:
        print(generate(each))
