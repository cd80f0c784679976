"""A cutoff on an index that dates none of its files, or only some."""

import datetime
import sys

import pytest
from support import packages, product

from jaxlock.candidates.package_index import PackageIndex
from jaxlock.catalog import Catalog
from jaxlock.errors import JaxlockError
from jaxlock.project.rank import dependencies
from jaxlock.registry import releases, sources
from jaxlock.registry.releases import System
from jaxlock.requirement import from_command_line
from jaxlock.resolve import uv
from jaxlock.resolve.messages import Conflict
from jaxlock.resolve.resolver import Resolver

EARLY, LATE = "2020-01-01", "2022-01-01"


def publish(mirror, name, days, requires=()):
    """Add releases 1, 2 and so on with these dates."""
    for version, day in enumerate(days, 1):
        mirror.add(built := packages.wheel(name, str(version), requires))
        mirror.days[built.package.filename] = day


def resolve(*requirements, **options):
    system, cutoff = System(packages.PYTHON, product.HERE), datetime.date(2021, 1, 1)
    resolver = Resolver(system, sources.configured(), cutoff=cutoff, **options)
    return resolver.resolve(requirements).versions


def test_a_release_with_no_date_gets_none(mirror):
    publish(mirror, "tool", [None])
    release = releases.look_up("tool", sources.configured())["1"]
    with pytest.raises(JaxlockError, match=r"no upload date for tool-1-py3-none-any\.whl"):
        _ = release.day
    assert release.uploaded is None


@pytest.mark.parametrize(
    ("days", "expected"),
    [
        ([None, None], "2"),
        ([EARLY, None, LATE], "2"),
        ([None, LATE, None], "1"),  # a release follows the one below it
        ([LATE, EARLY, None], "3"),  # an old release that was uploaded again
    ],
)
def test_the_dates_that_there_are_still_count(mirror, days, expected):
    publish(mirror, "tool", days, ["helper"])
    publish(mirror, "helper", [EARLY, LATE])
    assert resolve("tool") == {"tool": expected, "helper": "1"}


def test_an_old_release_is_not_taken_to_avoid_an_undated_dependency(mirror):
    mirror.add(packages.wheel("tool", "1"), packages.wheel("tool", "2", ["private"]))
    publish(mirror, "private", [None])
    assert resolve("tool") == {"tool": "2", "private": "1"}


def test_a_true_conflict_is_not_blamed_on_dates(mirror):
    publish(mirror, "tool", [None], ["helper>1"])
    publish(mirror, "helper", [None])
    with pytest.raises(Conflict, match="helper>1") as raised:
        resolve("tool")
    assert "exclude-newer" not in str(raised.value)


def test_an_index_with_no_dates_does_not_cost_a_run_for_each_package(mirror, monkeypatch):
    for number in range(6):
        publish(mirror, f"link{number}", [None], [f"link{number + 1}"] * (number < 5))
    runs, run = [], uv.run
    monkeypatch.setattr(uv, "run", lambda *args, **more: runs.append(args) or run(*args, **more))
    assert (len(resolve("link0")), len(runs)) == (6, 2)


def test_with_no_dates_a_line_gets_the_newest_release_that_suits_it(mirror):
    mirror.gives_dates = False
    for version, use in (("1", "jax.tree_map"), ("2", "jax.set_mesh"), ("3", "jax.set_mesh")):
        mirror.add(packages.wheel("tool", version, ["jax"], f"import jax\n{use}\n"))
    line, index = Catalog().outline("0.4.25"), PackageIndex(sources.configured())
    best = dependencies.best_release(from_command_line("tool"), line, index)
    assert (best.version, best.is_later) == ("1", False)
    assert best.faults  # it fails on today's JAX, which does not make that use dead code


def test_a_failed_build_is_not_repeated_with_tools_that_have_no_dates(mirror, tmp_path, capsys):
    mirror.gives_dates = False
    mirror.add(packages.wheel("builder", "1"))
    system = '[build-system]\nrequires = ["builder"]\nbuild-backend = "builder"\n'
    (tmp_path / "work" / "pyproject.toml").write_text(system)
    command = ["pip", "install", f"--python={sys.executable}", f"--target={tmp_path / 'x'}", "."]
    configured = sources.configured()
    assert uv.with_older_tools(lambda era: uv.run([*command, *era], configured), EARLY) is None
    assert "gives no upload dates for builder" in capsys.readouterr().err
