"""Superset, whose own environment runs `superset_session.py`."""

import json
import os
import secrets
from pathlib import Path

from sample import every_type
from servers import HERE, TOOLS, Servers, run

CONFIG = f"""
SECRET_KEY = {secrets.token_hex()!r}
SQLALCHEMY_DATABASE_URI = "sqlite://"
WTF_CSRF_ENABLED = False
TALISMAN_ENABLED = False
"""


def test_superset(servers: Servers, tmp_path: Path) -> None:
    config = tmp_path / "config.py"
    config.write_text(CONFIG)
    environment = os.environ | {"SUPERSET_HOME": str(tmp_path), "SUPERSET_CONFIG_PATH": str(config)}
    urls = [servers.postgres.url(), servers.wimble.url()]
    printed = run(TOOLS / "superset/bin/python", HERE / "superset_session.py", every_type(), *urls, env=environment)
    seen = json.loads(printed.splitlines()[-1])
    assert [month["spent"] for month in servers.agree(lambda server: seen[server.url()])["chart"]] == [200, 45, None]
