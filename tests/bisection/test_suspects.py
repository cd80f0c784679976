"""The package in which the values part is tried before any other. Nothing is installed here."""

import contextlib
from pathlib import Path
from types import SimpleNamespace

import pytest

from jaxlock.bisection import ends
from jaxlock.bisection.causes import Separation
from jaxlock.bisection.search import Verdict
from jaxlock.trial.journal import Journal
from jaxlock.trial.runner import Command


def stack(jax, flax, fonttools):
    versions = {"jax": str(jax), "flax": str(flax), "fonttools": str(fonttools)}
    record = SimpleNamespace(first=SimpleNamespace(wheels=()))
    return SimpleNamespace(versions=versions, record=record, system=None)


def mixed(core, rest, pinned):
    return stack(**rest.versions | {"jax": core.versions["jax"], **pinned})


@pytest.fixture
def separate(monkeypatch):
    """Separates jax 1 with flax 1 from jax 2 with flax 9, given which pairs run and are bad."""
    monkeypatch.setattr(
        ends, "library_releases", lambda _, a, b, *__: [*map(str, range(int(a), int(b) + 1))]
    )

    def run(suspects, is_bad, runs=lambda jax, flax: True):
        titles = []

        def trial(title, make):
            titles.append(title)
            pair = [int(make().versions[name]) for name in ("jax", "flax")]
            outcome = "skip" if not runs(*pair) else "bad" if is_bad(*pair) else "good"
            return make(), Verdict(outcome)

        separation = Separation(SimpleNamespace(mixed=mixed, index=None), trial, "jax", suspects)
        cause = separation.cause(stack(1, 1, 1), stack(2, 9, 2))
        pairs = [(int(x.versions["jax"]), int(x.versions["flax"])) for x in (cause.good, cause.bad)]
        return cause, pairs, titles

    return run


@pytest.mark.parametrize(
    ("on_old_jax", "on_new_jax", "expected"),
    [
        (range(1, 10), range(1, 10), [(1, 1), (1, 9)]),
        (range(1, 3), range(1, 10), [(2, 1), (2, 9)]),
        (range(1, 7), range(8, 10), [(1, 4), (1, 5)]),
        (range(1, 3), range(3, 10), [(2, 4), (2, 5)]),
    ],
)
def test_the_library_is_moved_alone_beside_the_jax_that_runs_it(
    separate, on_old_jax, on_new_jax, expected
):
    cause, pairs, titles = separate(
        ["flax", "jax"],
        lambda _, flax: flax >= 5,
        lambda jax, flax: flax in (on_old_jax, on_new_jax)[jax - 1],
    )
    assert (cause.package, pairs) == ("flax", expected)
    assert all("with flax" in title for title in titles)


def test_a_library_that_cannot_move_alone_is_narrowed_and_named_but_not_proved(separate):
    cause, pairs, _ = separate(
        ["flax"], lambda _, flax: flax >= 5, lambda jax, flax: (flax >= 5) == (jax == 2)
    )
    assert (cause.package, cause.suspect, pairs) == (None, "flax", [(1, 4), (2, 5)])
    assert "The values part in flax" in cause.evidence
    assert "not proved" in cause.evidence
    assert "fonttools" not in cause.evidence


def test_a_run_can_clear_the_suspect(separate):
    cause, _, titles = separate(["flax"], lambda jax, _: jax == 2)
    assert (cause.package, titles[0]) == ("jax", "jax 1 with flax 9")


def test_no_library_goes_first_if_the_values_part_in_jax(separate):
    cause, _, titles = separate(["jax", "flax"], lambda jax, _: jax == 2)
    assert (cause.package, titles) == ("jax", ["jax 2 with the packages of jax 1"])


def test_with_no_suspect_all_that_moved_is_listed(separate):
    cause, _, _ = separate([], lambda *_: True, lambda *_: False)
    assert (cause.package, cause.suspect) == (None, None)
    assert "flax, fonttools" in cause.evidence


def test_a_resumed_search_has_the_same_suspects_unless_none_were_found(home):
    def resumed(found):
        journal = Journal(Command(["python", "t.py"], Path.cwd(), 1), "question")
        with contextlib.suppress(KeyboardInterrupt), journal.opened(restart=False):
            suspects = journal.suspects("pair", lambda: found)
            raise KeyboardInterrupt
        return suspects

    assert [*map(resumed, ([], ["flax"], ["optax"]))] == [(), ("flax",), ("flax",)]
