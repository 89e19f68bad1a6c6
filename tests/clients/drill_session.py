"""Uses Wimble through one of Drill's clients, and prints what it saw as JSON: `drill_session.py CLIENT PORT FOLDER`."""

import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import sqlalchemy
from pydrill.client import PyDrill

ENDLESS = "SELECT max(a::int8 * b % 7) FROM generate_series(1, 1000000) a, generate_series(1, 1000000) b"


def with_sqlalchemy(port: int, _folder: str) -> dict[str, object]:
    engine = sqlalchemy.create_engine(f"drill+sadrill://127.0.0.1:{port}/dfs/tmp")
    with engine.connect() as connection:
        connection.execute("CREATE VIEW recent AS SELECT id FROM dfs.data.`orders.json` WHERE id > 105")
        inspector = sqlalchemy.inspect(connection)
        customers = sqlalchemy.Table(
            "customers.csv", sqlalchemy.MetaData(), schema="dfs.data", autoload_with=connection
        )
        people = customers.alias("c")
        latest = sqlalchemy.select(people.c.name, people.c.country, people.c.joined).where(people.c.id > 3)
        values = "SELECT 1.50 a, TIMESTAMP '2024-03-01 12:00:01' b, shipping, tags FROM dfs.data.orders WHERE id = 101"
        try:
            connection.execute("SELECT nope")
            error = ""
        except sqlalchemy.exc.DatabaseError as refusal:
            error = str(refusal.orig)
        return {
            "schemas": inspector.get_schema_names(),
            "tables": inspector.get_table_names("dfs.data"),
            "views": inspector.get_view_names("dfs.tmp"),
            "columns": [f"{column.name} {column.type}" for column in customers.columns],
            "system columns": [column["name"] for column in inspector.get_columns("threads", "sys")],
            "rows": [list(map(repr, row)) for row in connection.execute(latest.order_by(people.c.id))],
            "values": list(map(repr, connection.execute(values).one())),
            "in the default schema": connection.execute("SELECT id FROM recent").scalar(),
            "bare": connection.execute(sqlalchemy.select(sqlalchemy.literal(7))).scalar(),
            "error": error,
        }


def with_pydrill(port: int, folder: str) -> dict[str, object]:
    drill = PyDrill(host="127.0.0.1", port=port)
    result = drill.query("SELECT o.shipping.city AS city FROM dfs.data.`orders.json` o ORDER BY id LIMIT 2", 600)
    config = {"type": "file", "connection": "file:///", "workspaces": {"old": {"location": folder}}, "enabled": True}
    drill.storage_update("archive", {"name": "archive", "config": config})
    seen = {
        "active": drill.is_active(),
        "rows": result.rows,
        "plan": drill.plan("SELECT id FROM dfs.data.orders").columns,
        "nodes": [node.status for node in drill.stats().drillbits],
        "options": [option["value"] for option in drill.options().data if option["name"] == "store.format"],
        "threads": drill.threads().data[0]["total_threads"] > 0,
        "completed": drill.metrics().data["counters"]["queries_completed"]["count"] > 0,
        "profile": drill.profile(result.data["queryId"]).data["state"],
        "through the plugin": drill.query("SELECT count(*) n FROM archive.old.orders").rows,
        "disabling": drill.storage_enable("archive", False).data,
        "enabled": drill.storage_detail("archive").data["config"]["enabled"],
        "deleting": drill.storage_delete("archive").data,
        "left": "archive" in [plugin["name"] for plugin in drill.storage().data],
    }
    with ThreadPoolExecutor() as pool:
        endless = pool.submit(PyDrill(host="127.0.0.1", port=port).query, ENDLESS, 600)
        while not (running := drill.profiles().running_queries) and not endless.done():
            time.sleep(0.05)
        drill.profile_cancel(running[0]["queryId"])
        return seen | {"canceled": endless.result().data["queryState"]}


if __name__ == "__main__":
    client, port, folder = sys.argv[1:]
    print(json.dumps({"sqlalchemy": with_sqlalchemy, "pydrill": with_pydrill}[client](int(port), folder)))
