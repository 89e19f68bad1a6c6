"""A real PostgreSQL as the client."""

from typing import Any

import psycopg
import pytest
from servers import DATABASE, USER, Server, Servers


@pytest.mark.parametrize("remote_estimates", [False, True])
def test_postgres_fdw(servers: Servers, remote_estimates: bool) -> None:
    def session(remote: Server) -> list[Any]:
        with psycopg.connect(servers.postgres.dsn) as connection, connection.transaction(force_rollback=True):
            connection.execute(f"""
                CREATE EXTENSION postgres_fdw;
                CREATE SERVER remote FOREIGN DATA WRAPPER postgres_fdw OPTIONS (
                    host '127.0.0.1', port '{remote.port}', dbname '{DATABASE}',
                    fetch_size '2', use_remote_estimate '{remote_estimates}');
                CREATE USER MAPPING FOR CURRENT_USER SERVER remote OPTIONS (user '{USER}');
                CREATE SCHEMA remote;
                IMPORT FOREIGN SCHEMA public FROM SERVER remote INTO remote""")
            queries = [
                (
                    "SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute"
                    " WHERE attrelid = 'remote.kinds'::regclass ORDER BY attnum"
                ),
                "SELECT * FROM remote.kinds ORDER BY id",
                "SELECT word, total FROM remote.kinds LEFT JOIN remote.orders USING (id) ORDER BY id",
                "SELECT (SELECT customer FROM remote.orders WHERE id = n) FROM generate_series(1, 3) n",
                "SELECT customer, sum(total) FROM remote.orders WHERE placed < '2024-03-01' GROUP BY 1 ORDER BY 1",
            ]
            return [connection.execute(query).fetchall() for query in queries]

    assert servers.agree(session)[-1] == [("Ada", 165), ("Grace", 80)]
