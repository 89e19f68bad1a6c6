"""dbt builds the project in `dbt/`: a seed, views, a table, an incremental model, comments and tests."""

import json
import os
from pathlib import Path
from typing import Any

import psycopg
from servers import HERE, TOOLS, Server, Servers, run


def test_dbt_builds_twice(servers: Servers, tmp_path: Path) -> None:
    def session(server: Server) -> list[Any]:
        settings = {
            "SERVER_PORT": str(server.port),
            "DO_NOT_TRACK": "1",
            "DBT_TARGET_PATH": str(tmp_path),
            "DBT_LOG_PATH": str(tmp_path),
        }
        for command in [["build"], ["build"], ["docs", "generate", "--no-compile"]]:
            printed = run(TOOLS / "dbt/bin/dbt", *command, cwd=HERE / "dbt", env=os.environ | settings)
            assert command != ["build"] or "PASS=10 WARN=0 ERROR=0 SKIP=0" in printed
        catalog = json.loads((tmp_path / "catalog.json").read_text())
        with psycopg.connect(server.dsn) as connection:
            names = ["spending", "order_log", "top_customers"]
            tables = [connection.execute(f"SELECT * FROM shop.{name} ORDER BY 1").fetchall() for name in names]
        return [catalog["nodes"], catalog["sources"], *tables]

    assert servers.agree(session)[-1] == [("Ada", 165)]
