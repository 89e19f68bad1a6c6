"""pandas, ADBC and connectorx."""

from typing import Any

import adbc_driver_postgresql.dbapi as adbc
import connectorx
import pandas as pd
import pytest
import sqlalchemy
from sample import COLUMNS, every_type
from servers import Server, Servers


def engine_for(server: Server, driver: str = "psycopg") -> Any:
    return sqlalchemy.create_engine(server.url(f"postgresql+{driver}"), poolclass=sqlalchemy.NullPool)


def test_pandas_reads(servers: Servers) -> None:
    def session(server: Server) -> list[Any]:
        engine = engine_for(server)
        frames = [
            pd.read_sql(every_type(), engine),
            pd.read_sql_table("kinds", engine),
            pd.read_sql("SELECT total FROM orders WHERE customer = %(who)s ORDER BY id", engine, params={"who": "Ada"}),
        ]
        return [(frame.dtypes.to_dict(), frame.to_dict("list")) for frame in frames]

    assert servers.agree(session)[-1][1] == {"total": [120, 45]}


@pytest.mark.parametrize("driver", ["psycopg", "psycopg2", "adbc"])
def test_pandas_round_trip(servers: Servers, driver: str) -> None:
    rows = range(2500)
    frame = pd.DataFrame(
        {
            "id": rows,
            "Mixed Case": [f"it's {row}" if row % 7 else None for row in rows],
            "ratio": [row / 3 if row % 5 else None for row in rows],
            "flag": [row % 2 == 0 for row in rows],
            "moment": pd.date_range("2024-01-01", periods=len(rows), freq="61min", unit="us"),
            "instant": pd.date_range("2024-01-01", periods=len(rows), freq="1001ms", unit="us", tz="UTC"),
        }
    )
    server, schema = servers.wimble, f"pandas_{driver}"
    with engine_for(server).begin() as setup:
        setup.exec_driver_sql(f"CREATE SCHEMA {schema}")
    with adbc.connect(server.url()) if driver == "adbc" else engine_for(server, driver).begin() as connection:
        frame.tail(3).to_sql("saved", connection, schema=schema, index=False)
        frame.head(2000).to_sql("saved", connection, schema=schema, index=False, if_exists="replace")
        frame.tail(500).to_sql("saved", connection, schema=schema, index=False, if_exists="append")
    pd.testing.assert_frame_equal(pd.read_sql(f"SELECT * FROM {schema}.saved ORDER BY id", engine_for(server)), frame)


def test_pandas_saves_its_index(servers: Servers) -> None:
    """By default pandas writes the frame's index as a column, and creates a database index on that."""
    frame, engine = pd.DataFrame({"name": ["a", "b"]}), engine_for(servers.wimble)
    with engine.begin() as setup:
        setup.exec_driver_sql("CREATE SCHEMA pandas_index")
    frame.to_sql("saved", engine, schema="pandas_index")
    saved = pd.read_sql_table("saved", engine, schema="pandas_index")
    assert saved.to_dict("list") == {"index": [0, 1], "name": ["a", "b"]}


def test_adbc(servers: Servers) -> None:
    def session(server: Server) -> list[Any]:
        with adbc.connect(server.url()) as connection, connection.cursor() as cursor:
            objects = connection.adbc_get_objects(catalog_filter="files", db_schema_filter="public").read_all()
            [schema] = objects.to_pylist()[0]["catalog_db_schemas"]
            answers = [sorted(schema["db_schema_tables"], key=lambda table: str(table["table_name"]))]
            table = cursor.execute(every_type()).fetch_arrow_table()
            answers += [table.schema, table.to_pylist()]
            cursor.execute("SELECT id FROM orders WHERE customer = $1 AND total > $2", ["Ada", 50])
            return [*answers, cursor.fetchall(), connection.adbc_get_table_schema("kinds")]

    assert servers.agree(session)[-1].names == COLUMNS


@pytest.mark.parametrize("protocol", ["binary", "cursor"])
def test_connectorx(servers: Servers, protocol: str) -> None:
    def session(server: Server) -> list[Any]:
        def read(sql: str, **options: Any) -> Any:
            return connectorx.read_sql(server.url(), sql, return_type="arrow", protocol=protocol, **options)

        table = read(every_type("span", "identifier", "letter", "days"))
        tables = read("SELECT tablename::text FROM pg_tables WHERE schemaname = 'public' ORDER BY 1")
        parts = read("SELECT * FROM orders", partition_on="id", partition_num=3).sort_by("id")
        return [table.schema, table.to_pylist(), tables.to_pylist(), parts.to_pydict()]

    assert servers.agree(session)[-1]["id"] == [1, 2, 3, 4]
