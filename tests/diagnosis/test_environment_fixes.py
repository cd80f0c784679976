"""The fixes of `explain` and `doctor` for an environment on this machine, which really fails."""

import shlex
import sys

import pytest
from support.product import Command
from support.toy_stack import Toy

from jaxlock.diagnosis.explain import explain, explain_here
from jaxlock.diagnosis.local_fixes import for_environment

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the toy environments are Linux's")

USES_THE_SOLVER = "import jax, solver\njit = jax.jit\nsolver.multiply"
TREE_MAPS = "import jax\ndef f():\n" + "    jax.tree_map\n" * 59


@pytest.fixture
def toy(tmp_path):
    return Toy(tmp_path / "env")


def explained(log):
    findings, installed = explain_here([log.read_text()])
    return for_environment(findings[0], installed) if installed else findings[0]


def rename(toy, name, other):
    """Give a package a distribution that is not named after its module."""
    (info,) = toy.site.glob(f"{name}-*.dist-info")
    info.rename(info.with_name(info.name.replace(name, other)))


def clashing(toy, requires=("solver>=0.2",)):
    toy.jax("0.6.2").add("solver", "0.4")
    return toy.add("app", "1.0", USES_THE_SOLVER, ["jax", *requires])


def test_explain_reads_the_versions_and_distributions_of_a_clash(toy):
    rename(clashing(toy), "solver", "py_solver")
    output = Command()("explain", toy.failure("import app"), "--json", status=1)
    (found,) = output.json["findings"]
    assert "py-solver 0.4. Most likely py-solver is too new for app 1.0" in found["message"]
    assert found["line"] is None
    assert found["fix"] == f"jaxlock doctor --python {toy.prefix}/bin/python -- COMMAND"


def test_doctor_offers_a_search_for_a_clash_and_no_line(toy):
    report = clashing(toy).examine()
    assert "solver is too new for app" in report.findings[0].message
    assert (report.line, report.findings[0].line) == (None, None)
    assert shlex.split(report.fix)[-4:] == ["--", "python", "-c", "import app"]


def test_doctor_imports_a_package_that_uses_jax_only_in_a_corner(toy):
    corner = "def sample():\n    import jax\n    jax.numpy.lax_numpy"
    toy.jax("0.10.2").add("plots", "1.0").add("models", "5.0", "from plots import concat", a=corner)
    report = toy.examine()
    assert [x.severity for x in report.findings][:1] == ["error"]
    assert "plots is too new for models" in report.findings[0].message
    assert not any("jaxlock install" in each.text() for each in report.findings)


def test_doctor_never_offers_the_line_that_the_user_has(toy):
    report = toy.jax("0.6.2", "raise OSError('disk')").examine()
    assert (report.line, report.findings[0].line) == (None, None)
    assert report.fix.endswith("-c 'import jax'")


@pytest.mark.parametrize("requirement", ["solver<0.3", "solver<0.3; extra == 'fast'"])
def test_a_bound_in_the_metadata_is_the_fix(toy, requirement):
    clashing(toy, [requirement])
    for fix in (explained(toy.failure("import app")).fix, toy.examine().fix):
        assert shlex.split(fix)[-2:] == [f"{toy.prefix}/bin/python", "solver<0.3"]


def test_the_source_shows_whose_function_refuses_a_keyword(toy):
    toy.add("solver", "0.4", "def solve(): pass")
    toy.add("app", "1.0", "from solver import solve\nsolve(fast=1)", ["solver"])
    log = toy.failure("import app")
    assert "solver is too new for app 1.0" in explained(log).message
    assert "solver is too new" not in explain(log.read_text())[0].message


def test_another_environment_at_the_same_path_is_not_read(toy):
    log = clashing(toy).failure("import app")
    assert explain_here([log.read_text()])[1]
    (toy.site / "app" / "__init__.py").write_text("x = 1\n" * 9)
    assert explain_here([log.read_text()])[1] is None


def test_the_python_that_a_log_points_to_is_not_run(toy, tmp_path):
    log = clashing(toy).failure("import app")
    (python := toy.prefix / "bin" / "python").unlink()
    python.write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\n")
    python.chmod(0o755)
    assert str(python) in explained(log).fix
    assert not (tmp_path / "ran").exists()


def with_old_haiku(toy, jax="0.6.0"):
    toy.jax(jax, "from . import core", core="")
    toy.add("haiku", "0.0.13", "import jax\njax.core.JaxprEqn", ["jax"])
    rename(toy, "haiku", "dm_haiku")
    return toy.add("jax-cuda12-plugin", jax).add("jax-cuda12-pjrt", jax)


def test_a_library_alone_is_moved_if_nothing_else_would_fail(toy):
    log = with_old_haiku(toy).failure("import haiku")
    *_, python, haiku, jax = shlex.split(explained(log).fix)
    assert (python, jax) == (f"{toy.prefix}/bin/python", "jax==0.6.0")
    assert haiku.startswith("dm-haiku==")


@pytest.mark.parametrize("jax", ["0.6.0", "0.6.2"])
def test_jax_moves_with_its_gpu_if_another_package_would_fail_next(toy, jax):
    log = with_old_haiku(toy, jax).add("folding", "1.0", TREE_MAPS, ["jax"]).failure("import haiku")
    for fix in (explained(log).fix, toy.examine().fix):
        assert {"jax==0.5.3", "jax-cuda12-plugin==0.5.3"} < {*shlex.split(fix)}
        assert "dm-haiku" not in fix
    assert "folding uses jax.tree_map in 59 places" in " ".join(explained(log).ways)


def test_the_users_own_code_is_scanned_for_the_next_failure(toy):
    found = explained(with_old_haiku(toy).failure(f"import haiku\n{TREE_MAPS}"))
    assert "jax==0.5.3" in found.fix
