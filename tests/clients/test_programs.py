"""Programs in Java, JavaScript and C++. Each takes an address and a query, and prints all that its driver learns."""

from pathlib import Path

from sample import every_type
from servers import DATABASE, HERE, USER, Server, Servers, run

PGJDBC = "/usr/share/java/postgresql.jar"


def test_pgjdbc(servers: Servers, tmp_path: Path) -> None:
    run("javac", "-Xlint:all,-path", "-Werror", "-cp", PGJDBC, "-d", tmp_path, HERE / "JdbcSession.java")

    def session(server: Server) -> str:
        url = f"jdbc:postgresql://127.0.0.1:{server.port}/{DATABASE}?user={USER}"
        return run("java", "-cp", f"{PGJDBC}:{tmp_path}", "JdbcSession", url, every_type())

    assert "naïve" in servers.agree(session)


def test_node_postgres(servers: Servers) -> None:
    assert "naïve" in servers.agree(lambda server: run("node", HERE / "node/session.js", server.url(), every_type()))


def test_libpq(servers: Servers, tmp_path: Path) -> None:
    program = tmp_path / "session"
    checks = ["-std=c++20", "-Wall", "-Wextra", "-Wpedantic", "-Werror"]
    run("g++", *checks, "-I/usr/include/postgresql", HERE / "libpq_session.cpp", "-lpq", "-o", program)
    assert "naïve" in servers.agree(lambda server: run(program, server.dsn, every_type()))
