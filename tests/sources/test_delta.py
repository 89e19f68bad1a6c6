import datetime
import json
import os
import struct
import zlib

import pyarrow as pa
from deltalake import DeltaTable, write_deltalake
from harness import by_id, check_random_filters, check_skipping, sample
from pyarrow import parquet
from pyroaring import BitMap64


def commit(folder, *actions):
    """For what the library does not write."""
    log = folder / "_delta_log"
    log.mkdir(parents=True, exist_ok=True)
    (log / f"{len(list(log.glob('*.json'))):020}.json").write_text("\n".join(map(json.dumps, actions)))


def add(folder, path, **more):
    size = (folder / path).stat().st_size
    return {
        "add": {"path": path, "size": size, "partitionValues": {}, "modificationTime": 0, "dataChange": True, **more}
    }


def protocol(*features):
    versions = {"minReaderVersion": 3, "minWriterVersion": 7}
    return {"protocol": {**versions, "readerFeatures": features, "writerFeatures": features}}


def test_changes_checkpoints_and_time_travel(wimble):
    folder, history = wimble.folder / "sales", []
    changes = [
        lambda: write_deltalake(folder, sample(500), partition_by=["year", "region"]),
        lambda: DeltaTable(folder).delete("id % 3 = 0"),
        lambda: DeltaTable(folder).update({"price": "1.5"}, predicate="id < 50"),
        lambda: write_deltalake(
            folder, sample(500, 500).append_column("more", [[1.5] * 500]), mode="append", schema_mode="merge"
        ),
        lambda: (DeltaTable(folder).create_checkpoint(), DeltaTable(folder).delete("id % 5 = 0")),
    ]
    for change in changes:
        change()
        history.append(by_id(DeltaTable(folder).to_pyarrow_table()))
        assert wimble.records("SELECT * FROM sales ORDER BY id") == history[-1]
    for version, rows in enumerate(history):
        os.utime(folder / f"_delta_log/{version:020}.json", (0, 1_700_000_000 + 100 * version))
    for version, rows in enumerate(history):
        moment = datetime.datetime.fromtimestamp(1_700_000_050 + 100 * version, datetime.UTC)
        for option in [f"version => {version}", f"\"timestamp\" => '{moment}'"]:
            assert wimble.records(f"SELECT * FROM table(sales({option})) ORDER BY id") == rows
    for option in ["version => 9", '"timestamp" => 5', "fieldDelimiter => ','"]:
        wimble.fails(f"SELECT * FROM table(sales({option}))", "22023")
    check_random_filters(wimble, "sales")


def test_a_pruned_file_is_not_opened_and_a_missing_one_is_an_error(wimble):
    write_deltalake(wimble.folder / "holed", pa.table({"n": [1, 2], "k": ["a", "b"]}), partition_by=["k"])
    next((wimble.folder / "holed/k=b").iterdir()).unlink()
    assert wimble.values("SELECT n FROM holed WHERE k = 'a'") == [1]
    wimble.fails("SELECT n FROM holed", "58P01")


def test_files_are_skipped_by_their_statistics(wimble):
    check_skipping(wimble, "timed", lambda rows: write_deltalake(wimble.folder / "timed", rows, mode="append"))


def test_a_deletion_vector_hides_its_rows(wimble):
    folder = wimble.folder / "vectors"
    write_deltalake(folder, pa.table({"id": pa.array([], pa.int64())}))
    parquet.write_table(pa.table({"id": range(100)}), folder / "rows.parquet", row_group_size=10)
    commit(folder, protocol("deletionVectors"), add(folder, "rows.parquet"))
    assert wimble.values("SELECT count(*) FROM vectors") == [100]
    deleted = [0, 9, *range(20, 30), 99]
    bitmap = struct.pack("<I", 1681511377) + BitMap64(deleted).serialize()
    (folder / "dv").write_bytes(struct.pack(">BI", 1, len(bitmap)) + bitmap + struct.pack(">I", zlib.crc32(bitmap)))
    vector = {"storageType": "p", "pathOrInlineDv": (folder / "dv").as_uri(), "offset": 1, "sizeInBytes": len(bitmap)}
    removal = {"remove": {"path": "rows.parquet", "dataChange": True}}
    commit(folder, removal, add(folder, "rows.parquet", deletionVector={**vector, "cardinality": len(deleted)}))
    assert wimble.values("SELECT id FROM vectors") == [n for n in range(100) if n not in deleted]
    assert wimble.values("SELECT count(*) FROM vectors") == [100 - len(deleted)]


def test_mapped_columns_are_found_by_their_physical_names(wimble):
    rows = pa.table({"id": [1, 2], "point": [{"x": 1, "y": "a"}, None], "k": ["a", None]})
    write_deltalake(
        wimble.folder / "mapped", rows, partition_by=["k"], configuration={"delta.columnMapping.mode": "name"}
    )
    assert "id" not in parquet.read_schema(next((wimble.folder / "mapped").rglob("*.parquet"))).names
    assert wimble.records("SELECT * FROM mapped ORDER BY id") == by_id(rows)


def test_an_unknown_feature_is_refused(wimble):
    write_deltalake(wimble.folder / "future", sample(5))
    commit(wimble.folder / "future", protocol("fromTheFuture"))
    assert "fromTheFuture" in wimble.fails("SELECT * FROM future", "0A000")


def test_the_log_does_not_lead_outside_the_workspace(wimble, tmp_path):
    parquet.write_table(sample(5), outside := tmp_path / "outside.parquet")
    for number, path in enumerate(
        [outside.as_uri(), "link.parquet", "s3://elsewhere/x.parquet", "../../x", "%2E%2E%2F%2E%2E%2Fx"]
    ):
        write_deltalake(folder := wimble.folder / f"leak{number}", sample(5))
        (folder / "link.parquet").symlink_to(outside)
        action = add(folder, "link.parquet")
        commit(folder, {"add": action["add"] | {"path": path}})
        wimble.fails(f"SELECT * FROM leak{number}", "42501")
