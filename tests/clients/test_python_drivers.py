"""psycopg, psycopg2, asyncpg, SQLAlchemy, and psqlODBC through pyodbc."""

import asyncio
from contextlib import closing
from datetime import date
from decimal import Decimal
from typing import Any

import asyncpg
import psycopg
import psycopg2
import pyodbc
import pytest
import sqlalchemy
from sample import COLUMNS, KINDS, every_type
from servers import DATABASE, USER, Server, Servers

BROWSE = """SELECT table_name, column_name, data_type, udt_name, is_nullable, character_octet_length,
    numeric_precision, numeric_precision_radix, numeric_scale, datetime_precision
    FROM information_schema.columns WHERE table_schema = 'public' ORDER BY table_name, ordinal_position"""
FILTER = "SELECT customer FROM orders WHERE placed > {} AND id = ANY({}) AND customer LIKE {} AND total > {}"
ARGUMENTS = (date(2024, 1, 10), [2, 3], "A%", Decimal("44.5"))
# Each column but the object, which drivers want wrapped, with a value that one row has.
LOOKUPS = [(name, value) for name, _, _, *values in KINDS if name not in ["object", "single"] for value in values]


@pytest.mark.parametrize("binary", [False, True])
def test_psycopg(servers: Servers, binary: bool) -> None:
    def session(server: Server) -> list[Any]:
        with psycopg.connect(server.dsn) as connection, connection.cursor(binary=binary) as cursor:
            answers: list[Any] = [cursor.execute(every_type()).fetchall()]
            answers.append([tuple(column) for column in cursor.description or []])
            answers.append(cursor.execute(BROWSE).fetchall())
            # The driver prepares a statement once it has run five times.
            for _ in range(7):
                assert cursor.execute(FILTER.format(*["%s"] * 4), ARGUMENTS).fetchall() == [("Ada",)]
            for name, value in LOOKUPS:
                cast = "::int[]" if name == "numbers" else ""
                answers.append(cursor.execute(f"SELECT id FROM kinds WHERE {name} = %s{cast}", [value]).fetchall())
            with pytest.raises(psycopg.errors.DivisionByZero), connection.transaction():
                cursor.execute("SELECT 1 / (id - 2) FROM orders")
            with connection.cursor("pages", binary=binary) as pages:
                pages.execute("SELECT * FROM orders WHERE id > %s ORDER BY id", [1])
                answers += [pages.fetchmany(2), pages.fetchall()]
            with cursor.copy(f"COPY ({every_type()}) TO STDOUT (FORMAT {'binary' if binary else 'text'})") as copy:
                answers.append([bytes(message) for message in copy])
            with connection.pipeline():
                pending = [connection.execute("SELECT total FROM orders WHERE id = %s", [id]) for id in [1, 4]]
                return [*answers, *(result.fetchall() for result in pending)]

    assert len(servers.agree(session)[0]) == 3


def test_psycopg2(servers: Servers) -> None:
    def session(server: Server) -> list[Any]:
        with closing(psycopg2.connect(server.dsn)) as connection, connection.cursor() as cursor:
            cursor.execute(every_type())
            answers: list[Any] = [[bytes(v) if isinstance(v, memoryview) else v for v in row] for row in cursor]
            answers.append([tuple(column) for column in cursor.description])
            cursor.execute(BROWSE)
            answers.append(cursor.fetchall())
            with connection.cursor("pages") as pages:
                pages.execute(FILTER.format(*["%s"] * 4), ARGUMENTS)
                return [*answers, list(pages)]

    assert servers.agree(session)[-1] == [("Ada",)]


def test_asyncpg(servers: Servers) -> None:
    async def session(server: Server) -> list[Any]:
        async with asyncpg.create_pool(server.url(), min_size=1, max_size=1) as pool:
            answers = [await pool.fetch(every_type()), await pool.fetch(BROWSE)]
            for name, value in LOOKUPS:
                answers.append(await pool.fetch(f"SELECT id FROM kinds WHERE {name} = $1", value))
            async with pool.acquire() as connection, connection.transaction():
                statement = await connection.prepare(FILTER.format("$1", "$2", "$3", "$4::numeric"))
                answers += [statement.get_parameters(), statement.get_attributes()]
                answers.append([row async for row in connection.cursor("SELECT * FROM orders ORDER BY id", prefetch=3)])
                return [*answers, await statement.fetchval(*ARGUMENTS)]

    assert servers.agree(lambda server: asyncio.run(session(server)))[-1] == "Ada"


@pytest.mark.parametrize("driver", ["psycopg", "psycopg2"])
def test_sqlalchemy(servers: Servers, driver: str) -> None:
    def session(server: Server) -> list[Any]:
        engine = sqlalchemy.create_engine(server.url(f"postgresql+{driver}"), poolclass=sqlalchemy.NullPool)
        inspector, metadata = sqlalchemy.inspect(engine), sqlalchemy.MetaData()
        assert "public" in inspector.get_schema_names()
        answers: list[Any] = [sorted(inspector.get_table_names()), inspector.get_view_names()]
        for aspect in ["columns", "pk_constraint", "foreign_keys", "indexes", "unique_constraints", "table_comment"]:
            answers.append(getattr(inspector, f"get_{aspect}")("kinds"))
        metadata.reflect(engine)
        kinds, orders = metadata.tables["kinds"], metadata.tables["orders"]
        with engine.connect() as connection:
            answers.append(connection.execute(kinds.select().order_by(kinds.c.id)).all())
            spent = sqlalchemy.select(sqlalchemy.func.sum(orders.c.total)).where(orders.c.customer.in_(["Ada", "Bo"]))
            return [*answers, connection.scalar(spent)]

    assert servers.agree(session)[-1] == 165


@pytest.mark.parametrize("options", ["", "UseDeclareFetch=1;Fetch=2", "UseServerSidePrepare=0"])
def test_psqlodbc(servers: Servers, options: str) -> None:
    def session(server: Server) -> list[Any]:
        address = f"Server=127.0.0.1;Port={server.port};Database={DATABASE};Uid={USER}"
        with closing(pyodbc.connect(f"Driver=PostgreSQL Unicode;{address};{options}")) as connection:
            cursor = connection.cursor()
            answers = [cursor.tables(schema="public").fetchall(), cursor.execute(every_type()).fetchall()]
            answers.append(cursor.description)
            for aspect in [cursor.primaryKeys, cursor.statistics, cursor.rowIdColumns]:
                answers.append(aspect("kinds", schema="public").fetchall())
            answers.append(cursor.foreignKeys(foreignTable="kinds", foreignSchema="public").fetchall())
            sql = "SELECT customer FROM orders WHERE placed > ? AND customer LIKE ? AND total * 1.0 > ?"
            answers.append(cursor.execute(sql, date(2024, 1, 10), "A%", Decimal("44.5")).fetchall())
            # The driver's own columns, after ODBC's 18, include the table's OID.
            return [*answers, [row[:18] for row in cursor.columns("kinds", schema="public")]]

    assert [column[3] for column in servers.agree(session)[-1]] == COLUMNS
