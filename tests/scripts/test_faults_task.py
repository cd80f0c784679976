"""`pixi run faults` on described releases, and what `check` says of its results."""

import contextlib
from types import SimpleNamespace

import pytest
from support import ledger

from jaxlock._util import files, sealed
from jaxlock.errors import JaxlockError
from jaxlock.smoke.result import Result
from scripts import weekly
from scripts.faults import edges, numerics, trials

NARROW, WIDE = "--xla_a=narrow", "--xla_a=wide"
#: By release and fault, the fixes that cure it.
FAULTY = {
    "1.1": {"bad-sums": [NARROW, WIDE]},
    "1.2": {"bad-sums": [WIDE], "bad-signs": []},
    "1.3": {},
    "1.4": {"bad-sums": []},
}


class Bench:
    def __init__(self, release):
        self.versions, self.fixes = {"jax": release, "jaxlib": release}, {}

    def use_fixes(self, fixes, _):
        self.fixes = fixes

    def programs(self, faults):
        release = self.versions["jax"]

        def outcome(name):
            if (release, name) == ("1.1", "bad-signs"):
                return "skipped"
            cures = FAULTY[release].get(name)
            return "passed" if cures is None or self.fixes.get(name) in cures else "failed"

        return {key: Result(key, outcome(fault.name)) for key, fault in faults.items()}


@pytest.fixture
def task(tmp_path, home, monkeypatch):
    root, installed = tmp_path / "checkout", []
    folder = root / "src" / "jaxlock" / "faults"
    ledger.write(folder, tmp_path / "unused.json", fix=f'{NARROW}", "{WIDE}')
    for name in ("bad_sums", "bad_signs"):
        files.write_text(root / edges.PROGRAMS / f"{name}.py", "")

    def opened(_, release):
        installed.append(release)
        return contextlib.nullcontext(Bench(release))

    def measure(*releases, again=()):
        installed.clear()
        edges.measure(root, None, releases, again)
        return edges.read(root)

    monkeypatch.setattr(trials, "opened", opened)
    return SimpleNamespace(root=root, folder=folder, measure=measure, installed=installed)


def test_each_release_gets_the_first_fix_that_cures_it(task):
    known = task.measure(*FAULTY)
    sums, signs = (known.measurements.faults[name] for name in ("bad-sums", "bad-signs"))
    assert sums.faulty == {"1.1": NARROW, "1.2": WIDE, "1.4": ""}
    assert (signs.faulty, signs.unable) == ({"1.2": ""}, ("1.1",))
    assert known.extent(known.faults["bad-sums"]) == "jax 1.1 to 1.2, 1.4"


def test_only_new_releases_and_changed_programs_run_again(task):
    task.measure("1.1", "1.2")
    assert "1.4" in task.measure("1.1", "1.2", "1.4").measurements.faults["bad-sums"].faulty
    assert task.installed == ["1.4"]
    (task.root / edges.PROGRAMS / "bad_signs.py").write_text("# edited")
    assert [*edges.stale(task.root, edges.read(task.root))] == ["bad-signs"]
    known = task.measure("1.1", "1.2", "1.4")
    assert (len(task.installed), edges.stale(task.root, known)) == (3, {})
    assert known.measurements.faults["bad-sums"].faulty["1.1"] == NARROW


def test_named_release_runs_again_after_an_edit_to_the_plugin(task, monkeypatch):
    task.measure("1.1", "1.4")
    monkeypatch.setitem(FAULTY, "1.4", {})
    monkeypatch.setattr(edges, "plugin", SimpleNamespace(__file__=__file__))
    known = task.measure("1.1", "1.4", again=["1.4"])
    assert (task.installed, [*known.measurements.faults["bad-sums"].faulty]) == (["1.4"], ["1.1"])


def test_fixes_that_contradict_each_other_are_refused(task, monkeypatch):
    path = task.folder / "cpu.toml"
    path.write_text(path.read_text() + f'fixes = ["{NARROW}"]\n')
    monkeypatch.setitem(FAULTY["1.2"], "bad-signs", [NARROW])
    with pytest.raises(JaxlockError, match="different values to --xla_a"):
        task.measure("1.2")


@pytest.mark.parametrize(
    ("failed", "cured", "is_explained"),
    [
        ("sign-1", "sum-1", True),
        ("product-1", "sum-1", False),
        ("sum-2", "sum-1", False),
        ("sign-1", "product-1", False),
    ],
)
def test_every_numerical_failure_needs_an_entry(task, failed, cured, is_explained):
    known = task.measure("1.2")
    tests = ({f"numerics/test_programs.py::test[{name}]": "wrong"} for name in (failed, cured))
    runs = numerics.Runs({"1.2": numerics.Run("", True, (), 1, 0, *tests)})
    files.write_text(task.root / numerics.FILE, sealed.dumps(runs))
    assert (not [*numerics.unexplained(task.root, known)]) is is_explained


def test_weekly_reports_the_faults_of_a_new_release(task, monkeypatch):
    task.measure("1.1")
    monkeypatch.setattr(weekly, "Repository", lambda root: root)
    monkeypatch.setattr(weekly.fault_task, "measure", lambda *_: task.measure("1.1", "1.2"))
    weekly.measure_faults(task.root, found := [])
    assert found == ["jax 1.2: bad-sums (cured), bad-signs (no cure)"]
