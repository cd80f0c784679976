"""These install the real lines from the registries, through the user's own cache and settings."""

import shutil

import pytest
from support import product

from jaxlock import files
from jaxlock.catalog import Catalog
from jaxlock.install import install
from jaxlock.install.origin import Origin
from jaxlock.registry import sources


def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.parent.name == "slow":
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session")
def jaxlock():
    return product.Command()


@pytest.fixture
def room():
    """A folder on the cache's disk, where gigabytes cost only hard links."""
    with files.scratch() as folder:
        yield folder


@pytest.fixture
def installed(jaxlock, room):
    def make(target, line="current", name="env"):
        jaxlock("install", room / name, "--line", line, "--target", target)
        return room / name

    return make


@pytest.fixture(scope="session")
def installers():
    """The bin folder of the locked conda-lock, micromamba and cuobjdump."""
    with files.scratch() as folder:
        install(folder / "env", Catalog().tool("installers"), Origin(sources.configured()))
        yield folder / "env" / "bin"


@pytest.fixture(scope="session")
def needs():
    def find(program):
        return shutil.which(program) or pytest.skip(f"{program} is not installed")

    return find
