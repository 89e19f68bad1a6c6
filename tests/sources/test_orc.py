import datetime
import random
from decimal import Decimal

import psycopg
import pyarrow as pa
import pytest
from harness import check_random_filters, sample
from pyarrow import orc, parquet


def every_type(count):
    dice = random.Random(count)

    def column(make, kind):
        return pa.array([make(n) if dice.random() > 0.1 else None for n in range(count)], kind)

    def moment(_):
        # ORC cannot tell the second before 1970 from the one after it.
        return datetime.datetime(1970, 1, 1) + dice.choice([-1, 1]) * datetime.timedelta(
            microseconds=dice.randrange(10**6, 10**16)
        )

    point = pa.struct({"x": pa.int32(), "tags": pa.list_(pa.string())})
    return pa.table(
        {
            "id": pa.array(range(count)),
            "flag": column(lambda _: dice.random() < 0.3, pa.bool_()),
            "tiny": column(lambda n: dice.randrange(-128, 128) if n % 200 < 100 else 5, pa.int8()),
            "runs": column(lambda n: n // 7 - 40, pa.int16()),
            "outliers": column(lambda _: dice.randrange(-50, 50) + (dice.random() < 0.02) * 10**8, pa.int32()),
            "falling": column(lambda n: -n * n, pa.int64()),
            "wide": column(lambda _: dice.randrange(-(2**63), 2**63), pa.int64()),
            "single": column(lambda _: dice.random(), pa.float32()),
            "double": column(lambda _: dice.gauss(0, 1e9), pa.float64()),
            "money": column(lambda _: Decimal(dice.randrange(-(10**27), 10**27)).scaleb(-4), pa.decimal128(38, 4)),
            "word": column(lambda _: dice.choice(["", "a", "é" * 20]), pa.string()),
            "line": column(lambda n: f"line {n}" * (n % 4), pa.string()),
            "bytes": column(lambda n: dice.randbytes(n % 20), pa.binary()),
            "day": column(lambda n: moment(n).date(), pa.date32()),
            "clock": column(moment, pa.timestamp("us")),
            "instant": column(moment, pa.timestamp("us", "UTC")),
            "points": column(lambda n: [{"x": n, "tags": ["a", None]}, None][: n % 3], pa.list_(point)),
            "point": column(lambda n: {"x": n if n % 3 else None, "tags": None}, point),
            "counts": column(lambda n: [("k", n), ("none", None)][: n % 3], pa.map_(pa.string(), pa.int32())),
            "nothing": pa.nulls(count, pa.int32()),
        }
    )


@pytest.mark.parametrize("version", ["0.11", "0.12"])
@pytest.mark.parametrize("compression", ["uncompressed", "zlib", "snappy", "lz4", "zstd"])
def test_orc_reads_as_the_same_rows_in_parquet(wimble, version, compression):
    table = every_type(3000)
    options = {"stripe_size": 1 << 16, "batch_size": 1000, "dictionary_key_size_threshold": 0.5}
    orc.write_table(table, wimble.folder / "a.orc", file_version=version, compression=compression, **options)
    parquet.write_table(table, wimble.folder / "b.parquet")
    assert wimble.rows("DESCRIBE a") == wimble.rows("DESCRIBE b")
    assert wimble.rows("SELECT *, a.point.x FROM a") == wimble.rows("SELECT *, b.point.x FROM b")


def test_a_file_with_no_extension_is_told_by_both_its_ends(wimble):
    (wimble.folder / "bare").mkdir()
    orc.write_table(sample(5), wimble.folder / "bare/000000_0")
    (wimble.folder / "bare/authors").write_text("ORCID,name\n")
    assert wimble.values("SELECT count(*) FROM bare") == [5]


def test_pruning_changes_no_answer(wimble):
    orc.write_table(sample(1000), wimble.folder / "sample.orc", stripe_size=1, batch_size=50)
    assert orc.ORCFile(wimble.folder / "sample.orc").nstripes > 5
    check_random_filters(wimble, "sample")


def test_damage_is_an_error_of_the_file(wimble):
    orc.write_table(every_type(40), wimble.folder / "sound.orc")
    sound, dice, failures = (wimble.folder / "sound.orc").read_bytes(), random.Random(1), 0
    for attempt in range(300):
        damaged = bytearray(sound)
        for _ in range(3):
            damaged[dice.randrange(len(damaged))] = dice.randrange(256)
        (wimble.folder / f"{attempt}.orc").write_bytes(damaged)
    for attempt in range(300):
        try:
            wimble.rows(f'SELECT count(t::text) FROM "{attempt}.orc" t')
        except psycopg.Error as error:
            assert error.sqlstate not in (None, "XX000"), error
            failures += 1
    assert failures > 50
