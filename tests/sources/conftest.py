from collections.abc import Iterator

import pytest
from harness import Wimble, serve_wimble


@pytest.fixture(scope="module")
def wimble(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Wimble]:
    with serve_wimble(tmp_path_factory.mktemp("files"), tmp_path_factory.mktemp("state")) as server:
        yield server
