"""Clients that query and write on every node that is ready."""

import collections
import contextlib
import itertools
import random
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import psycopg
from pods import Controller, Pod

FILES, ROWS = 6, 30_000
FACTS = [(n, n * 7919 % 101) for n in range(ROWS)]
ANSWERS = {
    "SELECT k, count(*) FROM lake.facts GROUP BY k ORDER BY k": sorted(
        collections.Counter(k for _, k in FACTS).items()
    ),
    "SELECT count(*), sum(a.n) FROM lake.facts a JOIN facts b ON a.k = b.n": [(ROWS, sum(range(ROWS)))],
}
# Its first rows reach the client before its last are read, so it cannot be started again.
STREAMED = "SELECT n, k FROM lake.facts"


def connect(pod: Pod) -> psycopg.Connection:
    """Its queries are spread over all nodes."""
    controller = pod.controller
    authority = pod.folder / f"ca-{threading.get_ident()}.crt"
    authority.write_bytes(controller.secrets["wimble-tls"]["ca.crt"])
    with controller.network.entered():
        return psycopg.connect(
            host=f"{pod.name}.wimble-nodes.{controller.release.namespace}.svc",
            hostaddr=pod.address,
            port=pod.port("postgres"),
            user="admin",
            password=controller.secrets["wimble-admin"]["password"].decode(),
            sslmode="verify-full",
            sslrootcert=authority,
            options="-c planner.slice_target=1 -c statement_timeout=60s",
            autocommit=True,
        )


def ask(pod: Pod, sql: str) -> list[tuple]:
    with connect(pod) as client:
        result = client.execute(sql)
        return result.fetchall() if result.description else []


class Load:
    """A statement may fail only on a node that has been told to stop, and then only because it is stopping."""

    def __init__(self, controller: Controller) -> None:
        self.controller, self.ids = controller, itertools.count()
        self.acknowledged: set[int] = set()
        self.counts: collections.Counter[str] = collections.Counter()

    def write(self, client: psycopg.Connection, rows: int) -> None:
        number = next(self.ids)
        client.execute(f"INSERT INTO ledger SELECT {number}, {rows} FROM generate_series(1, {rows})")
        self.acknowledged.add(number)

    def check_ledger(self, client: psycopg.Connection) -> None:
        before = set(self.acknowledged)
        rows = client.execute("SELECT id FROM ledger GROUP BY id HAVING count(*) = max(copies)").fetchall()
        assert before <= {number for (number,) in rows}

    def step(self, client: psycopg.Connection, dice: random.Random) -> None:
        kind = dice.choice(["write", "read", "query", "stream"])
        if kind == "write":
            # Many rows make a file in the shared folder, and few go in the log.
            self.write(client, dice.choice([1, 1200]))
        elif kind == "read":
            self.check_ledger(client)
        elif kind == "query":
            sql = dice.choice(list(ANSWERS))
            assert client.execute(sql).fetchall() == ANSWERS[sql]
        else:
            assert sorted(client.execute(STREAMED).fetchall()) == FACTS
        self.counts[kind] += 1

    def work(self, seed: int, is_over: threading.Event) -> None:
        dice = random.Random(seed)
        while not is_over.is_set():
            pod = dice.choice(self.controller.ready)
            try:
                with connect(pod) as client:
                    for _ in range(8):
                        self.step(client, dice)
                        time.sleep(0.02)
            except psycopg.OperationalError as error:
                if not pod.is_signalled or error.sqlstate not in (None, "57P01"):
                    raise
                self.counts["ended by its own node"] += 1

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        is_over = threading.Event()
        with ThreadPoolExecutor() as threads:
            clients = [threads.submit(self.work, seed, is_over) for seed in range(3)]
            try:
                yield
            finally:
                is_over.set()
        print(dict(self.counts))
        for client in clients:
            client.result()
        assert all(self.counts[kind] for kind in ["write", "read", "query", "stream"])
        for pod in self.controller.ready:
            with connect(pod) as client:
                self.check_ledger(client)
