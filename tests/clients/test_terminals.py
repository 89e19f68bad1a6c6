"""psql 15, 17 and 18, and pgcli."""

import os
import re
from pathlib import Path

import pytest
from pgcli.completion_refresher import CompletionRefresher
from pgcli.pgcompleter import PGCompleter
from pgcli.pgexecute import PGExecute
from prompt_toolkit.document import Document
from sample import COLUMNS, every_type
from servers import TOOLS, Server, Servers, run

PSQL = {
    15: Path("/usr/lib/postgresql/15/bin/psql"),
    17: TOOLS / "postgres-17/bin/psql",
    18: TOOLS / "postgres-18/bin/psql",
}

# Both servers have the same to say to these.
DESCRIBING = r"""
\d
\dt
\dt public.k*
\d kinds
\d+ kinds
\d public.orders
\dv
\dm
\di
\ds
\dE
\df
\da
\do
\dT
\dD
\dp
\ddp
\dd
\z
\dft
\dc
\dl
\dy
\des
\det
\deu
\dew
\dP
\dX
\dRp
\dRs
\drds
\dF public.*
\encoding
"""

# These list what differs between two servers, such as sizes, so only their headings are the same.
LISTING = r"""
\d+
\dt+
\dtS
\dn
\dn+
\du
\du+
\db
\db+
\dx
\dA
\dL
\dC
\dTS+
\dfS+ lower
\daS sum
\doS+ +
\dconfig
\dconfig+ TimeZone
"""


def psql(version: int, server: Server, script: str) -> str:
    options = ["--no-psqlrc", "--set=ON_ERROR_STOP=1", "--set=HIDE_TABLEAM=1"]
    return run(PSQL[version], *options, server.dsn, input=script)


@pytest.mark.parametrize("version", PSQL)
def test_psql_describes(servers: Servers, version: int) -> None:
    assert "numeric(12,3)" in servers.agree(lambda server: psql(version, server, DESCRIBING))


@pytest.mark.parametrize("version", PSQL)
def test_psql_lists(servers: Servers, version: int) -> None:
    def headings(server: Server) -> list[str]:
        printed = psql(version, server, "\\pset format csv" + LISTING.replace("\n", "\n\\echo ==\n"))
        return [listing.splitlines()[0] for listing in printed.split("==\n")[1:-1]]

    assert len(servers.agree(headings)) == len(LISTING.strip().splitlines())


@pytest.mark.parametrize("version", PSQL)
def test_psql_lists_databases_and_collations(servers: Servers, version: int) -> None:
    """PostgreSQL 18 itself fails psql 15's queries."""
    for command, row in [(r"\l", "files,tester,UTF8,"), (r"\l+", "files,tester,UTF8,"), (r"\dOS+", "pg_catalog,C,")]:
        assert row in psql(version, servers.wimble, f"\\pset format csv\n{command}")


@pytest.mark.parametrize("version", PSQL)
def test_psql_fetches_and_copies(servers: Servers, version: int) -> None:
    script = rf"""
        {every_type()};
        {every_type()} \gdesc
        \copy ({every_type()}) TO STDOUT
        \copy ({every_type()}) TO STDOUT CSV HEADER
        \copy orders TO STDOUT
        \set FETCH_COUNT 2
        {every_type()};
        PREPARE large (int) AS SELECT customer FROM orders WHERE total > $1 ORDER BY id;
        EXECUTE large(50);
    """
    if version > 15:
        script += r"SELECT customer FROM orders WHERE total > $1 AND placed < $2 \bind 50 2024-01-10 \g"
    assert "naïve" in servers.agree(lambda server: psql(version, server, script))


def test_pgcli_queries(servers: Servers, tmp_path: Path) -> None:
    def session(server: Server) -> str:
        commands = [every_type(), r"\dt", r"\d kinds"]
        options = [word for command in commands for word in ["--command", command]]
        home = {"HOME": str(tmp_path), "XDG_CONFIG_HOME": str(tmp_path)}
        printed = run(TOOLS / "drivers/bin/pgcli", server.url(), *options, env=os.environ | home)
        return re.sub("Time: .*", "", printed)

    assert "naïve" in servers.agree(session)


def test_pgcli_completes(servers: Servers) -> None:
    executor, completer = PGExecute(dsn=servers.wimble.dsn), PGCompleter()
    for refresh in CompletionRefresher.refreshers.values():
        refresh(completer, executor)

    def offers(before: str, after: str = "") -> set[str]:
        return {
            offer.text.strip('"') for offer in completer.get_completions(Document(before + after, len(before)), None)
        }

    assert {"kinds", "orders"} <= offers("SELECT * FROM public.")
    assert set(COLUMNS) == offers("SELECT k.", " FROM kinds k")
