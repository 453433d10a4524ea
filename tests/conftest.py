from pathlib import Path

import pytest

pytest.register_assert_rewrite("tests.laws")

DATA = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def real():
    """The path of a public data file, such as `real("imdb/imdb.parquet")`. Skips without it."""

    def find(name):
        if not (DATA / name).exists():
            pytest.skip(f"{name} is not in {DATA}")
        return DATA / name

    return find
