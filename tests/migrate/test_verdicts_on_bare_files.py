"""Each dependency's verdict outside a project, by the real tables and a mirror of tiny packages."""

import socket
from dataclasses import replace
from pathlib import Path

import pytest
from support import packages
from support.mirror import Mirror
from support.repositories import notebook

from jaxlock import measured
from jaxlock.catalog import Catalog
from jaxlock.migrate.dependencies import releases

LINE = Catalog().outline("current")
OLD = "jax==0.4.13\n"


def verdicts(report):
    return {each["name"]: each["verdict"] for each in report["dependencies"]}


def reason(report, name):
    return next(each["reason"] for each in report["dependencies"] if each["name"] == name)


def compiled(name, version, pythons, requires=()):
    built = packages.wheel(name, version, requires)
    for python in pythons:
        filename = f"{name}-{version}-cp{python}-cp{python}-manylinux_2_17_x86_64.whl"
        yield replace(built, package=replace(built.package, filename=filename))


@pytest.fixture
def index(migrate, monkeypatch):
    """An index with stand-ins for the current line's JAX."""
    mirror, versions = Mirror(), LINE.first.versions
    own = "jax", "jaxlib", "numpy", "scipy", "ml-dtypes", "opt-einsum"
    mirror.add(*(packages.wheel(name, versions[name]) for name in own))
    monkeypatch.setenv("PIP_INDEX_URL", mirror.index)
    yield mirror
    mirror.close()


def test_with_no_network_the_tables_decide_and_the_rest_is_unknown(migrate):
    pins = OLD + "tensorflow-probability==0.21.0\nequinox==0.10.6\nflax\nml-dtypes==0.2.0\nsix==1\n"
    report = migrate({"a.py": "import jax\n", "requirements.txt": pins}, "--write")
    assert verdicts(report) == {
        **dict.fromkeys(["jax", "equinox", "ml-dtypes"], "moved"),
        **{"tensorflow-probability": "replaced", "flax": "works", "six": "unknown"},
    }
    assert "cannot be reached" in reason(report, "six")
    written = Path("requirements.txt").read_text()
    assert f"equinox=={measured.best('equinox', LINE.line)}\n" in written
    assert "tensorflow-probability" not in written


@pytest.mark.parametrize(
    ("pin", "verdict"),
    [
        ("kfac-jax==0.0.5", "blocks"),
        ("brax==0.9.0", "unknown"),
        ("flax @ git+https://code.example/flax@0a1b2c3", "unknown"),
    ],
)
def test_a_library_of_jax_that_fails_or_was_not_judged_sets_the_status(migrate, pin, verdict):
    report = migrate({"a.py": "import jax\n", "requirements.txt": OLD + pin}, status=1)
    assert [*verdicts(report).values()] == ["moved", verdict]


def test_a_notebook_that_installs_its_own_repository_names_no_dependency(migrate):
    urls = "git+https://code.example/me/jaxtool git+https://code.example/you/jax-other"
    files = {"jaxtool/a.py": "import jax\n", "demo.ipynb": notebook(f"!pip install {urls}")}
    assert verdicts(migrate(files, status=1)) == {"jax-other": "unknown"}


def test_an_index_that_does_not_answer_is_not_waited_for(migrate, monkeypatch):
    monkeypatch.setattr(releases, "_PATIENCE", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("PIP_INDEX_URL", f"http://127.0.0.1:{silent.getsockname()[1]}/simple")
        report = migrate({"a.py": "import jax\n", "requirements.txt": "six\n"})
    assert "did not answer" in reason(report, "six")


def test_undeclared_guests_are_judged_and_no_index_is_asked(migrate, index):
    code = "import equinox, six\nfrom tensorflow_probability.substrates import jax\n"
    report = migrate({"a.py": code}, status=1)
    assert verdicts(report) == {"equinox": "works", "tensorflow-probability": "blocks"}
    assert "Install tfp-nightly==" in reason(report, "tensorflow-probability")
    assert index.requests == []


def test_a_library_that_only_came_with_another_is_declared(migrate):
    migrate({"a.py": "import chex, optax\n", "requirements.txt": OLD + "optax\n"}, "--write")
    assert Path("requirements.txt").read_text().split()[1:] == ["optax", "chex"]


@pytest.mark.parametrize(("python", "pin"), [("", "2.3.0"), ("3.13", "2.5.0")])
def test_an_older_python_saves_a_pin_or_else_it_moves(migrate, index, python, pin):
    index.add(*compiled("torch", "2.3.0", ["311", "312"]), *compiled("torch", "2.4.0", ["312"]))
    index.add(*compiled("torch", "2.5.0", ["313"]), *compiled("torch", "2.6.0", ["313"]))
    files = {"a.py": "import jax\n", "requirements.txt": OLD + "torch==2.3.0\n"}
    report = migrate(files | {".python-version": python or "3.10"}, "--write")
    assert Path("requirements.txt").read_text().endswith(f"torch=={pin}\n")
    assert Path(".python-version").read_text() == (python or "3.12")
    assert "torch 2.3.0 has no wheel for Python 3.13" in str(report["notes"]) + reason(
        report, "torch"
    )
    assert migrate({})["diff"] == ""


def test_a_package_with_no_wheel_for_any_python_blocks(migrate, index):
    index.add(*compiled("tool", "1.0", ["39"]))
    report = migrate({"a.py": "", "requirements.txt": "tool==1.0\nabsent\n"}, status=1)
    assert verdicts(report) == {"tool": "blocks", "absent": "unknown"}


def test_a_package_that_does_not_solve_or_brings_a_failing_one_blocks(migrate, index):
    index.add(packages.wheel("tool", "1.0", ["plain"]), packages.wheel("plain", "1.0", ["jax<0.5"]))
    index.add(packages.wheel("other", "1.0", ["tensorflow-probability"]))
    index.add(packages.wheel("tensorflow-probability", "0.25.0"))
    report = migrate({"a.py": "", "requirements.txt": "tool\nother\n"}, status=1)
    expected = {"tool": "blocks", "other": "works", "tensorflow-probability": "blocks"}
    assert verdicts(report) == expected
    assert "plain" in reason(report, "tool")


def test_torch_blocks_a_cuda_whose_wheels_it_cannot_share(migrate):
    files = {"a.py": "", "requirements.txt": "jax[cuda12]==0.4.30\ntorch\n"}
    assert "Take its build for the CPU" in reason(migrate(files, status=1), "torch")


def test_a_wheel_from_before_numpy_2_moves(migrate, index):
    for version, day in {"1.0": "2023-10-01", "2.0": "2024-07-01", "3.0": "2025-01-01"}.items():
        index.add(*(built := [*compiled("tool", version, ["312", "313"], ["numpy"])]))
        index.days |= {each.package.filename: day for each in built}
    report = migrate({"a.py": "", "requirements.txt": "tool==1.0\n"})
    assert [each["after"] for each in report["pins"]] == ["tool==2.0"]


@pytest.mark.parametrize(
    ("source", "after"),
    [
        ("import distutils.spawn\n", "gym==0.23\nsetuptools\n"),
        ("import imp\n", "gym==0.24\n"),
        ("import numpy as np\nREAL = np.float_\n", "gym==0.24\n"),
        ("import numpy as np\nreal = lambda: np.float_\n", "gym==0.23\n"),
        ("try:\n    import imp\nexcept ImportError:\n    pass\n", "gym==0.23\n"),
    ],
)
def test_what_a_package_needs_in_order_to_be_imported(migrate, index, source, after):
    more = {"gym/video.py": source, "gym/unused.py": "import asyncore\n"}
    index.add(packages.wheel("gym", "0.23", [], "from . import video\n", more))
    index.add(packages.wheel("gym", "0.24"), packages.wheel("setuptools", "80.0"))
    migrate({"a.py": "import gym\n", "requirements.txt": "gym==0.23\n"}, "--write")
    assert Path("requirements.txt").read_text() == after
    assert migrate({})["diff"] == ""


def test_the_users_own_import_of_a_removed_module_is_unresolved(migrate):
    report = migrate({"a.py": "import imp\n", "requirements.txt": OLD}, status=1)
    assert "imports imp" in report["unresolved"][0]["reason"]


def test_source_and_resolution_move_pins_and_nothing_is_built(migrate, index):
    for version, use in {"1.0": "jax.tree_map", "2.0": "", "3.0": ""}.items():
        needs = ["jax", f"helper>={version}", "plain"]
        index.add(packages.wheel("tool", version, needs, f"import jax\n{use}\n"))
    index.add(packages.wheel("helper", "1.0"), packages.wheel("helper", "2.0"))
    index.add(packages.source(packages.wheel("plain", "1.0"), builds=False))
    report = migrate({"a.py": "", "requirements.txt": OLD + "tool==1.0\nhelper==1.0\n"}, "--write")
    assert Path("requirements.txt").read_text().split()[1:] == ["tool==2.0", "helper==2.0"]
    assert "uses jax.tree_map" in reason(report, "tool")
    assert "It was not imported" in reason(report, "tool")
    assert not index.was_asked_for("plain-1.0.tar.gz")
