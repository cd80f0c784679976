"""The one query answers in the same words for both of the shipped tables."""

import pytest

from jaxlock import compatibility, guests, measured
from jaxlock.catalog import Catalog

LINES = Catalog().lines()


@pytest.mark.parametrize("line", LINES)
def test_no_package_is_in_both_tables(line):
    assert not measured.locked_on(line).keys() & measured.others_on(line).keys()


@pytest.mark.parametrize("line", LINES)
def test_best_release_works_and_a_failed_one_does_not(line):
    every = measured.locked_on(line) | measured.others_on(line)
    assert "flax" in every
    for package, results in every.items():
        assert results == measured.results(package, line)
        assert results.best == measured.best(package, line)
        assert not results.best or results.verdict(results.best) == "works"
        assert {results.verdict(version) for version in results.failed} <= {"broken", "conflicts"}


def test_answers_come_from_the_table_that_has_the_package():
    assert measured.best("flax", "0.4.30") == compatibility.read("0.4.30").libraries["flax"].locked
    assert measured.best("equinox", "0.4.30") == guests.read("0.4.30").guests["equinox"].version
    assert measured.unlocked("flax", "0.4.30") is None


def test_release_between_lines_has_only_the_versions_that_it_was_tested_with():
    assert measured.best("flax", "0.4.35") == Catalog().outline("0.4.35").first.versions["flax"]
    assert measured.results("flax", "0.4.35") is None


@pytest.mark.parametrize("jax", ["", "9.9.9", "../0.4.30", "current"])
def test_unknown_jax_has_no_answer(jax):
    assert (measured.best("flax", jax), measured.results("equinox", jax)) == (None, None)
