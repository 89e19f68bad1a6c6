import datetime
import gzip
import os
import subprocess
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pytest
from deltalake import write_deltalake
from harness import SERVICES_HOME, by_id, check_random_filters, sample, service
from hive_metastore import ThriftHiveMetastore
from hive_metastore.ttypes import FieldSchema, Partition, SerDeInfo, StorageDescriptor, Table
from pyarrow import orc, parquet
from pyiceberg.catalog.sql import SqlCatalog
from thrift.protocol.TBinaryProtocol import TBinaryProtocol
from thrift.transport.TSocket import TSocket
from thrift.transport.TTransport import TBufferedTransport

URIS = {"hive.metastore.uris": "thrift://127.0.0.1:19083"}
HIVE = "org.apache.hadoop.hive"
FORMATS = {
    "parquet": (f"{HIVE}.ql.io.parquet.MapredParquetInputFormat", f"{HIVE}.ql.io.parquet.serde.ParquetHiveSerDe"),
    "orc": (f"{HIVE}.ql.io.orc.OrcInputFormat", f"{HIVE}.ql.io.orc.OrcSerde"),
    "text": ("org.apache.hadoop.mapred.TextInputFormat", f"{HIVE}.serde2.lazy.LazySimpleSerDe"),
    "sequence": ("org.apache.hadoop.mapred.SequenceFileInputFormat", f"{HIVE}.serde2.lazy.LazySimpleSerDe"),
}


@pytest.fixture(scope="module")
def server(wimble):
    with service("hive") as process:
        wimble.storage("hive", type="hive", configProps=URIS)
        yield process


@pytest.fixture(scope="module")
def metastore(server):
    return connect_metastore()


def connect_metastore():
    transport = TBufferedTransport(TSocket("127.0.0.1", 19083))
    transport.open()
    return ThriftHiveMetastore.Client(TBinaryProtocol(transport))


def descriptor(folder, columns, kind="text", serde=None):
    fields = [FieldSchema(*column) for column in columns.items()]
    serializer = SerDeInfo(serializationLib=FORMATS[kind][1], parameters=serde or {})
    return StorageDescriptor(fields, folder.as_uri(), FORMATS[kind][0], serdeInfo=serializer)


def create(metastore, name, storage, keys=None, **parameters):
    keys = [FieldSchema(*key) for key in (keys or {}).items()]
    table = Table(name, "default", sd=storage, partitionKeys=keys, tableType="EXTERNAL_TABLE")
    table.parameters = {"EXTERNAL": "TRUE", **parameters}
    metastore.create_table(table)


def test_the_seeded_tables_are_browsed_and_read(wimble, server):
    assert wimble.values("SHOW DATABASES LIKE 'hive%'") == ["hive.default", "hive.wimble"]
    assert wimble.rows("SELECT * FROM hive.wimble.sales WHERE region = 'us/west' ORDER BY id") == [
        (4, "auger", Decimal("13.25"), datetime.datetime(2024, 7, 4, 8, 15), 2024, "us/west"),
        (5, None, Decimal("4.75"), None, 2024, "us/west"),
    ]
    assert wimble.rows("USE hive.wimble") and wimble.rows("SELECT * FROM People ORDER BY id") == [
        (1, "Ada", datetime.date(1990, 12, 10), ["a", "b"]),
        (2, "Bo", None, ["c"]),
        (3, None, datetime.date(2001, 1, 31), None),
    ]
    wimble.rows("RESET search_path")
    assert wimble.values("SELECT data_type FROM information_schema.columns WHERE table_name = 'people'") == [
        "integer",
        "text",
        "date",
        "ARRAY",
    ]
    wimble.fails("SELECT * FROM hive.wimble.absent", "42P01")
    wimble.fails("SHOW TABLES FROM hive.absent", "3F000")
    wimble.fails("DROP TABLE hive.wimble.sales", "42501")


def test_each_format_that_spark_writes_gives_the_same_rows(wimble, server, tmp_path):
    home = SERVICES_HOME / "env/hive"
    spark = next(home.glob("lib/python3.*/site-packages/pyspark"))
    (tmp_path / "hosts").write_text(f"127.0.0.1 localhost {os.uname().nodename}\n")
    java = f"-XX:TieredStopAtLevel=1 -Djdk.net.hosts.file={tmp_path}/hosts -Duser.timezone=America/New_York"
    settings = {
        "spark.ui.enabled": "false",
        "spark.sql.warehouse.dir": tmp_path,
        **{f"spark.hadoop.{k}": v for k, v in URIS.items()},
    }
    command = [
        spark / "bin/spark-sql",
        "--master=local[1]",
        f"--driver-java-options={java}",
        "-f",
        Path(__file__).with_name("hive.sql"),
    ]
    command[1:1] = [word for key, value in settings.items() for word in ["--conf", f"{key}={value}"]]
    variables = {"JAVA_HOME": home / "lib/jvm", "SPARK_HOME": spark, "SPARK_LOCAL_IP": "127.0.0.1"}
    subprocess.run(command, cwd=tmp_path, env=os.environ | variables, check=True)
    text = wimble.records("SELECT * FROM hive.made.in_text")
    assert text[0] == {
        "id": 0,
        "tiny": 0,
        "flag": True,
        "single": 0,
        "price": 0,
        "name": 'é "a",0',
        "bytes": b"xy",
        "day": datetime.date(1, 1, 1),
        "clock": datetime.datetime(1969, 7, 20, 20, 17, 40, 123456),
        "numbers": [0, None],
        "lists": {"k": ["v", "w"]},
        "point": {"x": 0, "inner": {"y": "z"}},
    }
    assert wimble.records("SELECT * FROM hive.made.in_orc") == text
    # Parquet holds the instant, which is read in UTC.
    in_parquet = wimble.records("SELECT * FROM hive.made.in_parquet")
    clocks = wimble.values("SELECT clock AT TIME ZONE 'UTC' AT TIME ZONE 'America/New_York' FROM hive.made.in_parquet")
    assert [row | {"clock": clock} for row, clock in zip(in_parquet, clocks, strict=True)] == text


def test_text_follows_hives_rules(wimble, metastore, tmp_path):
    columns = {"id": "int", "name": "string", "tags": "array<tinyint>", "born": "date"}
    serde = {"field.delim": ",", "colelction.delim": "|", "escape.delim": "\\", "serialization.null.format": "-"}
    create(metastore, "loose", descriptor(tmp_path, columns, serde=serde), **{"skip.header.line.count": "1"})
    (tmp_path / "0").write_bytes(b'head\r\n1,"a\\,b",1|300,today,extra\r\nx,-,,2024-02-29\r\n\r\n2.9')
    (tmp_path / "1.gz").write_bytes(gzip.compress(b"head\n" + b"7,n\n" * 140_000))
    (tmp_path / "_SUCCESS").write_text("x")
    assert wimble.rows("SELECT * FROM hive.loose WHERE id IS DISTINCT FROM 7") == [
        (1, '"a,b"', [1, None], None),
        (None, None, [], datetime.date(2024, 2, 29)),
        (None, None, None, None),
        (2, None, None, None),
    ]
    assert wimble.values("SELECT count(*) FROM hive.loose WHERE id = 7") == [140_000]


def test_strings_of_a_declared_length(wimble, metastore, tmp_path):
    writers = {
        "text": lambda path: path.write_text("abcd\1é\1x"),
        "parquet": lambda path: parquet.write_table(
            pa.table({"cut": ["abcd"], "padded": ["é"], "unmarked": [b"x"]}), path
        ),
    }
    for kind, write in writers.items():
        (tmp_path / kind).mkdir()
        write(tmp_path / kind / "0")
        columns = {"cut": "varchar(3)", "padded": "char(3)", "unmarked": "string"}
        create(metastore, f"in_{kind}", descriptor(tmp_path / kind, columns, kind))
        assert wimble.rows(f"SELECT * FROM hive.in_{kind} WHERE padded = 'é'") == [("abc", "é  ", "x")]


def test_pruning_changes_no_answer(wimble, metastore, tmp_path):
    rows, columns = sample(1000), {"id": "bigint", "price": "decimal(9,2)", "day": "date"}
    create(metastore, "sample", descriptor(tmp_path, columns, "parquet"), {"year": "int", "region": "string"})
    groups = {}
    for row in rows.to_pylist():
        groups.setdefault((row["year"], row["region"]), []).append(row)
    for number, (key, group) in enumerate(groups.items()):
        (folder := tmp_path / str(number)).mkdir()
        kind, write, names = [
            ("parquet", parquet.write_table, ["ID", "Price", "day"]),
            ("orc", orc.write_table, ["_col0", "_col1", "_col2"]),
        ][number % 2]
        write(pa.Table.from_pylist(group, rows.schema).select(list(columns)).rename_columns(names), folder / "000000_0")
        values = ["__HIVE_DEFAULT_PARTITION__" if value is None else str(value) for value in key]
        metastore.add_partition(
            Partition(values, "default", "sample", sd=descriptor(folder, columns, kind), parameters={})
        )
    assert wimble.records("SELECT * FROM hive.sample ORDER BY id") == by_id(rows)
    check_random_filters(wimble, "hive.sample")
    unreadable = descriptor(tmp_path / "old", columns, "sequence")
    metastore.add_partition(Partition(["1999", "eu"], "default", "sample", sd=unreadable, parameters={}))
    wimble.fails("SELECT * FROM hive.sample", "0A000")
    assert wimble.values("SELECT min(year) FROM hive.sample WHERE year > 2000") == [2022]


def test_what_cannot_be_read_correctly_is_refused(wimble, metastore, tmp_path):
    columns = {"n": "int"}
    acid = descriptor(tmp_path, columns, "orc")
    acid.outputFormat, acid.numBuckets, acid.bucketCols = f"{HIVE}.ql.io.orc.OrcOutputFormat", 2, ["n"]
    metastore.create_table(
        Table("acid", "default", sd=acid, tableType="MANAGED_TABLE", parameters={"transactional": "true"})
    )
    create(metastore, "sequence", descriptor(tmp_path, columns, "sequence"))
    create(metastore, "unions", descriptor(tmp_path, {"u": "uniontype<int,string>"}))
    for name in ["acid", "sequence", "unions"]:
        assert 'storage "hive"' in wimble.fails(f"SELECT * FROM hive.{name}", "0A000")
    wimble.storage("far", type="hive", configProps=URIS | {"fs.defaultFS": "s3a://wimble"})
    wimble.fails("SELECT * FROM far.wimble.people", "42501")


def test_lakehouse_tables_are_found(wimble, metastore, tmp_path):
    rows = sample(50)
    write_deltalake(tmp_path / "delta", rows)
    placeholder = descriptor(tmp_path, {"col": "array<string>"}, "sequence", {"path": (tmp_path / "delta").as_uri()})
    create(metastore, "delta", placeholder, **{"spark.sql.sources.provider": "delta"})
    catalog = SqlCatalog("c", uri=f"sqlite:///{tmp_path}/db", warehouse=tmp_path.as_uri())
    catalog.create_namespace("ice")
    (table := catalog.create_table("ice.t", rows.schema)).append(rows)
    create(metastore, "ice", placeholder, table_type="ICEBERG", metadata_location=table.metadata_location)
    table.append(rows)
    for name in ["delta", "ice"]:
        assert wimble.records(f"SELECT * FROM hive.{name} ORDER BY id") == by_id(rows)


def test_a_killed_metastore_is_named_and_stalls_nothing(wimble, server):
    wimble.rows("SHOW DATABASES")
    server.kill()
    server.wait()
    assert 'storage "hive"' in wimble.fails("SELECT * FROM hive.wimble.sales", "08006")
    assert "hive.wimble" in wimble.values("SHOW DATABASES")
