"""Times each source beside its own client, and TPC-H from S3. docs/benchmarks.md has the figures.

    WIMBLE=target/release/wimble python tests/sources/timings.py [s3|mongo|mysql|postgres|hbase|lakehouse|hdfs]...

It needs what scripts/sources installs, and datafusion, hdfs-native and pymysql.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import geometric_mean

import boto3
import datafusion
import deltalake
import psycopg
import pyarrow as pa
import pymysql
from datafusion.object_store import AmazonS3
from harness import (
    S3_ENDPOINT,
    S3_KEY,
    S3_PROPERTIES,
    S3_SECRET,
    SERVICES,
    SERVICES_HOME,
    Wimble,
    serve_wimble,
    service,
)
from hdfs_native import Client
from pyarrow import parquet
from pyiceberg.catalog.sql import SqlCatalog
from pymongo import MongoClient

ROWS = 1_000_000
TABLE = pa.table({"id": range(ROWS), "name": [f"name {n % 5003}" for n in range(ROWS)]})
# It needs every value, and no source can do it for Wimble.
SCAN = "SELECT count(*), max(id # length(name)) FROM {}"


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def compare(wimble: Wimble, table: str, client: str, read: Callable[[], int]) -> None:
    """Wimble's is a first read. The client's is its second, so that the server is warm for both."""
    assert read() == ROWS
    theirs, rows = seconds(read), []
    ours = seconds(lambda: rows.extend(wimble.rows(SCAN.format(table))))
    assert rows[0][0] == ROWS
    print(f"{table}: Wimble {ours:.2f} s, {client} {theirs:.2f} s", flush=True)


def mongo(wimble: Wimble) -> None:
    with service("mongo"), MongoClient("127.0.0.1", 27117) as client:
        client.timing.t.insert_many(TABLE.to_pylist())
        wimble.storage("mongo", type="mongo", connection="mongodb://127.0.0.1:27117")
        compare(wimble, "mongo.timing.t", "PyMongo", lambda: len(list(client.timing.t.find({}, {"_id": 0}))))


def mysql(wimble: Wimble) -> None:
    with service("mariadb"):
        cursor = pymysql.connect(host="127.0.0.1", port=13306, user="wimble", password=S3_SECRET).cursor()
        cursor.execute("CREATE DATABASE timing")
        cursor.execute(
            f"CREATE TABLE timing.t SELECT seq id, concat('name ', seq % 5003) name FROM timing.seq_1_to_{ROWS}"
        )
        cursor.execute("ALTER TABLE timing.t MODIFY id bigint")
        url = "jdbc:mysql://127.0.0.1:13306/timing"
        wimble.storage("mysql", type="jdbc", url=url, username="wimble", password=S3_SECRET)
        compare(wimble, "mysql.timing.t", "PyMySQL", lambda: cursor.execute("SELECT * FROM timing.t"))


def postgres(wimble: Wimble) -> None:
    """$POSTGRES_PORT is that of a server on this machine which trusts the user `postgres`."""
    port = os.environ["POSTGRES_PORT"]
    with psycopg.connect(host="127.0.0.1", port=port, user="postgres", autocommit=True) as client:
        client.execute(f"CREATE TABLE t AS SELECT id, 'name ' || id % 5003 AS name FROM generate_series(1, {ROWS}) id")
        wimble.storage("pg", type="jdbc", url=f"jdbc:postgresql://127.0.0.1:{port}/postgres", username="postgres")
        compare(wimble, "pg.public.t", "libpq", lambda: client.execute("TABLE t").rowcount)


def hbase(wimble: Wimble) -> None:
    jars, hosts = SERVICES_HOME / "env/trino/opt/trino-server/plugin/phoenix5", SERVICES_HOME / "run/hbase/hosts"
    names = ["slf4j-api-2.0.9", "slf4j-jdk14-2.0.9", "reload4j-1.2.25", "trino-phoenix5-patched-434"]
    java = [SERVICES_HOME / "env/trino/bin/java", f"-Djdk.net.hosts.file={hosts}", "-cp"]
    java += [":".join(f"{jars}/{name}.jar" for name in names), Path(__file__).parents[1] / "databases/HBaseTables.java"]
    with service("hbase"):
        theirs = float(subprocess.run([*java, "time"], capture_output=True, check=True).stdout)
        config = {"hbase.zookeeper.quorum": "127.0.0.1", "hbase.zookeeper.property.clientPort": "12181"}
        wimble.storage("hbase", type="hbase", config=config)
        query, rows = "SELECT count(*), max(length(row_key) # length(t.f.name)) FROM hbase.timing t", []
        ours = seconds(lambda: rows.extend(wimble.rows(query)))
        assert rows[0][0] == ROWS
        print(f"hbase.timing: Wimble {ours:.2f} s, the Java client {theirs:.2f} s")


def hdfs(wimble: Wimble) -> None:
    with service("hdfs"):
        client, buffer = Client("hdfs://127.0.0.1:18020"), pa.BufferOutputStream()
        parquet.write_table(TABLE, buffer)
        with client.create("/t.parquet") as file:
            file.write(buffer.getvalue().to_pybytes())
        wimble.storage("hdfs", type="file", connection="hdfs://127.0.0.1:18020")
        compare(wimble, "hdfs.t", "hdfs-native and pyarrow", lambda: len(parquet.read_table(client.read("/t.parquet"))))


def lakehouse(wimble: Wimble) -> None:
    deltalake.write_deltalake(wimble.folder / "delta", TABLE)
    compare(wimble, "delta", "deltalake", lambda: len(deltalake.DeltaTable(wimble.folder / "delta").to_pyarrow_table()))
    catalog = SqlCatalog("c", uri="sqlite:///:memory:", warehouse=wimble.folder.as_uri())
    catalog.create_namespace("db")
    catalog.create_table("db.iceberg", TABLE.schema, location=f"{wimble.folder.as_uri()}/iceberg").append(TABLE)
    compare(wimble, "iceberg", "PyIceberg", lambda: len(catalog.load_table("db.iceberg").scan().to_arrow()))


def s3(_: Wimble) -> None:
    """It uses the queries and the data of the race beside the repository."""
    data = Path(os.environ.get("BENCH_DATA", Path.home() / ".cache/wimble-bench")) / "tpch-1"
    queries = re.split(r"-- name: \w+\n", (SERVICES.parent / "bench/queries/tpch.sql").read_text())[1:]
    with service("s3"):
        keys = {"aws_access_key_id": S3_KEY, "aws_secret_access_key": S3_SECRET, "region_name": "us-east-1"}
        for file in data.glob("*.parquet"):
            boto3.client("s3", endpoint_url=S3_ENDPOINT, **keys).upload_file(str(file), "wimble", file.name)
        cold, hot, added = zip(*(time_on_s3(data, query) for query in queries), strict=True)
    print(
        f"TPC-H from S3: cold {geometric_mean(cold):.2f}x DataFusion; hot {geometric_mean(hot):.2f} of the time", end=""
    )
    print(f" on local files, or {sum(added) / len(added) * 1000:.1f} ms more")


def time_on_s3(data: Path, query: str) -> tuple[float, float, float]:
    peer = datafusion.SessionContext()
    store = AmazonS3("wimble", "us-east-1", S3_KEY, S3_SECRET, endpoint=S3_ENDPOINT, allow_http=True)
    peer.register_object_store("s3://", store)
    for file in data.glob("*.parquet"):
        peer.register_parquet(file.stem, f"s3://wimble/{file.name}")
    theirs = seconds(lambda: peer.sql(query).collect())
    with tempfile.TemporaryDirectory() as state, serve_wimble(data, Path(state)) as wimble:
        wimble.storage("s3", type="file", connection="s3a://wimble", config=S3_PROPERTIES)
        times = []
        for schema in ["s3", "public"]:
            wimble.rows(f"USE {schema}")
            times.append([seconds(lambda: wimble.rows(query)) for _ in range(6)])
    remote, local = times
    return theirs / remote[0], min(remote) / min(local), min(remote) - min(local)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, serve_wimble(Path(folder), Path(folder, ".state")) as server:
        for name in sys.argv[1:]:
            globals()[name](server)
