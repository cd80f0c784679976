"""Of the releases of JAX that cure a failure, a nearby one with fewer known faults is taken."""

from types import SimpleNamespace

import pytest

from jaxlock.catalog import Catalog
from jaxlock.faults import preference
from jaxlock.repair import search
from jaxlock.repair.proposals import Proposal
from jaxlock.repair.runs import Result
from jaxlock.trial.result import Run

FAULTS = {"0.9.2": {"sums"}, "0.9.1": set(), "0.10.0": set()}


@pytest.mark.parametrize(("status", "taken"), [(0, "0.9.1"), (1, "0.9.2")])
def test_the_sounder_release_is_taken_only_if_it_passes_too(monkeypatch, status, taken):
    assert all(map(Catalog().find, FAULTS))
    monkeypatch.setattr(preference, "silent_faults", FAULTS.get)
    monkeypatch.setattr(search, "with_neighbours", lambda _, moves, loose: moves)
    releases = [SimpleNamespace(version=each) for each in FAULTS]
    packages = SimpleNamespace(versions={"jax": "0.10.0"}, nearest_first=lambda *_: releases)
    runs = SimpleNamespace(packages=packages, with_changes=lambda x: Result(x, Run("", status)))
    nearest = {"jax": "0.9.2"}
    found = search.Found({"jax": Proposal(nearest, "", True)}, Result(nearest, Run("", 0)))
    assert search.Search(runs).smallest(found).result.changes == {"jax": taken}
