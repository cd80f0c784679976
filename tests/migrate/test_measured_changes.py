"""What `migrate` reports of the measured table of changes."""

from dataclasses import replace

import pytest

from jaxlock.cli import screen
from jaxlock.measured import change_table, changes
from jaxlock.measured.change_table import Row

DENSE = {"model.py": "import flax.linen as nn\nnn.Dense(4)\n"}
ROW = Row("jax", "0.4.28", "0.4.31", ("jax.numpy.sin",), "values", "gives other values", "")


def loaded(monkeypatch, *rows):
    monkeypatch.setattr(change_table, "read", lambda: rows)
    return [each for each in changes.load.__wrapped__().values() if each.row]


@pytest.mark.parametrize(
    ("fields", "old", "new", "expected"),
    [
        ({}, "0.4.28", "0.4.31", True),
        ({}, "0.4.25", "0.4.30", True),
        ({}, "0.4.25", "0.4.28", False),
        ({}, "0.4.30", "0.4.30", False),
        ({}, "0.4.31", "0.5.3", False),
        ({"undone_in": "0.5.0"}, "0.4.25", "0.4.38", True),
        ({"undone_in": "0.5.0"}, "0.4.25", "0.5.0", False),
        ({"undoes": "0.4.26"}, "0.4.26", "0.5.0", True),
        ({"undoes": "0.4.26"}, "0.4.25", "0.5.0", False),
    ],
)
def test_which_upgrades_may_bring_a_change(monkeypatch, fields, old, new, expected):
    (change,) = loaded(monkeypatch, replace(ROW, **fields))
    assert change.lies_between({"jax": old}, {"jax": new}) == expected


def test_an_entry_takes_the_place_of_only_what_it_explains(monkeypatch):
    both = replace(ROW, functions=("jax.numpy.floor", "jax.numpy.sin"), effect="types")
    later = replace(both, functions=("jax.numpy.floor",), last_old="0.5.0", since="0.5.1")
    left = [(each.concerns, each.since) for each in loaded(monkeypatch, both, later)]
    assert left == [(("jax.numpy.sin",), "0.4.31"), (("jax.numpy.floor",), "0.5.1")]


@pytest.mark.parametrize(
    ("call", "words", "status"),
    [("jax.numpy.floor", "integer", 0), ("optax.adabelief", "AdaBelief", 1)],
)
def test_an_explained_change_is_reported_once(migrate, call, words, status):
    report = migrate({"a.py": f"import jax, optax\n{call}(1)\n"}, "--from", "0.4.13", status=status)
    (change,) = report["behaviour"]
    assert words in change["change"]
    assert (change["line"], change["function"]) == (2, None)


def test_a_change_is_found_under_another_name_of_its_function(migrate):
    code = {"a.py": "from flax.linen import relu6\nrelu6(x)\n"}
    report = migrate(code, "--from", "0.3.17", "--to", "0.4.13")
    (change,) = [each for each in report["behaviour"] if each["function"]]
    assert change["function"] == "jax.nn.relu6"
    assert change["only_for"] == "for gradients at zeros, ties or bounds"
    assert change["only_for"] in change["change"]


def test_changes_for_some_inputs_neither_fill_the_screen_nor_fail(migrate):
    narrow = [x for x in changes.load().values() if x.only_for and x.package == "jax"]
    names = {x.concerns[0] for x in narrow if x.concerns[0].startswith("jax.scipy.stats.")}
    assert len(names) > screen.HEIGHT
    code = {"a.py": "import jax\n" + "".join(f"{name}(x)\n" for name in sorted(names))}
    short = migrate(code, "--from", "0.4.13", text=True)
    assert "only for some inputs" in short
    assert len(short.splitlines()) < 10
    assert "for special values" in migrate({}, "--from", "0.4.13", "--verbose", text=True)


def test_flaxs_old_keys_need_a_variable_and_are_lost_on_later_lines(migrate):
    old = "--from", "0.2.18"
    (unresolved,) = migrate(DENSE, *old, "--to", "0.3.17", status=1)["unresolved"]
    assert "set FLAX_LAZY_RNG=False" in unresolved["reason"]
    assert not migrate({}, *old, "--to", "0.3.17", "--no-keep-numbers")["settings"]
    (unresolved,) = migrate({}, *old, status=1)["unresolved"]
    assert "Line 0.4.30 is the newest that keeps them" in unresolved["reason"]
    assert not migrate({}, "--from", "0.3.17")["unresolved"]
