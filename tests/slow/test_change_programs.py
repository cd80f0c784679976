"""The programs of change_programs/ on real releases, with a search through real recipes."""

import pytest
from support.product import ROOT

from jaxlock.any_release import ReleaseCatalog
from jaxlock.registry import sources
from scripts.changes import rows, running, search
from scripts.changes.programs import Program
from scripts.changes.running import Stack

pytestmark = pytest.mark.slow

FLOOR = Program("jax.numpy.floor", "jax.numpy.floor(x)", "int32")
SINE = Program("jax.numpy.sin", "jax.numpy.sin(x)", "kink")
CRASH = Program("jax.numpy.sin", "__import__('os')._exit(3)", "float32")


def test_a_real_change_is_found_beside_a_program_that_crashes(tmp_path, monkeypatch):
    monkeypatch.setattr(
        running.Runner, "_store", lambda _, stack, name: tmp_path / f"{stack}{name}"
    )
    catalog, every = ReleaseCatalog(ROOT / "lockfiles", sources.public), [CRASH, FLOOR, SINE]
    releases = ["0.4.30", "0.4.31"]
    with running.opened(ROOT, catalog, None) as runner:
        on_lines = {each: runner.run(Stack(each), every, jit=False) for each in releases}
        steps = search.steps(runner, on_lines, releases)
    assert on_lines["0.4.30"][CRASH] == {"error": running.CRASHED}
    assert on_lines["0.4.30"][SINE]["leaves"]
    (row,) = rows.condensed(steps, every, {})
    assert (row.since, row.now) == ("0.4.31", "gives int32 in place of float32")
