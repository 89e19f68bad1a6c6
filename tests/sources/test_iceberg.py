import json
import shutil
import struct
import time
import zlib
from urllib.parse import parse_qsl, unquote, urlsplit

import pyarrow as pa
import pytest
from harness import TIMED, by_id, check_random_filters, check_skipping, mock, sample
from pyarrow import parquet
from pyiceberg import manifest
from pyiceberg.catalog.rest import RestCatalog
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.table.snapshots import Operation, Snapshot, Summary
from pyiceberg.table.update import AddSnapshotUpdate, SetSnapshotRefUpdate
from pyiceberg.transforms import BucketTransform, MonthTransform
from pyiceberg.typedef import Record
from pyiceberg.types import LongType, StringType
from pyroaring import BitMap64


@pytest.fixture(scope="module")
def catalog(wimble, tmp_path_factory):
    catalog = SqlCatalog(
        "c", uri=f"sqlite:///{tmp_path_factory.mktemp('catalog')}/db", warehouse=wimble.folder.as_uri()
    )
    catalog.create_namespace("db")
    return catalog


def create(catalog, name, schema, **properties):
    return catalog.create_table(
        f"db.{name}", schema, location=f"{catalog.properties['warehouse']}/{name}", properties=properties
    )


def test_partitions_overwrites_and_time_travel(wimble, catalog):
    table, history = create(catalog, "sales", sample(0).schema), []
    assert wimble.records("SELECT * FROM sales") == []
    changes = [
        lambda: table.append(sample(300)),
        lambda: (
            table.update_spec().add_identity("year").add_identity("region").commit(),
            table.append(sample(400, 300)),
        ),
        lambda: table.delete("id < 100 or year == 2023"),
        lambda: (
            table.update_spec()
            .remove_field("year")
            .add_field("day", MonthTransform())
            .add_field("id", BucketTransform(2))
            .commit(),
            table.append(sample(300, 700)),
        ),
    ]
    for change in changes:
        change()
        history.append((table.current_snapshot(), by_id(table.scan().to_arrow())))
        assert wimble.records("SELECT * FROM sales ORDER BY id") == history[-1][1]
    for snapshot, rows in history:
        for option in [f"snapshotId => {snapshot.snapshot_id}", f"snapshotAsOfTime => {snapshot.timestamp_ms}"]:
            assert wimble.records(f"SELECT * FROM table(sales(type => 'iceberg', {option})) ORDER BY id") == rows
    wimble.fails("SELECT * FROM table(sales(snapshotId => 1))", "22023")
    check_random_filters(wimble, "sales")


def test_a_table_in_the_place_of_a_dropped_one_is_not_mistaken_for_it(wimble, catalog):
    table = create(catalog, "again", sample(0).schema)
    for _ in range(3):
        table.append(sample(1))
    catalog.drop_table("db.again")
    create(catalog, "again", sample(0).schema).append(sample(1, 99))
    wimble.fails("SELECT id FROM again", "42P09")
    wimble.fails('SELECT id FROM "again/data"', "42809")


def test_files_are_skipped_by_their_statistics(wimble, catalog):
    check_skipping(wimble, "timed", create(catalog, "timed", TIMED).append)


@pytest.mark.parametrize("version", ["1", "2"])
def test_columns_are_found_by_id(wimble, catalog, version):
    point = pa.struct({"x": pa.int32(), "y": pa.string()})
    kinds = {
        "id": pa.int32(),
        "a": pa.string(),
        "b": pa.string(),
        "gone": pa.string(),
        "p": point,
        "ps": pa.list_(point),
    }
    row = {"id": 1, "a": "first", "b": "second", "gone": "old", "p": {"x": 1, "y": "p"}, "ps": [{"x": 2, "y": "q"}]}
    table = create(catalog, f"evolved{version}", pa.schema(kinds), **{"format-version": version})
    table.append(pa.Table.from_pylist([row], pa.schema(kinds)))
    table.update_schema().rename_column("a", "c").delete_column("gone").delete_column("p.y").commit()
    table.update_schema().rename_column("b", "a").add_column("gone", StringType()).add_column(
        ("p", "y"), StringType()
    ).commit()
    table.update_schema().update_column("id", LongType()).rename_column("ps.element.x", "z").move_first("a").commit()
    now = {"a": "second", "id": 1, "c": "first", "p": {"x": 1, "y": None}, "ps": [{"z": 2, "y": "q"}], "gone": None}
    assert [list(row.items()) for row in wimble.records(f"SELECT * FROM evolved{version}")] == [list(now.items())]
    assert wimble.rows(f"SELECT t.p.x, t.p.y FROM evolved{version} t") == [(1, None)]
    then = f"table(evolved{version}(snapshotId => {table.current_snapshot().snapshot_id}))"
    assert wimble.records(f"SELECT * FROM {then}") == [row]


def test_added_files_are_read_by_the_mapping_of_names(wimble, catalog):
    parquet.write_table(rows := pa.table({"id": [1], "a": ["x"]}), path := wimble.folder / "_added.parquet")
    table = create(catalog, "added", rows.schema)
    table.add_files([path.as_uri()])
    table.update_schema().rename_column("a", "b").commit()
    assert wimble.records("SELECT * FROM added") == [{"id": 1, "b": "x"}]


def test_the_metadata_does_not_lead_outside_the_workspace(wimble, catalog, tmp_path):
    parquet.write_table(rows := sample(5).select(["id"]), path := tmp_path / "outside.parquet")
    create(catalog, "leak", rows.schema).add_files([path.as_uri()])
    wimble.fails("SELECT * FROM leak", "42501")


def test_a_moved_table_is_read_where_it_is(wimble, catalog):
    create(catalog, "before", sample(0).schema).append(sample(5))
    shutil.move(wimble.folder / "before", wimble.folder / "after")
    assert wimble.values("SELECT count(*) FROM after") == [5]


def commit_deletes(table, path, content, version=2, **fields):
    """The library reads some delete files, and writes none."""

    class Writer(manifest.ManifestWriterV2):
        def content(self):
            return manifest.ManifestContent.DELETES

        def _with_partition(self, _):
            return super()._with_partition(version)

    parent, sequence = table.current_snapshot(), table.metadata.last_sequence_number + 1
    facts = {
        "file_path": path.as_uri(),
        "record_count": 1,
        "file_size_in_bytes": path.stat().st_size,
        "partition": Record(),
    }
    file = manifest.DataFile.from_args(version, **{"content": content, "file_format": "PARQUET", **facts, **fields})
    place = f"{table.location()}/metadata/deletes{sequence}"
    with Writer(table.spec(), table.schema(), table.io.new_output(f"{place}.avro"), sequence, "gzip") as writer:
        writer.add(
            manifest.ManifestEntry.from_args(
                status=manifest.ManifestEntryStatus.ADDED, snapshot_id=sequence, data_file=file
            )
        )
    output = table.io.new_output(f"{place}-list.avro")
    with manifest.write_manifest_list(2, output, sequence, parent.snapshot_id, sequence, "gzip") as listing:
        listing.add_manifests([writer.to_manifest_file(), *parent.manifests(table.io)])
    ids = {"snapshot_id": sequence, "parent_snapshot_id": parent.snapshot_id, "sequence_number": sequence}
    snapshot = Snapshot(
        **ids, manifest_list=output.location, timestamp_ms=int(time.time() * 1000), summary=Summary(Operation.DELETE)
    )
    updates = (
        AddSnapshotUpdate(snapshot=snapshot),
        SetSnapshotRefUpdate(ref_name="main", type="branch", snapshot_id=sequence),
    )
    table._do_commit(updates, ())


def test_deletes_of_every_kind(wimble, catalog):
    rows = pa.table({"id": range(10), "k": ["a", "b", None, "c", "d"] * 2})
    table, folder = create(catalog, "deletes", rows.schema), wimble.folder / "deletes"
    table.append(rows)
    data = next(iter(table.scan().plan_files())).file.file_path

    def left():
        return wimble.values("SELECT id FROM deletes ORDER BY id")

    assert left() == list(range(10))
    parquet.write_table(pa.table({"file_path": [data, data, "another"], "pos": [0, 9, 1]}), folder / "places.parquet")
    commit_deletes(table, folder / "places.parquet", manifest.DataFileContent.POSITION_DELETES)
    assert left() == table.scan().to_arrow()["id"].to_pylist() == list(range(1, 9))

    keys = pa.schema([pa.field("another_name", pa.string(), metadata={"PARQUET:field_id": "2"})])
    parquet.write_table(pa.table([["b", None]], keys), folder / "keys.parquet")
    commit_deletes(table, folder / "keys.parquet", manifest.DataFileContent.EQUALITY_DELETES, equality_ids=[2])
    table.append(pa.table({"id": [10], "k": ["b"]}))
    assert left() == [3, 4, 5, 8, 10]

    bitmap = bytes.fromhex("d1d33964") + BitMap64([0, 4, 9]).serialize()
    blob = struct.pack(">I", len(bitmap)) + bitmap + struct.pack(">I", zlib.crc32(bitmap))
    (folder / "vector.puffin").write_bytes(b"PFA1" + blob)
    place = {
        "file_format": "PUFFIN",
        "referenced_data_file": data,
        "content_offset": 4,
        "content_size_in_bytes": len(blob),
    }
    commit_deletes(table, folder / "vector.puffin", manifest.DataFileContent.POSITION_DELETES, 3, **place)
    assert left() == [3, 5, 8, 10]

    table.update_schema().delete_column("k").commit()
    wimble.fails("SELECT * FROM deletes", "0A000")


def test_a_rest_catalog(wimble, catalog):
    table = create(catalog, "served", sample(0).schema)
    table.append(sample(20))
    loaded = {"metadata-location": table.metadata_location, "metadata": json.loads(table.metadata.model_dump_json())}
    answers = {
        "config": {"defaults": {}, "overrides": {"prefix": "p"}},
        "p/namespaces": {"namespaces": [["db"]]},
        "p/namespaces db": {"namespaces": [["db", "inner"]]},
        "p/namespaces/db\x1finner": {"namespace": ["db", "inner"]},
        "p/namespaces/db\x1finner/tables": {"identifiers": [], "next-page-token": "2"},
        "p/namespaces/db\x1finner/tables 2": {"identifiers": [{"namespace": ["db", "inner"], "name": "served"}]},
        "p/namespaces/db\x1finner/tables/served": loaded,
    }

    def answer(request):
        url = urlsplit(request.path)
        if request.command == "POST":
            form = dict(parse_qsl(request.rfile.read(int(request.headers["Content-Length"])).decode()))
            token = {"access_token": "granted", "token_type": "bearer", "expires_in": 600}
            return (200, {}, json.dumps(token).encode()) if form["client_secret"] == "open sesame" else (401, {}, b"")
        details = [value for name, value in parse_qsl(url.query) if name in ("parent", "pageToken")]
        found = answers.get(" ".join([unquote(url.path).removeprefix("/v1/"), *details]))
        status = 401 if request.headers["Authorization"] != "Bearer granted" else 200 if found else 404
        return status, {}, json.dumps(found).encode()

    with mock(answer) as url:
        config = {"uri": url, "credential": "me:open sesame", "warehouse": wimble.folder.as_uri()}
        expected = by_id(RestCatalog("r", **config).load_table("db.inner.served").scan().to_arrow())
        wimble.storage("ice", type="iceberg", **config)
        assert wimble.values("SHOW DATABASES LIKE 'ice%'") == ["ice.db", "ice.db.inner"]
        assert wimble.rows('SHOW TABLES FROM "ice.db.inner"') == [("ice.db.inner", "served")]
        assert wimble.records('SELECT * FROM "ice.db.inner".served ORDER BY id') == expected
        wimble.fails('SELECT * FROM "ice.db.inner".absent', "42P01")
        for change in [{"credential": "me:wrong"}, {"warehouse": "a name"}]:
            wimble.storage("ice", type="iceberg", **config | change)
            assert 'storage "ice"' in wimble.fails('SELECT * FROM "ice.db.inner".served', "42501")
