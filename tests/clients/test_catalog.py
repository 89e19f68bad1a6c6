"""The catalog's own columns, and statements of the shapes sent by tools that are not installed here."""

from typing import Any

import psycopg
import pytest
from psycopg import sql
from servers import HERE, Server, Servers

# The types that only PostgreSQL's catalog has, each with the one that stands for it in Wimble's.
STAND_INS = {
    "pg_node_tree": "text",
    "pg_lsn": "text",
    "inet": "text",
    "aclitem[]": "text[]",
    "anyarray": "text[]",
    "int2vector": "smallint[]",
    "oidvector": "oid[]",
    "xid": "oid",
}


def columns_of(cursor: psycopg.Cursor[Any]) -> list[tuple[str, str]]:
    columns = cursor.description or []
    oids = [column.type_code for column in columns]
    types = cursor.connection.execute("SELECT %s::oid[]::regtype[]::text[]", [oids]).fetchall()[0][0]
    return [(column.name, STAND_INS.get(name, name)) for column, name in zip(columns, types, strict=True)]


def test_system_tables_have_the_same_columns(servers: Servers) -> None:
    with psycopg.connect(servers.wimble.dsn) as connection:
        tables = connection.execute(
            "SELECT table_schema, table_name FROM information_schema.tables"
            " WHERE table_schema IN ('pg_catalog', 'information_schema')"
        ).fetchall()

    def session(server: Server) -> dict[str, Any]:
        with psycopg.connect(server.dsn) as connection:
            select = sql.SQL("SELECT * FROM {} LIMIT 1")
            return {table[1]: columns_of(connection.execute(select.format(sql.Identifier(*table)))) for table in tables}

    assert "pg_class" in servers.agree(session)


@pytest.mark.parametrize("tool", ["dbeaver", "grafana", "metabase"])
def test_statements_of_tools(servers: Servers, tool: str) -> None:
    statements = (HERE / f"queries/{tool}.sql").read_text().split(";\n")[:-1]

    def session(server: Server) -> list[Any]:
        answers = []
        with psycopg.connect(server.dsn, autocommit=True) as connection:
            for statement in statements:
                cursor = connection.execute(statement.encode())
                has_same_rows = cursor.description and "-- Only the columns:" not in statement
                answers.append((statement, columns_of(cursor), cursor.fetchall() if has_same_rows else None))
        return answers

    assert any(rows for *_, rows in servers.agree(session))
