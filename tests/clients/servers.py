"""Starts Wimble, and the real PostgreSQL whose answers it must give."""

import os
import re
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import unified_diff
from pathlib import Path
from pprint import pformat
from typing import Any, TypeVar

HERE = Path(__file__).parent
TOOLS = Path(os.environ.get("CLIENT_TOOLS", Path.home() / ".cache/wimble-clients"))
POSTGRES_BIN = TOOLS / "postgres-18/bin"
USER = "tester"
DATABASE = "files"
PATIENCE_SECONDS = 600

Answer = TypeVar("Answer")


@dataclass(frozen=True)
class Server:
    port: int
    http_port: int | None = None

    @property
    def dsn(self) -> str:
        return f"host=127.0.0.1 port={self.port} user={USER} dbname={DATABASE}"

    def url(self, scheme: str = "postgresql") -> str:
        return f"{scheme}://{USER}@127.0.0.1:{self.port}/{DATABASE}"


@dataclass(frozen=True)
class Servers:
    wimble: Server
    postgres: Server

    def agree(self, session: Callable[[Server], Answer]) -> Answer:
        """Runs a session on both, and gives the answer that they share. As text, so that 1.0 is not 1.00."""
        expected, actual = session(self.postgres), session(self.wimble)
        differences = "\n".join(unified_diff(lines(expected), lines(actual), "PostgreSQL", "Wimble", n=2, lineterm=""))
        if differences:
            raise AssertionError(differences)
        return actual


def lines(answer: object) -> list[str]:
    return (answer if isinstance(answer, str) else pformat(answer, width=120)).splitlines()


def run(*command: object, **options: Any) -> str:
    """What a program prints, if it succeeds."""
    arguments = [str(word) for word in command]
    done = subprocess.run(arguments, capture_output=True, text=True, timeout=PATIENCE_SECONDS, check=False, **options)
    assert done.returncode == 0, f"{arguments[0]} failed:\n{done.stdout}\n{done.stderr}"
    return str(done.stdout)


@contextmanager
def serve_wimble(folder: Path, state: Path) -> Iterator[Server]:
    addresses = ["--listen", "127.0.0.1:0", "--http", "127.0.0.1:0"]
    command = [os.environ["WIMBLE"], "serve", str(folder), "--state-dir", str(state), *addresses]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            found = (re.search(r"(?:http://[\d.]+:|psql .* -p )(\d+)", line) for line in process.stdout)
            ports = (int(port[1]) for port in found if port)
            yield Server(http_port=next(ports), port=next(ports))
        finally:
            process.terminate()


@contextmanager
def serve_postgres(data: Path) -> Iterator[Server]:
    # PostgreSQL refuses to run as root, and Wimble admits only its own user, which postgres_fdw must be.
    as_user = ["unshare", "--map-user=nobody", "--map-group=nogroup"] if os.geteuid() == 0 else []
    locale = ["--encoding=UTF8", "--locale=C", "--lc-ctype=C.UTF-8"]
    run(*as_user, POSTGRES_BIN / "initdb", "--no-sync", "--auth=trust", f"--username={USER}", *locale, data)
    with socket.create_server(("127.0.0.1", 0)) as placeholder:
        port = placeholder.getsockname()[1]
    settings = [f"--port={port}", "--listen_addresses=127.0.0.1", "--unix_socket_directories=", "--timezone=UTC"]
    command = [*as_user, str(POSTGRES_BIN / "postgres"), "-D", str(data), "--fsync=off", *settings]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            create = [str(POSTGRES_BIN / "createdb"), "-h", "127.0.0.1", "-p", str(port), "-U", USER, DATABASE]
            deadline = time.monotonic() + PATIENCE_SECONDS
            while subprocess.run(create, capture_output=True, check=False).returncode:
                assert process.poll() is None and time.monotonic() < deadline, "PostgreSQL did not start"
                time.sleep(0.1)
            yield Server(port)
        finally:
            process.send_signal(signal.SIGINT)
