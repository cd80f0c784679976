"""`bisect` on six known changes, each of which is also shown on its two sides without it."""

import time
from pathlib import Path

import pytest

CHANGES = Path(__file__).parent / "changes"


@pytest.fixture(autouse=True)
def _outside_the_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def bisect(jaxlock, script, good, bad, *flags):
    ends = ("--good", good, "--bad", bad)
    report = jaxlock("bisect", *ends, *flags, "--json", "--", "python", CHANGES / script).json
    assert report["separated"]
    return (report["package"], report["last_good"], report["first_bad"]), report


def run(jaxlock, line, script, status=0):
    child = jaxlock.start("run", "--line", line, "--target=cpu", "python", CHANGES / script)
    out, err = child.communicate()
    assert child.returncode == status, err
    return out + err


def test_removed_name(jaxlock):
    found, report = bisect(jaxlock, "removed_name.py", "0.4.13", "current")
    assert found == ("jax", "0.5.3", "0.6.0")
    assert "jax.tree_util.tree_map" in report["explanation"][0]
    assert "[1, 2]" in run(jaxlock, "0.5.3", "removed_name.py")
    assert "tree_map was removed" in run(jaxlock, "0.6.0", "removed_name.py", 1)


def test_changed_value(jaxlock):
    found, report = bisect(jaxlock, "changed_value.py", "0.4.26", "0.7.1", "--output")
    assert found == ("jax", "0.4.38", "0.5.0")
    assert "jax_threefry_partitionable=False" in report["explanation"][0]
    drawn = [run(jaxlock, x, "changed_value.py").partition("draws")[2][:30] for x in found[1:]]
    assert drawn[0] != drawn[1]


def test_new_error(jaxlock):
    found, report = bisect(jaxlock, "new_error.py", "0.4.20", "0.6.1")
    assert found == ("jax", "0.4.33", "0.4.34")
    assert "None" in report["explanation"][0]
    assert "1.1" in run(jaxlock, "0.4.33", "new_error.py")
    assert "ValueError: Expected None" in run(jaxlock, "0.4.34", "new_error.py", 1)


def test_fault_of_a_library(jaxlock):
    found, report = bisect(jaxlock, "library_fault.py", "0.5.3", "0.9.0")
    assert found == ("flax", "0.11.2", "0.12.0")
    assert [step["package"] for step in report["steps"]] == ["jax", "flax"]
    again, _ = bisect(
        jaxlock, "library_fault.py", "0.10.7", "0.12.0", "--package=flax", "--line=0.7.2"
    )
    assert again == found


def test_initial_weights_of_flax(jaxlock):
    """No JAX that can be installed runs both flax 0.4.0 and 0.4.1."""
    script = CHANGES / "flax_weights.py"
    ends = "--good", "0.2.18", "--bad", "0.3.17"
    report = jaxlock("bisect", *ends, "--output", "--json", "--", "python", script).json
    found = report["package"], report["last_good"], report["first_bad"]
    assert found == ("flax", "0.4.0", "0.4.1")
    first = report["compare"]["first"]
    assert (first["kind"], first["package"]) == ("initial_weights", "flax")
    assert "The values part in flax" in report["cause"][-1]
    assert "fonttools" not in " ".join([*report["cause"], report["upstream"]])
    assert not report["known_faults"]
    printed = [run(jaxlock, "0.2.18", script.name), run(jaxlock, "0.3.17", script.name)]
    assert len({each.partition("output")[2][:8] for each in printed}) == 2


def test_slowdown(jaxlock):
    found, report = bisect(jaxlock, "slowdown.py", "0.4.29", "0.4.35", "--slower=2")
    assert found == ("jax", "0.4.31", "0.4.33")
    assert [each["version"] for each in report["steps"][0]["between"]] == ["0.4.32"]
    assert "The CPU runtime is new" in report["explanation"][0]
    seconds = []
    for line in found[1:]:
        run(jaxlock, line, "removed_name.py")  # installs it
        start = time.perf_counter()
        run(jaxlock, line, "slowdown.py")
        seconds.append(time.perf_counter() - start)
    assert seconds[1] > 2 * seconds[0]
