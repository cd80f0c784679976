import itertools

import pytest
from support import driver


@pytest.fixture(scope="session")
def driver_library(tmp_path_factory):
    return driver.build(tmp_path_factory.mktemp("driver"))


@pytest.fixture
def enter(home, tmp_path, driver_library, monkeypatch):
    """Call it with a described machine, which this process then sees."""
    roots = (tmp_path / f"root{number}" for number in itertools.count())
    return lambda machine: machine.enter(next(roots), driver_library, monkeypatch)
