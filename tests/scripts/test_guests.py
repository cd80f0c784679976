"""The guests' task on a tiny line, with a guest whose releases fail in each possible way."""

import os
from dataclasses import replace

import pytest
from support import checkout, packages, product

from jaxlock import guests
from jaxlock._util import files
from jaxlock.environment import isolation
from jaxlock.errors import UsageError
from jaxlock.registry import sources
from scripts.docs import guest_tables
from scripts.guests import entries, tables
from scripts.pipeline.repository import Repository

LINE = "1.2.3"
PROGRAM = """\
import os
import toy

with open({log!r}, "a") as log:
    print(toy.__version__, os.readlink("/proc/self/ns/net"), file=log)
assert toy.answer() == 42, "wrong answer\\n--------------------\\nFor simplicity, JAX has"
"""

needs_isolation = pytest.mark.skipif(
    not isolation.without_network(), reason="the network cannot be taken away here"
)


def toy(version, requires=(), answer="42", code=""):
    return packages.wheel("toy", version, ["jax", *requires], f"{code}\nanswer = lambda: {answer}")


@pytest.fixture
def root(tmp_path, mirror, monkeypatch):
    checkout.write(root := tmp_path / "checkout")
    lock(root, product.record())
    files.write_text(root / entries.FILE, "[toy]\n")
    files.write_text(root / "guest_tests/check_toy.py", PROGRAM.format(log=str(root / "ran")))
    monkeypatch.setattr(sources, "public", sources.configured)  # which is the mirror
    return root


def lock(root, record):
    files.write_text(root / "lockfiles" / LINE / "cpu" / "record.json", record.dumps())


def measure(root, **options):
    (root / "ran").write_text("")
    return tables.measure_each(Repository(root), [LINE], **options)


def result(root):
    return guests.read(LINE, "cpu", Repository(root).guests).guests["toy"]


def ran(root):
    return dict(row.split() for row in (root / "ran").read_text().splitlines())


@needs_isolation
def test_newest_release_that_computes_is_found_with_each_failure_beyond_it(root, mirror):
    clash = packages.wheel("clash", "1.0", extra_files={"jaxlib/ballast.txt": "", "jax/x.py": ""})
    twin = packages.wheel("twin", "1.0", extra_files={"jaxlib/__init__.py": "#" * 2000})
    mirror.add(clash, twin, toy("0.9"), toy("1.0", ["clash"]), toy("2.0", answer="41"))
    mirror.add(toy("3.0", code="from jax import gone"), toy("4.0", ["flax>=2"]))
    mirror.add(toy("5.0", ["twin"]), toy("6.0", answer="os.abort()", code="import os"))
    assert measure(root).passed == ["toy on 1.2.3 cpu: 1.0"]
    found = result(root)
    assert (found.version, found.latest, found.brings) == (
        "1.0",
        "6.0",
        {"clash": "1.0", "toy": "1.0"},
    )
    assert found.error == "2.0 fails its test: AssertionError: wrong answer"
    checks = {version: failure.check for version, failure in found.failed.items()}
    assert checks == {
        "6.0": "run",
        "5.0": "install",
        "4.0": "install",
        "3.0": "import",
        "2.0": "run",
    }
    assert "cannot import name 'gone' from 'jax'" in found.failed["3.0"].error
    assert found.failed["5.0"].error == "twin would overwrite jaxlib/__init__.py of jaxlib"
    assert os.readlink("/proc/self/ns/net") not in ran(root).values()
    assert str(root.parent) not in guests.path_of(LINE, "cpu", Repository(root).guests).read_text()
    assert "| toy | 1.0 |\n\n1 of these 1 cells" in guest_tables.versions(root)


@needs_isolation
def test_second_run_tries_only_what_is_new(root, mirror, home):
    mirror.add(toy("1.0"), toy("2.0", answer="41"))
    measure(root)
    files.remove(home / ".cache")  # as on the weekly job's new machine
    mirror.add(toy("3.0", answer="43"))
    measure(root)
    assert ([*ran(root)], result(root).version) == (["3.0"], "1.0")
    assert [*result(root).failed] == ["3.0", "2.0"]
    mirror.add(toy("4.0"))
    files.remove(home / ".cache")
    measure(root)
    assert ([*ran(root)], result(root).version, result(root).error) == (["4.0"], "4.0", None)


@needs_isolation
def test_result_of_another_program_or_lock_is_noted_and_measured_again(root, mirror):
    mirror.add(toy("1.0"), toy("2.0", answer="41"), more := packages.wheel("more", "1.0"))
    measure(root)
    assert [*tables.notes(Repository(root))] == []
    lock(root, product.record(more=[more]))
    (note,) = tables.notes(Repository(root))
    assert note.startswith("toy on 1.2.3 cpu: not measured with the present lock")
    assert "| toy | 1.0\\* |" in guest_tables.versions(root)
    assert [*tables.problems(Repository(root))] == []
    measure(root)
    assert [*ran(root)] == ["2.0", "1.0"]
    program = root / "guest_tests/check_toy.py"
    program.write_text(program.read_text().replace("== 42", "== 41"))
    measure(root)
    assert result(root).version == "2.0"


@needs_isolation
def test_where_none_works_the_reason_is_kept_and_the_search_ends(root, mirror):
    mirror.add(*(toy(f"{n}.0", code="raise ImportError('a | <b>')") for n in range(1, 7)))
    mirror.days[product.WHEELS["jax"].package.filename] = "2024-01-01"
    measure(root)
    assert (result(root).version, [*result(root).failed]) == (None, ["6.0", "5.0", "4.0"])
    row = "| toy | 1.2.3 | `6.0 does not import: ImportError: a \\| <b>` |"
    assert row in guest_tables.none_works(root)


@needs_isolation
@pytest.mark.parametrize("refused", ["toy", "helper", "helper-1.0-py3-none-any.whl"])
def test_refused_package_gives_no_cell(root, mirror, refused):
    mirror.add(toy("1.0"), toy("2.0", ["helper"]), packages.wheel("helper", "1.0"))
    mirror.errors[refused] = 403
    tally = measure(root)
    assert (tally.passed, tally.failed) == ([], [])
    assert "toy on 1.2.3 cpu: NOT RUN, the index refuses" in tally.not_run[0]
    assert not Repository(root).guests.exists()


def test_nothing_starts_when_the_time_is_up(root):
    assert measure(root, seconds=0).not_run == ["guests on 1.2.3 cpu: NOT RUN, out of time"]


def test_nothing_runs_with_the_network(root, mirror, monkeypatch):
    mirror.add(toy("1.0"))
    monkeypatch.setattr(isolation, "without_network", lambda: ())
    assert "only with no network" in measure(root).failed[0]
    assert ran(root) == {}


def test_edited_and_stray_tables_are_problems(root):
    table = guests.Table(LINE, "cpu", packages.PYTHON, {}, {"toy": guests.Result("1", "", "", "1")})
    folder = Repository(root).guests
    files.write_text(guests.path_of(LINE, "cpu", folder), table.dumps().replace('"1"', '"2"'))
    files.write_text(guests.path_of("0.9", "cpu", folder), replace(table, line="0.9").dumps())
    stray, edited = tables.problems(Repository(root))
    assert "0.9/cpu.json comes from nothing" in stray
    assert "1.2.3/cpu.json" in edited


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("[other]", "other has no program guest_tests/check_other.py"),
        ("[Toy]", "a name in lower case"),
        ('[toy]\nreleases = "3"', "expected a bound such as >=3"),
        ('[toy]\nprogram = "../x.py"', "the name of a Python file"),
        ('[toy]\ntargets = ["gpu"]', "targets"),
        ("[toy]\nfrom_line = 0.4", "from_line"),
    ],
)
def test_bad_entry(root, text, said):
    files.write_text(root / entries.FILE, text)
    with pytest.raises(UsageError, match=said):
        entries.read(root)


def test_guests_are_in_no_lock_and_every_program_has_an_entry():
    every, catalog = entries.read(product.ROOT), Repository(product.ROOT).catalog
    assert {x.program for x in every.values()} == {*(product.ROOT / entries.PROGRAMS).glob("*.py")}
    for line in catalog.lines():
        assert not every.keys() & catalog.record(line, "cpu").first.versions.keys()
