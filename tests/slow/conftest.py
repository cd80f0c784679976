"""These install the real lines from the registries, through the user's own cache and settings."""

import functools
import os
import shutil
import sys

import pytest
from support import browser, containers, product
from support.tools import run

from jaxlock._util.cache import scratch_dir
from jaxlock.catalog import Catalog
from jaxlock.registry import sources
from jaxlock.registry.refusal import Refused
from scripts.pipeline import toolbox
from scripts.pipeline.served import require_served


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
    with scratch_dir() as folder:
        yield folder


@pytest.fixture(scope="session")
def served():
    """Skips the test where the index refuses one of a target's wheels."""

    @functools.cache
    def ask(target, line="current"):
        try:
            if target != "cpu":
                wheels = Catalog().record(line, target).on(product.HERE).wheels
                require_served(wheels, sources.configured())
        except Refused as refused:
            pytest.skip(f"NOT RUN: {refused}")

    return ask


@pytest.fixture
def installed(jaxlock, room, served):
    def make(target, line="current", name="env"):
        served(target, line)
        jaxlock("install", room / name, "--line", line, "--target", target)
        return room / name

    return make


@pytest.fixture(scope="session")
def installers():
    return toolbox.programs()


@pytest.fixture(scope="session")
def needs():
    def find(program):
        return shutil.which(program) or pytest.skip(f"{program} is not installed")

    return find


@pytest.fixture(scope="session")
def base_image(needs):
    """JAXLOCK_IMAGE_BASE, or else a slim Debian made here, since a registry may be out of reach."""
    needs("podman")
    return os.environ.get("JAXLOCK_IMAGE_BASE") or containers.debian(needs("mmdebstrap"))


@pytest.fixture(scope="session")
def cpu_image(base_image):
    return containers.build("cpu", base_image)


@pytest.fixture(scope="session")
def sif(cpu_image, needs):
    with scratch_dir() as folder:
        run("podman", "save", "--format", "oci-archive", "-o", folder / "image.tar", cpu_image)
        command = ["build", folder / "jaxlock.sif", f"oci-archive:{folder / 'image.tar'}"]
        run(needs("apptainer"), *command, env={"APPTAINER_CACHEDIR": folder})
        yield folder / "jaxlock.sif"


@pytest.fixture(scope="session")
def website(tmp_path_factory):
    """The site, built by its task and served on loopback."""
    folder = tmp_path_factory.mktemp("served") / "jaxlock"
    run(
        sys.executable,
        "-m",
        "scripts.site",
        "--output",
        folder,
        env={"GITHUB_REPOSITORY": ""},
        cwd=product.ROOT,
    )
    with browser.served(folder) as server:
        server.folder = folder
        yield server


@pytest.fixture(scope="session")
def chromium(needs):
    needs("chromedriver")
    with browser.started() as started:
        yield started


@pytest.fixture
def page(chromium, website):
    """The browser of a visitor on Linux, with a laptop's screen. Its console must stay empty."""
    chromium.emulate(*browser.SCREENS["desktop"])
    chromium.pretend(browser.LINUX)
    chromium.visit = lambda fragment="": chromium.open(website.url + fragment)
    yield chromium
    assert chromium.errors() == []
