import os
from collections.abc import Iterator

import pytest
import sample
from servers import Servers, serve_postgres, serve_wimble


@pytest.fixture(scope="session")
def servers(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Servers]:
    """Both have the sample tables in `public`. A test that writes does so in a schema of its own."""
    for name in [name for name in os.environ if name.startswith("PG")]:
        del os.environ[name]
    os.environ.update(TZ="UTC", LC_ALL="C.UTF-8")
    files, state, data = (tmp_path_factory.mktemp(name) for name in ["files", "state", "postgres"])
    sample.write_files(files)
    with serve_wimble(files, state) as wimble, serve_postgres(data) as postgres:
        sample.load(postgres.dsn)
        yield Servers(wimble, postgres)
