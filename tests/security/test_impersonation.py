"""Files read with the rights of `daemon` and `nobody`, two accounts that every Debian system has."""

import json
import shutil
from pathlib import Path

import pytest
from conftest import Server, Start, service
from hdfs_native import Client

REFUSED = "permission denied"


@pytest.fixture
def server(start: Start, folder: Path) -> Server:
    data = folder / "data"
    (data / "mixed").mkdir(0o755)
    for name, mode in [("open", 0o644), ("private", 0o600), ("mixed/a", 0o644), ("mixed/b", 0o600)]:
        path = data / f"{name}.csv"
        path.write_text(f"n,{path.stem}_column\n7,x\n")
        shutil.chown(path, "daemon")
        path.chmod(mode)
    server = start("--admin-password-file", "password", "--impersonation")
    server.add_users("daemon", "nobody", "service")
    assert server.psql("admin", "GRANT SELECT, CREATE ON SCHEMA public TO PUBLIC") == ""
    return server


def test_a_file_cached_for_one_user_is_refused_to_another(server: Server) -> None:
    columns = "SELECT column_name FROM information_schema.columns WHERE table_schema = 'public' ORDER BY 1"
    for table, total in [("private", "7"), ("mixed", "14"), ('"priv*"', "7")]:
        assert server.psql("daemon", f"SELECT sum(n) FROM {table}") == total
        for sql in ["SELECT sum(n) FROM {}", "SELECT count(*) FROM {}", "DESCRIBE {}", "EXPLAIN SELECT * FROM {}"]:
            assert REFUSED in server.psql("nobody", sql.format(table))
    assert "private_column" in server.psql("daemon", columns)
    assert server.psql("nobody", columns).split() == ["n", "open_column"]
    assert "private" not in server.psql("nobody", "SHOW FILES")

    assert server.psql("nobody", "SELECT n FROM open") == "7"
    (server.folder / "data").chmod(0o700)
    assert REFUSED in server.psql("nobody", "SELECT n FROM open")
    assert server.psql("admin", "SELECT n FROM open") == "7"


def test_a_view_reads_with_its_owners_rights(server: Server) -> None:
    assert server.psql("daemon", "CREATE VIEW total AS SELECT sum(n) FROM private") == ""
    assert server.psql("nobody", "SELECT * FROM total") == "7"
    assert REFUSED in server.psql("nobody", "SELECT * FROM total, private")
    assert server.psql("admin", "ALTER VIEW total OWNER TO nobody") == ""
    assert REFUSED in server.psql("daemon", "SELECT * FROM total")


def test_a_trusted_service_acts_for_a_user(server: Server) -> None:
    assert "no account" in server.psql("service", "SELECT n FROM open")
    script = "CREATE ROLE staff ROLE daemon; CREATE USER boss SUPERUSER IN ROLE staff;"
    assert server.psql("admin", script + "GRANT IMPERSONATE ON ROLE staff TO service") == ""
    acting = "SET SESSION AUTHORIZATION {}; SELECT session_user, n FROM private"
    assert server.psql("service", acting.format("daemon")) == "daemon|7"
    for user in ["nobody", "boss", "admin"]:
        assert "permission denied to set session authorization" in server.psql("service", acting.format(user))
    assert REFUSED in server.psql("service", "SET SESSION AUTHORIZATION daemon; ALTER USER daemon PASSWORD 'x'")
    query = '{"query": "SELECT n FROM private", "userName": "daemon"}'
    assert '"n":7' in server.curl("/query.json", "-u", "service:service-secret", "-d", query).replace(" ", "")


def test_hdfs_is_asked_about_each_user(server: Server) -> None:
    url = "hdfs://127.0.0.1:18020"
    plugin = json.dumps({"type": "file", "connection": url})
    assert server.psql("admin", f"CREATE STORAGE hdfs CONFIG '{plugin}'; GRANT SELECT ON PLUGIN hdfs TO PUBLIC") == ""
    with service("hdfs"):
        count, client = 'SELECT count(name) FROM hdfs."wimble/people.csv"', Client(url)
        assert server.psql("nobody", count) == "3"
        client.set_owner("/wimble/people.csv", "daemon")
        client.set_permission("/wimble/people.csv", 0o600)
        assert server.psql("daemon", count) == "3"
        assert "Permission denied: user=nobody" in server.psql("nobody", count)
        assert server.psql("nobody", "SHOW FILES FROM hdfs.wimble") == ""
