"""A server for each test, and the real clients that talk to it."""

import os
import re
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest

PSQL = Path(os.environ["CLIENT_TOOLS"]) / "postgres-18/bin/psql"


def run(*command: str | Path, **options) -> str:
    """All that it prints, whether or not it succeeds."""
    done = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=120, check=False, **options
    )
    return done.stdout.strip()


@contextmanager
def service(name: str) -> Iterator[None]:
    with subprocess.Popen([Path(os.environ["SERVICES"]) / "serve.sh", name], stdout=subprocess.PIPE) as process:
        try:
            assert any(b" is ready" in line for line in process.stdout)
            yield
        finally:
            process.terminate()


class Server:
    """It serves `data` in its folder. Each user's password is their name and `-secret`."""

    def __init__(self, folder: Path, *flags: str | Path, host: str = "127.0.0.1", **variables: str) -> None:
        self.folder, self.output = folder, folder / "output"
        addresses = ["--listen", f"{host}:0", "--http", f"{host}:0"]
        with self.output.open("w") as errors:
            self.process = subprocess.Popen(
                [os.environ["WIMBLE"], "serve", "data", "--state-dir", "state", *addresses, *flags],
                cwd=folder,
                env=os.environ | variables,
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
            )
        self.greeting = "".join(self.process.stdout.readline() for _ in range(4))
        assert "psql" in self.greeting, self.output.read_text()
        self.host, self.port = host, re.search(r" -p (\d+)", self.greeting)[1]
        self.url = re.search(r"https?://\S+", self.greeting)[0]

    def psql(self, user: str, sql: str = "SELECT system_user", options: str = "", **variables: str) -> str:
        dsn = f"host=localhost hostaddr={self.host} port={self.port} user={user} password={user}-secret {options}"
        return run(PSQL, "-XAtq", dsn, "-c", sql, env=os.environ | variables, cwd=self.folder)

    def curl(self, path: str, *options: str | Path, **variables: str) -> str:
        """The body, and then the status."""
        command = ["curl", "-sS", "--noproxy", "*", "-w", " %{http_code}", self.url + path, *options]
        return run(*command, env=os.environ | variables, cwd=self.folder)

    def add_users(self, *users: str) -> None:
        assert self.psql("admin", "".join(f"CREATE USER {user} PASSWORD '{user}-secret';" for user in users)) == ""


Start = Callable[..., Server]


@pytest.fixture
def folder() -> Iterator[Path]:
    """Other users may enter it, as they may not pytest's own."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "data").mkdir()
        (folder / "password").write_text("admin-secret\n")
        for path in [folder, folder / "data"]:
            path.chmod(0o755)
        yield folder


@pytest.fixture
def start(folder: Path) -> Iterator[Start]:
    servers = []

    def start(*flags: str | Path, **options: str) -> Server:
        servers.append(Server(folder, *flags, **options))
        return servers[-1]

    yield start
    for server in servers:
        server.process.kill()
        server.process.wait()
