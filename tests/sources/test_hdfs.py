import subprocess
from pathlib import Path

import pytest
from harness import WRITABLE, check_killing, check_random_filters, check_writing, sample, service
from pyarrow import parquet


@pytest.fixture(scope="module")
def server(wimble):
    with service("hdfs") as process:
        config = {"hadoop.user.name": "tester", "dfs.blocksize": 65536}
        wimble.storage("hdfs", type="file", connection="hdfs://127.0.0.1:18020", config=config, workspaces=WRITABLE)
        yield process


def test_files_are_listed_and_read(wimble, server):
    assert wimble.values('SELECT name FROM hdfs."/wimble/people.csv"') == ["Ada", "Bo", "Cy"]
    assert wimble.values("SHOW FILES FROM hdfs.wimble") == ["people.csv"]
    wimble.fails('SELECT * FROM hdfs."/wimble/people.csv/x.csv"', "42P01")


def test_tables_are_written_and_dropped(wimble, server):
    check_writing(wimble, "hdfs.out")


def test_a_folder_of_another_user_is_not_written(wimble, server):
    workspaces = {"root": {"location": "/", "writable": True}}
    config = {"hadoop.user.name": "tester"}
    wimble.storage("top", type="file", connection="hdfs://127.0.0.1:18020", config=config, workspaces=workspaces)
    wimble.fails("CREATE TABLE top.root.t AS SELECT 1", "42501")
    wimble.rows("DROP STORAGE top")


def test_pruning_changes_no_answer(wimble, server):
    parquet.write_table(sample(1000), wimble.folder / "sample.parquet")
    wimble.rows("CREATE TABLE hdfs.out.sample PARTITION BY (year, region) AS SELECT * FROM sample")
    check_random_filters(wimble, "hdfs.out.sample")


def test_splits_know_their_hosts(wimble, server):
    wimble.rows("CREATE TABLE hdfs.out.blocks AS SELECT md5(n::text) FROM generate_series(1, 10000) n")
    script = Path(__file__).parents[2] / "scripts/test"
    subprocess.run([script, "--test", "e2e", "--", "--ignored", "storage::hdfs"], check=True)


def test_a_killed_server_fails_the_scan(wimble, server):
    check_killing(wimble, "hdfs", server)
