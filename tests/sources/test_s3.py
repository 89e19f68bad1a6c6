import gzip
import io
import json
import os

import boto3
import deltalake
import psycopg
import pyarrow as pa
import pytest
from harness import (
    S3_ENDPOINT,
    S3_KEY,
    S3_PROPERTIES,
    S3_SECRET,
    WRITABLE,
    by_id,
    check_killing,
    check_random_filters,
    check_writing,
    sample,
    service,
)
from pyarrow import csv, feather, orc, parquet
from pyiceberg.catalog.sql import SqlCatalog


@pytest.fixture(scope="module")
def server(wimble):
    with service("s3") as process:
        wimble.storage("s3", type="file", connection="s3a://wimble", config=S3_PROPERTIES, workspaces=WRITABLE)
        yield process


@pytest.fixture(scope="module")
def bucket(server):
    keys = {"aws_access_key_id": S3_KEY, "aws_secret_access_key": S3_SECRET, "region_name": "us-east-1"}
    return boto3.resource("s3", endpoint_url=S3_ENDPOINT, **keys).Bucket("wimble")


def encoded(write, table, **options):
    write(table, buffer := io.BytesIO(), **options)
    return buffer.getvalue()


def test_every_format_is_read(wimble, bucket):
    table = sample(500).select(["id", "region"])
    lines = "\n".join(map(json.dumps, table.to_pylist())).encode()
    files = {
        "t.parquet": encoded(parquet.write_table, table, row_group_size=100),
        "no_extension": encoded(parquet.write_table, table),
        "t.orc": encoded(orc.write_table, table),
        "t.arrow": encoded(feather.write_feather, table),
        "t.csv": encoded(csv.write_csv, table),
        "é #%+.json": lines,
        "t.json.gz": gzip.compress(lines),
    }
    for name, content in files.items():
        bucket.put_object(Key=f"formats/{name}", Body=content)
        assert wimble.records(f'SELECT * FROM s3."formats/{name}" ORDER BY id') == by_id(table), name
    assert wimble.values('SELECT count(*) FROM s3."formats/t.*"') == [2500]
    assert wimble.values("SHOW FILES FROM s3.formats") == sorted(files)


def test_a_listing_goes_past_its_first_page(wimble, bucket):
    wimble.rows("CREATE TABLE s3.out.many PARTITION BY (n) AS SELECT n FROM generate_series(1, 1010) n")
    bucket.put_object(Key="wimble/out/many/empty/", Body=b"")
    assert wimble.rows("SELECT count(*), sum(n) FROM s3.out.many") == [(1010, sum(range(1011)))]
    wimble.rows("DROP TABLE s3.out.many")
    assert [found.key for found in bucket.objects.filter(Prefix="wimble/out/many") if found.size] == []


def test_a_changed_object_is_never_read_from_the_cache(wimble, bucket):
    for n in (1, 2):
        bucket.put_object(Key="fresh.csv", Body=f"n\n{n}\n")
        assert wimble.values("SELECT n FROM s3.fresh") == [n]


def test_an_object_that_changes_under_a_query_fails_it(wimble, bucket):
    def put(first):
        table = pa.table({"n": range(first, first + 2_000_000)})
        bucket.put_object(Key="moving.parquet", Body=encoded(parquet.write_table, table, row_group_size=10_000))

    put(0)
    with psycopg.connect(wimble.dsn) as connection, connection.cursor("scan") as scan:
        scan.execute("SELECT n FROM s3.moving").fetchone()
        put(1)
        with pytest.raises(psycopg.errors.SerializationFailure):
            scan.fetchall()
        connection.rollback()


def test_pruning_changes_no_answer(wimble, bucket):
    bucket.put_object(Key="sample.parquet", Body=encoded(parquet.write_table, sample(1000), row_group_size=50))
    check_random_filters(wimble, "s3.sample")


def test_wrong_keys_and_none_are_refused(wimble, bucket):
    bucket.put_object(Key="private.csv", Body="n\n1\n")
    assert wimble.values("SELECT n FROM s3.private") == [1]
    for config in [S3_PROPERTIES | {"fs.s3a.secret.key": "not-the-secret"}, {"fs.s3a.endpoint": S3_ENDPOINT}]:
        wimble.storage("other", type="file", connection="s3a://wimble", config=config)
        for table in ["private", '"private.csv"']:
            message = wimble.fails(f"SELECT n FROM other.{table}", "42501")
            assert 'storage "other"' in message and "not-the-secret" not in message
    wimble.rows("DROP STORAGE other")


def test_tables_are_written_and_dropped(wimble, bucket):
    workspaces = {"out": {"location": "/wimble/fresh", "writable": True}}
    wimble.storage("fresh", type="file", connection="s3a://wimble", config=S3_PROPERTIES, workspaces=workspaces)
    check_writing(wimble, "fresh.out")
    wimble.rows("DROP STORAGE fresh")
    assert [found.key for found in bucket.objects.filter(Prefix="wimble/fresh/") if found.size] == []


def test_a_large_file_goes_up_and_down_in_parts(wimble, bucket):
    table = pa.table({"id": range(20), "noise": [os.urandom(1 << 20) for _ in range(20)]})
    parquet.write_table(table, wimble.folder / "noise.parquet")
    wimble.rows("CREATE TABLE s3.out.noise AS SELECT * FROM noise")
    uploaded = bucket.Object("wimble/out/noise/part-00000.parquet").get()["Body"].read()
    assert by_id(parquet.read_table(io.BytesIO(uploaded))) == by_id(table)
    assert wimble.records("SELECT * FROM s3.out.noise ORDER BY id") == by_id(table)


def test_an_interrupted_write_is_not_read(wimble, bucket):
    bucket.put_object(Key="wimble/out/half/_wimble_unfinished", Body=b"")
    bucket.put_object(Key="wimble/out/half/part-00000.json", Body=b'{"n": 1}')
    wimble.fails("SELECT * FROM s3.out.half", "55006")
    wimble.rows("DROP TABLE s3.out.half")
    wimble.fails("SELECT * FROM s3.out.half", "42P01")


def test_lakehouse_tables_are_read_by_path(wimble, bucket, tmp_path):
    rows = sample(300)
    keys = {"access_key_id": S3_KEY, "secret_access_key": S3_SECRET, "region": "us-east-1"}
    options = {**keys, "endpoint": S3_ENDPOINT, "allow_http": "true"}
    deltalake.write_deltalake("s3://wimble/lake/delta", rows, partition_by=["year"], storage_options=options)
    options = {f"s3.{key.replace('_', '-')}": value for key, value in {**keys, "endpoint": S3_ENDPOINT}.items()}
    catalog = SqlCatalog("c", uri=f"sqlite:///{tmp_path}/db", warehouse="s3://wimble/lake", **options)
    catalog.create_namespace("db")
    catalog.create_table("db.ice", rows.schema, location="s3://wimble/lake/ice").append(rows)
    for name in ["delta", "ice"]:
        assert wimble.records(f'SELECT * FROM s3."lake/{name}" ORDER BY id') == by_id(rows)


def test_a_killed_server_fails_the_scan(wimble, server):
    check_killing(wimble, "s3", server)
