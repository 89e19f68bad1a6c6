#!/usr/bin/env python3
"""Kills, restarts, pauses and partitions a cluster under load, and checks that it neither errs nor loses nor hangs.

    sudo tests/cluster/chaos.py path/to/wimble [--rounds 100] [--seed 1] [--nodes 3]

Each node is a process in a network namespace of its own, on a bridge that leads nowhere else. It needs psycopg.
"""

import argparse
import collections
import ctypes
import itertools
import os
import random
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import psycopg

FILES, ROWS = 12, 60_000
QUERIES = [
    "SELECT count(*), sum(n), count(DISTINCT s) FROM facts",
    "SELECT k % 7, count(*), max(s) FROM facts GROUP BY 1 ORDER BY 1",
    "SELECT count(*), sum(a.n - b.n) FROM facts a JOIN facts b ON a.k = b.n",
    "SELECT n, s FROM facts WHERE n % 3 = 0 ORDER BY k, n",
]
# No majority, a node lost after the first rows, a commit in doubt, a node that is stopping.
HONEST_ERRORS = {"57P03", "40001", "08007", "57P01"}
HANG_SECONDS = 40
WRITE_AGAIN_SECONDS = 5
PREFIX = f"wimble{os.getpid()}"


def ip(namespace, command):
    subprocess.run(["ip", "-n", namespace, *command.split()], check=True)


class Node:
    def __init__(self, number, home, binary):
        self.number, self.home, self.binary = number, home, binary
        self.namespace, self.host, self.port, self.process = f"{PREFIX}-{number}", f"10.77.0.{number + 1}", 7000, None
        subprocess.run(["ip", "netns", "add", self.namespace], check=True)
        ip(PREFIX, f"link add port{number} master switch up type veth peer name wire netns {self.namespace}")
        for command in [f"address add {self.host}/24 dev wire", "link set wire up", "link set lo up"]:
            ip(self.namespace, command)

    def start(self, seeds):
        flags = {"state-dir": self.home / f"state{self.number}", "shared-dir": self.home / "shared", "threads": 1}
        flags |= {"cluster-secret-file": self.home / "secret", "cluster-listen": f"{self.host}:{self.port}"}
        command = ["setpriv", "--pdeathsig", "KILL", "ip", "netns", "exec", self.namespace, self.binary, "serve"]
        command += [
            self.home / "data",
            f"--join={','.join(seeds)}",
            *(f"--{key}={value}" for key, value in flags.items()),
        ]
        with open(self.home / f"log{self.number}", "a") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log)

    def connect(self):
        """From within its namespace, so that a client still reaches a node that is cut off."""
        with open(f"/run/netns/{self.namespace}") as namespace:
            assert ctypes.CDLL(None).setns(namespace.fileno(), 0) == 0
        options = "-c planner.slice_target=1"
        return psycopg.connect(
            host="127.0.0.1", port=5447, options=options, autocommit=True, connect_timeout=HANG_SECONDS
        )

    def lose_packets_to(self, others):
        for other in others:
            ip(self.namespace, f"neighbour replace {other.host} lladdr 02:00:00:00:00:01 dev wire nud permanent")


class Trial:
    def __init__(self, nodes):
        self.nodes, self.faults, self.counts = nodes, [], collections.Counter()
        self.ids, self.acknowledged, self.in_doubt = itertools.count(), set(), set()
        self.is_over, self.running_since, self.expected, self.recoveries = False, {}, {}, []

    def ask(self, node, sql):
        with node.connect() as client:
            result = client.execute(sql)
            return result.fetchall() if result.description else None

    def persist(self, node, sql):
        deadline = time.monotonic() + HANG_SECONDS
        while True:
            try:
                return self.ask(node, sql)
            except psycopg.OperationalError:
                assert time.monotonic() < deadline, f"node {node.number} does not run {sql}"
                time.sleep(0.05)

    def write(self, client, rows=1):
        """Many rows make a file in the shared folder, and few go in the log."""
        number = next(self.ids)
        self.in_doubt.add(number)
        try:
            client.execute(f"INSERT INTO ledger SELECT {number}, {rows} FROM generate_series(1, {rows})")
        except psycopg.Error as error:
            if error.sqlstate in ("57P03", "40001"):
                self.in_doubt.discard(number)
            raise
        self.acknowledged.add(number)

    def read(self, client):
        before = set(self.acknowledged)
        rows = client.execute("SELECT id, count(*) = max(copies) FROM ledger GROUP BY id").fetchall()
        found = {number for number, _ in rows}
        assert before <= found, f"lost {before - found}"
        assert all(is_whole for _, is_whole in rows), "a write is there in part, or twice"
        return found

    def load(self, seed):
        dice = random.Random(seed)
        while not self.is_over:
            kind, sql = dice.choice(["write", "read", "query"]), dice.choice(QUERIES)
            self.running_since[seed] = time.monotonic()
            try:
                with dice.choice(self.nodes).connect() as client:
                    if kind == "write":
                        self.write(client, dice.choice([1, 1, 1, 1200]))
                    elif kind == "read":
                        self.read(client)
                    else:
                        assert client.execute(sql).fetchall() == self.expected[sql], f"wrong answer to {sql}"
                self.counts[kind] += 1
            except psycopg.Error as error:
                self.counts[error.sqlstate or "no connection"] += 1
                if error.sqlstate and error.sqlstate not in HONEST_ERRORS:
                    self.faults.append(f"{kind}: {error.sqlstate} {error}")
            except AssertionError as error:
                self.faults.append(str(error))
            time.sleep(0.05)
        del self.running_since[seed]

    def seeds(self):
        return [f"{node.host}:{node.port}" for node in self.nodes]

    def settle(self):
        """Gives the leader, once every node sees all the others."""
        deadline = time.monotonic() + HANG_SECONDS
        sql = "SELECT count(*) FILTER (WHERE state = 'ONLINE'), max(address) FILTER (WHERE role = 'leader') FROM sys.nodes"
        while True:
            views = {self.persist(node, sql)[0] for node in self.nodes}
            (online, leader), *others = views
            if online == len(self.nodes) and leader in self.seeds() and not others:
                return self.nodes[self.seeds().index(leader)]
            assert time.monotonic() < deadline, f"the nodes do not agree: {views}"
            time.sleep(0.1)

    def round(self, dice):
        leader = self.settle()
        victim = leader if dice.random() < 0.5 else dice.choice(self.nodes)
        others = [node for node in self.nodes if node is not victim]
        fault = dice.choice(["kill", "move", "stop", "pause", "isolate", "cut one way", "cut a link", "kill most"])
        stopped = {"kill": [victim], "move": [victim], "stop": [victim], "kill most": others}.get(fault, [])
        for node in stopped:
            node.process.send_signal(signal.SIGTERM if fault == "stop" else signal.SIGKILL)
        if fault == "pause":
            victim.process.send_signal(signal.SIGSTOP)
        elif not stopped:
            cut = others[:1] if fault == "cut a link" else others
            victim.lose_packets_to(cut)
            for node in cut if fault != "cut one way" else []:
                node.lose_packets_to([victim])
        start = time.monotonic()
        if victim is leader and fault not in ("cut a link", "kill most"):
            with dice.choice(others).connect() as client:
                self.write(client)
            self.recoveries.append(time.monotonic() - start)
        time.sleep(max(0, start + dice.choice([0.3, 1, 2, 7]) - time.monotonic()))

        victim.process.send_signal(signal.SIGCONT)
        victim.port += fault == "move"
        for node in stopped:
            assert node.process.wait(HANG_SECONDS) == (0 if fault == "stop" else -signal.SIGKILL)
            node.start(self.seeds())
        for node in self.nodes:
            ip(node.namespace, "neighbour flush dev wire nud all")
            assert node.process.poll() is None, f"node {node.number} has ended"
        assert time.monotonic() - min(self.running_since.values()) < HANG_SECONDS, "a statement hangs"
        assert not self.faults, self.faults
        self.counts[fault] += 1

    def run(self, rounds, seed):
        for node in self.nodes:
            node.start(self.seeds())
        self.settle()
        self.persist(self.nodes[0], "CREATE TABLE ledger (id int, copies int)")
        with self.nodes[0].connect() as client:
            client.execute("SET planner.width.max_per_query = 1")
            self.expected = {sql: client.execute(sql).fetchall() for sql in QUERIES}
        clients = [threading.Thread(target=self.load, args=[seed * 100 + number], daemon=True) for number in range(4)]
        for client in clients:
            client.start()
        for number in range(rounds):
            self.round(random.Random(f"{seed} {number}"))
        self.is_over = True
        for client in clients:
            client.join(HANG_SECONDS)
        assert not self.running_since and not self.faults, self.faults or "a statement hangs"
        self.settle()
        for node in self.nodes:
            self.persist(node, "TABLE ledger LIMIT 1")
            with node.connect() as client:
                assert self.read(client) <= self.in_doubt, "a write that was refused is there"
        assert all(self.counts[kind] for kind in ["write", "read", "query"])
        slowest = max(self.recoveries, default=0)
        print(f"{rounds} rounds: {dict(sorted(self.counts.items()))}")
        print(f"{len(self.recoveries)} leaders lost; the slowest first write after that took {slowest:.2f} s")
        return slowest


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary", type=Path)
    for name, default in [("rounds", 100), ("seed", 1), ("nodes", 3)]:
        parser.add_argument(f"--{name}", type=int, default=default)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        home, nodes = Path(folder), []
        (home / "data/facts").mkdir(parents=True)
        (home / "shared").mkdir()
        (home / "secret").write_text(os.urandom(16).hex())
        for file in range(FILES):
            lines = (f"{n},{n * 7919 % 30011},text {n % 5003}\n" for n in range(file, ROWS, FILES))
            (home / f"data/facts/{file}.csv").write_text("n,k,s\n" + "".join(lines))
        subprocess.run(["ip", "netns", "add", PREFIX], check=True)
        try:
            ip(PREFIX, "link add switch up type bridge")
            nodes.extend(Node(number, home, args.binary.resolve()) for number in range(args.nodes))
            if Trial(nodes).run(args.rounds, args.seed) > WRITE_AGAIN_SECONDS:
                print(f"That is over the aim of {WRITE_AGAIN_SECONDS} s.")
        except BaseException:
            for log in sorted(home.glob("log*")):
                print(log.name, *log.read_text().splitlines()[-15:], sep="\n  ", file=sys.stderr)
            raise
        finally:
            for node in filter(lambda node: node.process, nodes):
                node.process.kill()
                node.process.wait()
            for namespace in [PREFIX, *(node.namespace for node in nodes)]:
                subprocess.run(["ip", "netns", "delete", namespace], check=False)


if __name__ == "__main__":
    main()
