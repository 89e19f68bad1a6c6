"""More clients than the server takes, and clients that vanish."""

import socket
import time
from contextlib import ExitStack
from pathlib import Path

import psycopg
import pytest
from servers import PATIENCE_SECONDS, serve_wimble


def test_a_full_server_refuses_politely_and_recovers(tmp_path: Path) -> None:
    with serve_wimble(tmp_path, tmp_path / ".state") as server, psycopg.connect(server.dsn, autocommit=True) as first:
        [(limit,)] = first.execute("SELECT current_setting('max_connections')::int")
        with ExitStack() as stack:
            crowd = [psycopg.connect(server.dsn) for _ in range(limit - 1)]
            for connection in crowd:
                stack.callback(connection.close)
                connection.pgconn.send_query(b"SELECT pg_sleep(600)")
            for _ in range(100):
                stack.enter_context(socket.create_connection(("127.0.0.1", server.port)))
            with pytest.raises(psycopg.OperationalError, match="too many clients"):
                psycopg.connect(server.dsn)
            assert first.execute("SELECT count(*) FROM pg_stat_activity").fetchall() == [(limit,)]

        deadline = time.monotonic() + PATIENCE_SECONDS
        while first.execute("SELECT count(*) FROM pg_stat_activity").fetchall() != [(1,)]:
            assert time.monotonic() < deadline, "the statements of closed connections still run"
            time.sleep(0.1)
        with psycopg.connect(server.dsn) as late:
            assert late.execute("SELECT 1").fetchall() == [(1,)]
