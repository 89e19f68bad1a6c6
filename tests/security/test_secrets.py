"""Plants a secret in every place that takes one, and looks for it in all that the server shows or writes."""

import json
import os
import re
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from conftest import Start, run

MARK = "PLANTED"
ADMIN = ["-u", f"admin:{MARK}-admin", "--cacert", "cert.pem"]
PAGES = "/storage.json /options.json /profiles.json /cluster.json /stats.json /status/threads /metrics"


class Refusing(BaseHTTPRequestHandler):
    """An object store whose errors quote the request, keys and all."""

    def do_GET(self) -> None:
        self.send_error(403, explain=str(self.headers))

    do_HEAD = do_GET

    def log_message(self, *_) -> None:
        pass


@pytest.fixture
def store() -> Iterator[int]:
    with ThreadingHTTPServer(("127.0.0.1", 0), Refusing) as store:
        threading.Thread(target=store.serve_forever).start()
        yield store.server_port
        store.shutdown()


def test_no_secret_is_shown_or_logged(start: Start, folder: Path, store: int) -> None:
    def bucket(secret: str | dict) -> dict:
        keys = {"fs.s3a.access.key": f"{MARK}-id", "fs.s3a.secret.key": secret, "fs.s3a.path.style.access": "true"}
        keys["fs.s3a.endpoint"] = f"http://127.0.0.1:{store}"
        return {"type": "file", "connection": "s3a://bucket", "config": keys}

    (folder / "key").write_text(f"{MARK}-file")
    (folder / "plugins.json").write_text(json.dumps({"storage": {"filed": bucket(f"{MARK}-plugins")}}))
    keys = ", ".join(f'"{key}" = "{value}"' for key, value in bucket(f"{MARK}-toml")["config"].items())
    toml = f'[storage.configured]\ntype = "file"\nconnection = "s3a://bucket"\nconfig = {{ {keys} }}\n'
    (folder / "wimble.toml").write_text('storage-file = "plugins.json"\n' + toml)
    subject = ["-subj", "/CN=localhost", "-addext", "subjectAltName=IP:127.0.0.1"]
    run("openssl", "req", "-x509", "-noenc", *subject, "-keyout", "key.pem", "-out", "cert.pem", cwd=folder)
    flags = ["--config", "wimble.toml", "--tls-cert", "cert.pem", "--tls-key", "key.pem"]
    server = start(*flags, WIMBLE_ADMIN_PASSWORD=f"{MARK}-admin", KEY=f"{MARK}-variable", WIMBLE_LOG_LEVEL="trace")
    shown = [server.greeting]

    def ask(sql: str) -> str:
        """psql itself quotes the line that a syntax error is in."""
        return re.sub(r"(?m)^LINE .*", "", server.psql("admin", sql, f"password={MARK}-admin"))

    database = {"type": "jdbc", "url": f"jdbc:postgresql://me:{MARK}-url@127.0.0.1:{store}/d", "enabled": False}
    statements = [
        f"CREATE USER alice PASSWORD '{MARK}-create'",
        f"SELECT 1; /* */ alter role alice encrypted password $${MARK}-alter$$",
        f"ALTER USER nobody PASSWORD E'{MARK}-missing'",
        f"ALTER USER alice PASWORD '{MARK}-mistyped'",
        f"CRATE USER bob PASSWORD '{MARK}-mistyped'",
        f'ALTER USER alice PASSWORD "{MARK}-quoted"',
        f"ALTER USER alice PASSWORD '{MARK}-unclosed",
        f"CREATE STORAGE literal CONFIG '{json.dumps(bucket(f'{MARK}-literal'))}'",
        f"CREATE STORAGE variable CONFIG '{json.dumps(bucket({'$env': 'KEY'}))}'",
        f"CREATE STORAGE file CONFIG '{json.dumps(bucket({'$file': str(folder / 'key')}))}'",
        f"CREATE STORAGE db CONFIG '{json.dumps(database | {'password': f'{MARK}-database'})}'",
        f'CREATE STORAGE bare CONFIG {{"secret": "{MARK}-bare"}}',
        f"""CREATE STORAGE broken CONFIG '{{"password": "{MARK}-broken"'""",
    ]
    for sql in statements:
        shown += [ask(sql), ask(f"{sql}; SELECT query FROM pg_stat_activity")]
        shown.append(server.curl("/query.json", *ADMIN, "-d", json.dumps({"query": sql})))
    assert server.curl("/storage/posted.json", *ADMIN, "-d", json.dumps(bucket(f"{MARK}-posted"))).endswith(" 200")
    assert server.psql("alice", options=f"password={MARK}-alter") == "scram:alice"
    shown.append(server.psql("alice", options=f"password={MARK}-wrong"))
    shown.append(server.curl("/status.json", "-k", "-u", f"alice:{MARK}-wrong"))
    for password in ["wrong", "alter"]:
        shown.append(server.curl("/j_security_check", "-ki", "-d", f"j_username=alice&j_password={MARK}-{password}"))
    for plugin in ["literal", "variable", "file", "posted", "configured", "filed"]:
        shown.append(ask(f'SELECT * FROM {plugin}."a.csv"'))
        assert "403" in shown[-1]

    tables = ask("SELECT schemaname || '.' || tablename FROM pg_tables WHERE schemaname IN ('sys', 'pg_catalog')")
    tables = re.findall(r"(?m)^(?:sys|pg_catalog)\.\w+$", tables)
    assert {"sys.storage", "sys.profiles", "pg_catalog.pg_authid"} <= set(tables)
    shown.append(ask("".join(f"SELECT * FROM {table};" for table in tables)))
    assert "ERROR" not in shown[-1]
    pages = {page: server.curl(page, *ADMIN) for page in PAGES.split()}
    assert all(page.endswith(" 200") for page in pages.values()), {name: page[-3:] for name, page in pages.items()}
    profiles = set(re.findall(r'"queryId": ?"([^"]+)"', pages["/profiles.json"]))
    assert profiles
    shown += [*pages.values(), *(server.curl(f"/profiles/{profile}.json", *ADMIN) for profile in profiles)]

    server.process.terminate()
    server.process.wait()
    written = {path: path.read_text(errors="replace") for path in (folder / "state").rglob("*") if path.is_file()}
    # The catalog has to keep a key that a statement spelled out, and has no password of a role.
    catalog = [written.pop(path) for path in list(written) if path.name == "catalog.log" or "raft" in path.parts]
    assert not re.search(f"{MARK}-(admin|create|alter|file|variable|toml|plugins)", "".join(catalog))
    key = (folder / "key.pem").read_text().splitlines()[2]
    for text in [*shown, *written.values(), server.output.read_text(), server.process.stdout.read()]:
        assert not re.findall(f".{{0,80}}(?:{MARK}|SCRAM-SHA-256\\$|{re.escape(key)}).{{0,20}}", text)


def test_a_mistake_in_the_configuration_does_not_quote_it(folder: Path) -> None:
    (folder / "wimble.toml").write_text(f'[storage.db]\npassword = "{MARK}" x\n')
    printed = run(os.environ["WIMBLE"], "serve", "--config", folder / "wimble.toml")
    assert "line 2" in printed and MARK not in printed
