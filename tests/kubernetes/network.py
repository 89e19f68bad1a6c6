"""Network namespaces on a bridge that leads nowhere else."""

import contextlib
import itertools
import os
import socket
import threading
from collections.abc import Iterator

from release import run


def ip(namespace: str, command: str) -> None:
    run("ip", "-n", namespace, *command.split())


class Network:
    """Clients are in the bridge's own namespace, at `GATEWAY`."""

    GATEWAY = "10.78.0.1"

    def __init__(self, cleanup: contextlib.ExitStack) -> None:
        self.name, self.cleanup, self.numbers = f"wimble{os.getpid()}", cleanup, itertools.count(2)
        self.add_namespace(self.name)
        ip(self.name, "link add switch address 02:00:00:00:00:01 up type bridge")
        ip(self.name, f"address add {self.GATEWAY}/24 dev switch")

    def add_namespace(self, name: str) -> None:
        run("ip", "netns", "add", name)
        self.cleanup.callback(run, "ip", "netns", "delete", name)
        ip(name, "link set lo up")

    def add_host(self) -> tuple[str, str]:
        """Its namespace, and an address that no other has had."""
        number = next(self.numbers)
        namespace, address = f"{self.name}-{number}", f"10.78.0.{number}"
        self.add_namespace(namespace)
        ip(self.name, f"link add port{number} master switch up type veth peer name wire netns {namespace}")
        ip(namespace, f"address add {address}/24 dev wire")
        ip(namespace, "link set wire up")
        return namespace, address

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        """The sockets and processes that this thread makes meanwhile are on this network."""
        with open("/proc/thread-self/ns/net") as outside, open(f"/run/netns/{self.name}") as inside:
            os.setns(inside)
            try:
                yield
            finally:
                os.setns(outside)

    def forward(self, port: int) -> None:
        """Makes a port of the machine's loopback a port of `GATEWAY`."""
        with self.entered():
            listener = self.cleanup.enter_context(socket.create_server((self.GATEWAY, port)))
        self.cleanup.callback(listener.shutdown, socket.SHUT_RDWR)

        def copy(source: socket.socket, target: socket.socket) -> None:
            with contextlib.suppress(OSError):
                while data := source.recv(1 << 16):
                    target.sendall(data)
                target.shutdown(socket.SHUT_WR)

        def relay(client: socket.socket) -> None:
            with client, socket.create_connection(("127.0.0.1", port)) as server:
                for end in client, server:
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                threading.Thread(target=copy, args=[client, server], daemon=True).start()
                copy(server, client)

        def accept() -> None:
            with contextlib.suppress(OSError):
                while True:
                    threading.Thread(target=relay, args=[listener.accept()[0]], daemon=True).start()

        threading.Thread(target=accept, daemon=True).start()
