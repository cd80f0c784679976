"""`pixi run changes`, on releases whose results are made up. tests/slow/ runs real programs."""

import math
import shutil
from types import SimpleNamespace

import pytest
from packaging.version import Version
from support.product import ROOT

from jaxlock.errors import UsageError
from jaxlock.measured import change_table, changes
from jaxlock.measured.changes import Behaviour
from scripts import weekly
from scripts.changes import judging, programs, task
from scripts.changes.coverage import read_coverage
from scripts.changes.programs import Name, Program
from scripts.docs import change_tables

SINE = Program("jax.numpy.sin", "jax.numpy.sin(x)", "float32")
#: Each release of JAX with its Optax, oldest first.
OPTAX = {"1.0": "0.1", "1.1": "0.1", "1.2": "0.4", "1.3": "0.4", "1.4": "0.4", "2.0": "0.5"}


def value(*numbers, dtype="float32", container=""):
    leaf = {"path": "", "dtype": dtype, "shape": [len(numbers)], "values": numbers}
    return {"container": container, "leaves": [leaf]}


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (value(1.0, 0.0), value(1.00001, 1e-7), None),
        (value(1.0, dtype="bfloat16"), value(1.02, dtype="bfloat16"), None),
        (value(math.nan, math.inf), value(math.nan, math.inf), None),
        (value(1.0), value(1.02), "gives other values"),
        (value(1e30, 1.0, 2.0), value(1e30, 1.0, 2.1), "gives other values"),
        (value(2**24, dtype="int32"), value(2**24 + 1, dtype="int32"), "gives other values"),
        (value(1.0, 2.0), value(1.0, math.nan), "gives NaN in place of a number"),
        (value(1.0), value(1, dtype="int32"), "gives int32 in place of float32"),
        (value(1.0), value(1.0, 1.0), "gives another shape"),
        (value(container="list"), value(container="tuple"), "gives a tuple in place of a list"),
        (value(1.0), {"error": "TypeError: no"}, "raises TypeError"),
    ],
)
def test_only_what_rounding_cannot_do_is_a_difference(old, new, words):
    found = judging.difference(SINE, old, new)
    assert (found and found.words) == words


class Releases:
    """Stands in for the catalog and the runner. `result` says what each program gives."""

    def __init__(self, names, result, lines=("2.0", "1.3", "1.0")):
        self._names, self._result, self._lines = names, result, lines
        self._ran = set()

    def lines(self):
        return [*self._lines]

    def releases(self):
        return [*OPTAX][::-1]

    def versions(self, jax):
        return {"jaxlib": jax, "optax": OPTAX[jax]}

    def outline(self, jax):
        return SimpleNamespace(first=SimpleNamespace(versions=self.versions(jax)))

    def releases_of(self, library):
        return ["0.1", "0.2", "0.3", "0.4", "0.5"]

    def names(self, line, modules):
        return [
            x if isinstance(x, Name) else Name(x, "function", ("x",), (), x) for x in self._names
        ]

    def run(self, stack, wanted, jit):
        optax = stack.version or OPTAX[stack.jax]
        self._ran |= {(stack, each, jit) for each in wanted}
        setting = SimpleNamespace(jax=float(stack.jax), optax=float(optax), jit=jit)
        return {each: self._result(each, setting) for each in wanted}

    def recall(self, stack, wanted, jit):
        return self.run(stack, [x for x in wanted if (stack, x, jit) in self._ran], jit)


@pytest.fixture
def root(tmp_path):
    shutil.copytree(ROOT / programs.FOLDER, tmp_path / programs.FOLDER)
    return tmp_path


def measure(root, names, result):
    releases = Releases(names, result)
    task.write(root, releases, releases)
    return change_table.read(root)


def test_functions_that_change_alike_share_a_row_at_their_release(root):
    def result(program, on):
        is_kept = on.jax >= 1.2 and program.inputs == "int32" and "sin" not in program.text
        return value(1, dtype="int32" if is_kept else "float32")

    alias = Name("flax.linen.floor", "function", ("x",), (), "jax.numpy.floor")
    (row,) = measure(root, ["jax.numpy.floor", "jax.numpy.ceil", "jax.numpy.sin", alias], result)
    assert (row.package, row.last_old, row.since) == ("jax", "1.1", "1.2")
    assert row.functions == ("jax.numpy.ceil", "jax.numpy.floor")
    assert (row.now, row.only_for) == ("gives int32 in place of float32", "for integers")
    assert row.aliases == {"jax.numpy.floor": ("flax.linen.floor",)}
    assert "`jax.numpy.ceil`, `floor` | gives int32" in change_tables.listing(root)


def test_two_changes_between_the_same_lines_are_both_found(root):
    rows = measure(root, ["jax.numpy.sin"], lambda _, on: value(min(on.jax, 1.2)))
    assert [(x.since, x.only_for) for x in rows] == [("1.1", ""), ("1.2", "")]


def test_a_change_that_was_undone_says_so(root):
    rows = measure(root, ["jax.numpy.sin"], lambda _, on: value(1 + (1.2 <= on.jax < 1.4)))
    assert [(x.since, x.undone_in, x.undoes) for x in rows] == [
        ("1.2", "1.4", ""),
        ("1.4", "", "1.2"),
    ]


@pytest.mark.parametrize(
    "result",
    [
        lambda _, on: value(1.0) if on.jax > 1.2 else {"error": "absent"},
        lambda _, on: value(1.0) if on.jax < 1.2 else {"error": "absent"},
        lambda _, on: value(1.0) if on.jax > 1.2 else {"error": "TypeError: not for booleans"},
        lambda _, on: value(1.0) if on.jax < 1.2 else {"error": "TypeError: unexpected keyword"},
        lambda _, on: value(1.0 if on.jit else on.jax),
    ],
    ids=["added", "removed", "accepts more", "keyword removed", "only without jit"],
)
def test_these_are_no_changes(root, result):
    assert measure(root, ["jax.numpy.sin"], result) == ()


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        (lambda _, on: value(1 + (on.optax >= 0.3)), ("optax", "0.2", "0.3")),
        (lambda _, on: value(1 + (on.jax >= 1.2)), ("jax", "1.1", "1.2")),
        (
            lambda _, on: {"error": "unimportable"} if on.optax == 0.2 else value(on.optax >= 0.3),
            ("optax", "0.1", "0.3"),
        ),
        (
            lambda _, on: (
                {"error": "unimportable"}
                if on.optax < 0.4 and on.jax > 1.1
                else value(on.jax > 1.1)
            ),
            ("jax", "1.1", "1.2"),
        ),
    ],
    ids=["its own", "inherited", "a release that cannot run", "inherited, on the older JAX"],
)
def test_a_librarys_change_is_put_down_to_the_right_release(root, result, expected):
    (row,) = measure(root, ["optax.adam"], result)
    assert (row.package, row.last_old, row.since) == expected


def test_with_no_time_it_finds_the_lasting_changes_and_says_what_waits(root):
    def result(program, on):
        is_absent = "novel" in program.text and on.jax < 1.3
        return {"error": "absent"} if is_absent else value(on.jax > 1.3)

    releases = Releases(["jax.numpy.sin", "jax.numpy.novel"], result)
    task.write(root, releases, releases, seconds=0)
    (row,) = change_table.read(root)
    assert (row.since, row.functions) == ("1.4", ("jax.numpy.sin",))
    assert task.stale_lines(root, releases) == ["1.3"]


def test_a_new_name_is_covered_or_listed_with_a_reason(root):
    def result(program, _):
        return {"error": "TypeError: odd"} if "odd" in program.text else value(1.0)

    names = ["jax.numpy.novel", "jax.numpy.odd", "jax.numpy.empty"]
    measure(root, names, result)
    coverage = read_coverage(root)
    assert coverage.functions == {"jax.numpy": 1}
    assert coverage.uncovered == {
        "No pattern of arguments runs on any line": ("jax.numpy.odd",),
        "Their results are undefined": ("jax.numpy.empty",),
    }


def test_an_edit_to_a_helper_reruns_only_the_programs_that_use_it(root):
    adam = Program("optax.adam", "updates(optax.adam(0.1), x, y)", "float32")
    before, path = programs.Fingerprints(root), root / programs.FOLDER / "helpers.py"
    path.write_text(path.read_text().replace("count=4", "count=5"))
    after = programs.Fingerprints(root)
    assert (before(SINE) == after(SINE), before(adam) == after(adam)) == (True, False)


def test_check_and_weekly_notice_what_is_stale(root, monkeypatch):
    monkeypatch.setattr(changes, "written", dict)
    measure(root, ["jax.numpy.sin"], lambda _, on: value(on.jax > 1.2))
    repository = SimpleNamespace(root=root, catalog=Releases([], None))
    assert not [*task.problems(repository), *task.notes(repository)]
    assert not task.is_stale(root, repository.catalog)

    entry = Behaviour("Cosines differ", "1.3", ("jax.numpy.cos",), name="cosine")
    with monkeypatch.context() as patch:
        patch.setattr(changes, "written", lambda: {"cosine": entry})
        assert "cosine in changes.toml" in next(task.problems(repository))

    newer = SimpleNamespace(root=root, catalog=Releases([], None, ["2.0", "1.4", "1.3", "1.0"]))
    assert "has run on 1.4" in next(task.notes(newer))
    monkeypatch.setattr(weekly, "Repository", lambda _: newer)
    longer = Releases(["jax.numpy.tan"], lambda _, on: value(on.jax > 1.3), newer.catalog.lines())
    monkeypatch.setattr(task, "measure", lambda root: task.write(root, longer, longer))
    weekly.measure_changes(root, found := [])
    assert found == ["jax 1.4: jax.numpy.tan gives other values"]
    assert not task.is_stale(root, newer.catalog)

    table = root / change_table.FILE
    table.write_text(table.read_text().replace('"1.4"', '"2.0"'))
    with pytest.raises(UsageError, match="was edited"):
        next(task.problems(newer))

    with (root / programs.FOLDER / "inputs.py").open("a") as file:
        file.write("MORE = 1\n")
    assert "was not measured with change_programs/" in next(task.problems(newer))


def test_the_shipped_table_rests_on_enough_programs():
    coverage = read_coverage(ROOT)
    assert coverage.compared >= 1500
    assert all(Version(x.last_old) < Version(x.since) for x in change_table.read(ROOT))
