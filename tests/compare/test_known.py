"""Which known changes and faults are named for a difference, and which are not."""

import pytest

from jaxlock.compare.known import with_known_causes
from jaxlock.compare.report import CompareReport, Difference, Value
from jaxlock.measured import changes
from jaxlock.measured.changes import Behaviour

OLD = {"jax": "0.4.13", "flax": "0.7.0", "optax": "0.1.5"}
NEW = {"jax": "0.7.2", "flax": "0.12.0", "optax": "0.2.6"}
IN_DENSE = ("jax.random.truncated_normal", "flax.linen.Dense", "flax.linen.Module.init")
IN_OPTAX = ("jax.numpy.sqrt", "optax.adabelief", "flax.training.train_state.TrainState")
SHIPPED = (
    "take_out_of_bounds",
    "gamma_sampler",
    "flax_frozen_dicts",
    "none_as_prefix",
    "first_random_numbers",
    "narrow_randint",
)
MADE_UP = {
    "FLOOR": ("jax", "0.4.31", "jax.numpy.floor", "types"),
    "BELIEF": ("optax", "0.2.0", "optax.adabelief", "values"),
    "KEYS": ("flax", "0.8.0", "flax.linen", "random"),
    "NORM": ("flax", "0.8.0", "flax.linen.LayerNorm", "values"),
    "HAIKU": ("dm-haiku", "0.0.9", "haiku", "random"),
}


@pytest.fixture(autouse=True)
def _small_table(monkeypatch, home):
    table = {name: changes.load()[name] for name in SHIPPED}
    for name, (package, since, concern, effect) in MADE_UP.items():
        table[name] = Behaviour(name, since, (concern,), effect=effect, package=package)
    monkeypatch.setattr(changes, "load", lambda: table)


def known(kind, names=(), package="", old=OLD, new=NEW, variables=None, dtype="float32", **more):
    value = Value(dtype, (3,))
    difference = Difference(
        "t.py", 1, 1, "f", kind, names=names, package=package, old=value, **more
    )
    report = CompareReport(old["jax"], new["jax"], [difference])
    return with_known_causes(report, old, new, variables or {}).first.known


@pytest.mark.parametrize(
    ("kind", "names", "package", "expected"),
    [
        ("random_draws", ("jax.random.normal",), "jax", ["Random numbers differ"]),
        ("random_draws", ("jax.random.gamma",), "jax", ["The gamma", "Random numbers differ"]),
        ("initial_weights", IN_DENSE, "jax", ["Random numbers differ"]),
        ("initial_weights", IN_DENSE, "flax", ["Random numbers differ", "KEYS"]),
        ("type_or_shape", ("jax.numpy.floor",), "jax", ["FLOOR"]),
        ("mathematics", IN_OPTAX, "optax", ["BELIEF"]),
        ("mathematics", ("flax.linen.LayerNorm.__call__",), "flax", ["NORM"]),
        ("mathematics", ("jax.numpy.floor",), "jax", []),
        ("type_or_shape", ("jax.numpy.floor_divide",), "jax", []),
        ("type_or_shape", IN_DENSE, "flax", []),
        ("mathematics", IN_DENSE, "flax", []),
        ("mathematics", IN_OPTAX, "jax", []),
        ("rounding", IN_OPTAX, "optax", []),
        ("initial_weights", ("flax.linen.LayerNorm",), "flax", ["Random numbers differ", "KEYS"]),
        ("unseeded", ("jax.random.normal",), "jax", []),
    ],
)
def test_a_change_must_fit_the_kind_the_function_and_the_package(kind, names, package, expected):
    found = known(kind, names, package)
    assert len(found) == len(expected)
    assert all(part in sentence for part, sentence in zip(expected, found, strict=True))


def test_the_way_back_is_named_in_either_order_and_only_across_the_change():
    draw = "random_draws", ("jax.random.normal",), "jax"
    (sentence,) = known(*draw)
    assert "jax 0.5.0" in sentence
    assert "jax_threefry_partitionable=False" in sentence
    assert known(*draw, old=NEW, new=OLD) == (sentence,)
    assert not known(*draw, old={"jax": "0.5.0"})


def test_a_package_that_one_side_lacks_has_not_changed():
    new = {"jax": "0.4.14", "dm-haiku": "0.0.10"}
    assert not known("initial_weights", ("haiku.Linear",), "dm-haiku", new=new)


def test_a_change_that_an_option_undoes_is_no_cause(monkeypatch):
    draw, name = ("random_draws", ("jax.random.normal",), "jax"), "JAX_THREEFRY_PARTITIONABLE"
    assert not known(*draw, variables={name: "False"})
    monkeypatch.setenv(name, "1")
    assert known(*draw, variables={name: "False"})
    monkeypatch.setenv(name, "0")
    assert not known(*draw)


def test_calls_that_a_change_spares():
    randint = "random_draws", ("jax.random.randint",), "jax", {"jax": "0.6.2"}
    assert "8 and 16 bits" in known(*randint, dtype="uint8")[0]
    assert not known(*randint, dtype="int32")
    take = "mathematics", ("jax.numpy.take",), "jax", {"jax": "0.2.18"}
    assert known(*take, source="jnp.take(x, i)")
    assert not known(*take, source="jnp.take(x, i, mode='wrap')")


@pytest.mark.parametrize(
    ("only_for", "dtype", "part", "is_named"),
    [
        ("for integers and booleans", "float32", "", False),
        ("for integers and booleans", "bool", "", True),
        ("for integers and special values", "float32", "", True),
        ("for gradients at zeros, ties or bounds", "float32", "", False),
        ("for gradients at zeros, ties or bounds", "float32", "the gradient of argument 1", True),
    ],
)
def test_a_change_for_other_inputs_is_no_cause(only_for, dtype, part, is_named):
    changes.load()["SIGN"] = Behaviour("SIGN", "0.4.31", ("jax.numpy.sign",), only_for=only_for)
    given = {"arguments": (Value(dtype, ()),), "part": part}
    assert bool(known("mathematics", ("jax.numpy.sign",), "jax", **given)) == is_named


def test_an_error_is_known_by_its_message():
    assert "is_leaf" in known("error", detail="ValueError: Expected None, got 1.0")[0]
    assert not known("error", ("jax.tree_util.tree_map",), "jax", detail="KeyError: 'w'")


def test_a_fault_whose_fix_is_on_is_no_cause(monkeypatch):
    def faults():
        return " ".join(known("compiled", old={"jax": "0.10.2"}, new={"jax": "0.10.2"}))

    assert "nested-windows" in faults()
    assert "row-norms" not in faults()
    assert "were off" not in faults()
    monkeypatch.setenv("JAXLOCK_FIXES", "0")
    assert "The fixes of known faults were off. Unset JAXLOCK_FIXES to cure row-norms" in faults()
    assert "constant-table" not in faults()
    assert "many-axes-sum" not in faults()
