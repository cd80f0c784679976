"""Our manifests have nothing that a newer pixi deprecates, or has to look up online."""

import json
import shutil

import pytest
from support import product

from jaxlock._util import files
from jaxlock.catalog import Catalog
from jaxlock.formats import pixi_workspace
from jaxlock.project.store import folder


def assert_suits_every_pixi(manifest):
    """From 0.71, pixi warns of system requirements and of an empty mapping. It also asks its own
    service about each conda package that the channel's mapping leaves out."""
    document = files.read_toml(manifest)
    features = [document, *document.get("feature", {}).values()]
    assert not any("system-requirements" in each for each in features)
    (channel,) = document["workspace"]["channels"]
    location = document["workspace"]["conda-pypi-map"][channel]
    tables = [x for each in features for x in (each, *each.get("target", {}).values())]
    pinned = {name for table in tables for name in table.get("dependencies", ())}
    assert {"python"} <= pinned <= json.loads((manifest.parent / location).read_text()).keys()


@pytest.mark.parametrize("place", [".", *(f"lockfiles/{line}" for line in Catalog().lines())])
def test_manifest_of_a_line(place):
    assert_suits_every_pixi(product.ROOT / place / "pixi.toml")


@pytest.mark.parametrize("glibc", ["2.17", "2.31"])
def test_exported_manifest(tmp_path, glibc):
    record, channel = product.record(glibc=glibc), "https://mirror.test/conda-forge"
    exported = pixi_workspace.files(record, lambda x: f"{channel}/{x.filename}", channel, channel)
    for name, content in exported.items():
        files.write_bytes(tmp_path / name, content)
    assert_suits_every_pixi(tmp_path / "pixi.toml")


def test_manifest_of_a_project(tmp_path):
    shutil.copytree(
        product.ROOT / "tests/stored/project-with-sets/jaxlock.d", tmp_path / "jaxlock.d"
    )
    folder.write(tmp_path, folder.read(tmp_path))
    assert_suits_every_pixi(tmp_path / "jaxlock.d" / "pixi.toml")
