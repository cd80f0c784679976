"""Which fix `explain` offers: it keeps the user's accelerator, and suits a project."""

import pytest
from support.logs import plain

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
