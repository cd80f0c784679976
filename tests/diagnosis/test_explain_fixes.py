"""Which fix `explain` offers: it keeps the user's accelerator, and suits a project."""

import re

import pytest
from support.logs import plain

from jaxlock import api
from jaxlock._util.versions import allows
from jaxlock.diagnosis import advice
from jaxlock.diagnosis.explain import explain
from jaxlock.diagnosis.finding import Finding
from jaxlock.diagnosis.fix import UseLine
from jaxlock.diagnosis.project_fixes import in_a_project

NO_ATTRIBUTE = "AttributeError: module '{}' has no attribute '{}'".format
SHAPED_ARRAY = NO_ATTRIBUTE("jax", "ShapedArray")
DEVICES = {"GPU": "[CudaDevice(id=0)]\n", "TPU": "[TpuDevice(id=0)]\n"}


def ways(finding):
    return " ".join(finding.ways)


def test_a_line_that_is_cpu_only_says_so():
    (found,) = explain(plain(SHAPED_ARRAY))
    assert found.fix == "jaxlock install jax-0.4.13 --line 0.4.13"
    assert "Line 0.4.13 is CPU-only." in found.ways


@pytest.mark.parametrize("device", DEVICES)
def test_own_code_is_migrated_rather_than_lose_the_device(device):
    (found,) = explain(DEVICES[device] + plain(SHAPED_ARRAY))
    assert found.fix == "jaxlock migrate"
    assert f"would not use your {device}" in ways(found)


def test_a_library_is_moved_rather_than_lose_the_device():
    error = NO_ATTRIBUTE("jax.interpreters.pxla", "ShardedDeviceArray")
    log = plain(error, ("chex/_src/a.py", "f", ""))
    assert advice.is_cpu_only(explain(log)[0].line)
    assert explain(DEVICES["GPU"] + log)[0].fix.startswith('pip install "chex>=')


def test_a_later_line_with_the_device_is_preferred():
    text = "jax==0.2.24\n" + plain(NO_ATTRIBUTE("jax", "Array"))
    assert advice.is_cpu_only(explain(text)[0].line)
    assert not advice.is_cpu_only(explain(DEVICES["GPU"] + text)[0].line)


@pytest.mark.parametrize(
    "line", ["No GPU/TPU found, falling back to CPU.", "Flax version (CPU?/GPU?/TPU?): 0.7.0 (cpu)"]
)
def test_routine_words_show_no_device(line):
    assert (
        explain(f"{line}\n{plain(SHAPED_ARRAY)}")[0].fix
        == "jaxlock install jax-0.4.13 --line 0.4.13"
    )


@pytest.mark.parametrize(
    ("error", "fix"),
    [
        (NO_ATTRIBUTE("jax", "tree_map"), "jaxlock init --line 0.5.3"),
        (
            "ImportError: cannot import name 'FlaxBertModel' from 'transformers' (/e/t.py)",
            'jaxlock init --with "transformers<5"',
        ),
        (
            "RuntimeError: jaxlib version 0.4.38 is newer than and incompatible with jax version "
            "0.4.26.",
            "jaxlock install",
        ),
    ],
)
def test_in_a_project_the_fix_is_a_project_command(error, fix):
    assert in_a_project(explain(plain(error))[0]).fix == fix


@pytest.mark.parametrize(
    ("pin", "published"),
    [
        ("jaxlib==0.4.30", True),
        ("jaxlib==0.4.31.dev20240729", False),
        ("jaxlib==0.4.25+cuda12.cudnn89", False),
        ("jaxlib==0.5.2", False),
        ("jaxlib==0.3.25", False),
        ("jax-cuda13-plugin==0.4.30", False),
    ],
)
def test_what_an_index_has(pin, published):
    assert advice.is_published(pin) == published


def test_a_fix_is_chosen_by_its_type_whatever_its_command_says(monkeypatch):
    monkeypatch.setattr(UseLine, "command", lambda self: f"reworded {self.line}")
    (found,) = explain(plain(NO_ATTRIBUTE("jax", "tree_map")))
    assert (found.remedy, found.fix) == (UseLine("0.5.3"), "reworded 0.5.3")
    assert in_a_project(found).fix == "jaxlock init --line 0.5.3"


def test_a_finding_made_with_a_command_shows_it():
    made = Finding("error", "unknown", "It fails.", fix="make again", ways=("Try again.",))
    assert made.plain()["fix"] == "make again"
    assert made.text().endswith("  - Try again.\n  fix: make again")


@pytest.mark.parametrize("stated", ["jax==0.3.25\nflax==0.7.0\n", ""])
def test_a_library_that_leaves_jax_alone_accepts_that_jax(stated):
    error = NO_ATTRIBUTE("jax.tree_util", "register_pytree_with_keys_class")
    (found,) = explain(DEVICES["TPU"] + stated + plain(error, ("flax/a.py", "<module>", "")))
    release = api.load("flax").release(found.library_fix.removeprefix("flax=="))
    assert allows(release.requires["jax"], "0.3.25")
    assert found.library_fix in found.fix
    assert "requires jax>=0.4.2" in ways(found)


@pytest.mark.parametrize(("jax", "fits"), [("0.4.30", True), ("0.7.2", False)])
def test_a_fix_that_a_known_requirement_forbids_is_not_printed(jax, fits):
    log = plain(NO_ATTRIBUTE("numpy", "float_"), ("old/a.py", "f", ""))
    (found,) = explain(f"jax=={jax}\n{log}")
    assert found.fix == ('pip install "numpy<2.0"' if fits else "jaxlock doctor -- COMMAND")
    assert ("jax 0.7.2 requires numpy>=2" in ways(found)) != fits


def test_a_line_is_not_the_fix_where_it_lacks_the_users_package():
    (found,) = explain(plain(NO_ATTRIBUTE("jax", "tree_map"), ("unheard_of/a.py", "f", "")))
    assert (found.line, found.fix) == ("0.5.3", "jaxlock doctor -- COMMAND")
    assert in_a_project(found).fix == "jaxlock init --line 0.5.3"


def test_the_verdict_says_from_when_a_jax_would_be_too_old():
    (found,) = explain(NO_ATTRIBUTE("jax.sharding", "use_mesh"))
    assert found.message.endswith("too new for it, unless yours is from before 0.5.0.")


def test_many_libraries_are_not_offered_at_once():
    (found,) = explain(NO_ATTRIBUTE("jax", "tree_map"))
    assert "the whole traceback names it" in ways(found)
    assert not any(name in ways(found) for name in ("flax", "optax", "chex"))


@pytest.mark.parametrize("package", ["kfac_jax", "haiku"])
def test_no_measurement_on_another_jax_is_quoted(package):
    log = plain(NO_ATTRIBUTE("jax", "linear_util"), (f"{package}/a.py", "<module>", ""))
    assert not re.search(r"(on jax|JAX is|it is) 0\.(?!4\.34)", ways(explain(log, "0.4.34")[0]))
    unstated = ways(explain(log)[0])
    assert re.search(r"(?i)if (your JAX|it) is 0\.", unstated)
    assert advice.lines()[0] not in unstated  # it does not run on the log's Python
