"""A libtpu of another release loads, and then fails in ways that never mention it."""

from importlib import metadata

import pytest
import setting
from checks import require
from packaging.requirements import Requirement

pytestmark = pytest.mark.needs("tpu")


def test_libtpu_is_the_release_that_jax_was_made_for():
    installed = setting.installed()
    for wanted in map(Requirement, metadata.requires("jax")):
        if wanted.name == "libtpu" and wanted.marker.evaluate({"extra": "tpu"}):
            return require(
                wanted.specifier.contains(installed["libtpu"], prereleases=True),
                f"jax {installed['jax']} needs libtpu{wanted.specifier}, not {installed['libtpu']}",
            )
    pytest.skip(f"jax {installed['jax']} names no release of libtpu")
