"""sqlalchemy-drill and pydrill, whose own environment runs `drill_session.py`."""

import json
from pathlib import Path
from typing import Any

from servers import HERE, TOOLS, run, serve_wimble

SAMPLES = (HERE / "../../samples").resolve()


def seen_by(client: str, state: Path) -> Any:
    with serve_wimble(SAMPLES, state) as server:
        return json.loads(run(TOOLS / "drill/bin/python", HERE / "drill_session.py", client, server.http_port, SAMPLES))


def test_sqlalchemy_drill(tmp_path: Path) -> None:
    seen = seen_by("sqlalchemy", tmp_path)
    assert {"dfs.data", "dfs.tmp", "sys"} <= set(seen.pop("schemas"))
    assert 'column "nope" does not exist' in seen.pop("error")
    assert "busy_threads" in seen.pop("system columns")
    assert seen == {
        "tables": sorted(file.name for file in SAMPLES.iterdir()),
        "views": ["recent"],
        "columns": ["id BIGINT", "name VARCHAR", "country VARCHAR", "joined DATE"],
        "rows": [
            ["'Diaz, Elena'", "'Spain'", "datetime.date(2024, 3, 22)"],
            ["'Farah Haddad'", "None", "datetime.date(2024, 11, 30)"],
        ],
        "values": [
            "Decimal('1.50')",
            "datetime.datetime(2024, 3, 1, 12, 0, 1)",
            "{'city': 'Lagos', 'express': True}",
            "['gift', 'fragile']",
        ],
        "in the default schema": 106,
        "bare": 7,
    }


def test_pydrill(tmp_path: Path) -> None:
    assert seen_by("pydrill", tmp_path) == {
        "active": True,
        "rows": [{"city": "Lagos"}, {"city": "Bergen"}],
        "plan": ["text", "json"],
        "nodes": ["ONLINE"],
        "options": ["parquet"],
        "threads": True,
        "completed": True,
        "profile": "COMPLETED",
        "through the plugin": [{"n": 6}],
        "disabling": {"result": "Success"},
        "enabled": False,
        "deleting": {"result": "Success"},
        "left": False,
        "canceled": "CANCELED",
    }
