"""`lock` and `check`, with the real pixi as the solver. The smoke tests' verdict is given."""

import os
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import replace

import pytest
from support import checkout, packages, product

from jaxlock._util import files, swap
from jaxlock.errors import JaxlockError, UsageError
from jaxlock.evidence import Evidence, Proof
from scripts import check, lock, prove, whole_folder
from scripts.pipeline import envs
from scripts.pipeline.repository import Repository

HOLD = '[[holds]]\nrequirement = "{}"\nreason = "why"\ncheck = "core/test_it.py::test_it"\n'


def relock(root, upgrade=None):
    lock.lock(Repository(root), None, upgrade)


def versions(root, target="cpu"):
    record = Repository(root).catalog.record("1.2.3", target)
    return {wheel.name: wheel.version for wheel in record.on(product.HERE).wheels}


def append(path, text):
    path.write_text(path.read_text() + text)


def test_lock_writes_everything_and_no_address(root, capsys):
    relock(root)
    assert "+ jax-cuda12-plugin 1.2.3  [cuda12]" in capsys.readouterr().out
    assert versions(root) == {"flax": "1.0", "jax": "1.2.3", "jaxlib": "1.2.3"}
    assert 'flax = "==1.0"' in (root / "pixi.toml").read_text()
    assert "| 1.2.3 |" in (root / "README.md").read_text()
    assert check.problems(Repository(root)) == []


def test_relock_frees_only_what_changed(locked, mirror, capsys):
    before = whole_folder.contents(locked)
    mirror.add(packages.wheel("flax", "2.0"), packages.wheel("rlax", "0.1"))
    relock(locked)
    assert whole_folder.contents(locked) == before

    (locked / "envs/stack.toml").write_text('pypi = ["jax=={jax}", "flax", "rlax"]\nconda = []\n')
    relock(locked)
    assert (versions(locked)["flax"], versions(locked)["rlax"]) == ("1.0", "0.1")

    capsys.readouterr()
    relock(locked, ["flax"])
    assert "1.2.3:\n  ~ flax 1.0 -> 2.0\n" in capsys.readouterr().out


def test_targets_share_every_common_version(root, mirror):
    mirror.remove("jax-cuda12-plugin")
    mirror.add(
        packages.wheel("flax", "2.0"), packages.wheel("jax-cuda12-plugin", "1.2.3", ["flax<2"])
    )
    relock(root)
    assert versions(root)["flax"] == versions(root, "cuda12")["flax"] == "1.0"


def test_cutoff_chooses_versions_and_not_files(root, mirror):
    old, new = product.WHEELS["flax"], packages.wheel("flax", "2.0")
    rebuilt = replace(old, package=replace(old.package, filename="flax-1.0-1-py3-none-any.whl"))
    mirror.add(new, rebuilt)
    mirror.days = dict.fromkeys([new.package.filename, rebuilt.package.filename], "2025-01-01")
    append(root / "envs/lines/1.2.3.toml", "cutoff = 2024-12-31")
    relock(root)
    assert rebuilt.package.filename in (root / "lockfiles/1.2.3/cpu/record.json").read_text()


def test_conflict_is_named_and_the_old_lock_stays(locked):
    append(locked / "envs/lines/1.2.3.toml", HOLD.format("jaxlib<1"))
    before = whole_folder.contents(locked / "lockfiles")
    with pytest.raises(JaxlockError, match=r"(?s)cannot solve cpu.*jaxlib<1"):
        relock(locked)
    assert whole_folder.contents(locked / "lockfiles") == before


def test_failing_smoke_tests_leave_the_old_lock(locked, mirror, monkeypatch):
    def measure(record, *_):
        if record.target == "cuda12":
            raise JaxlockError("failed its smoke tests")
        return Proof("ran")

    mirror.add(packages.wheel("flax", "2.0"))
    monkeypatch.setattr(prove, "measure", measure)
    before = whole_folder.contents(locked)
    with pytest.raises(JaxlockError, match="smoke"):
        relock(locked, [])
    assert whole_folder.contents(locked) == before


def other_evidence(root):
    path = root / "lockfiles/1.2.3/cpu/evidence.json"
    path.write_text(replace(Evidence.read(path), record="sha256:other").dumps())


def never_installed(root):
    path = root / "lockfiles/1.2.3/cuda12/evidence.json"
    path.write_text(replace(Evidence.read(path), platforms={"linux-64": Proof("locked")}).dumps())


def edit(name, old, new):
    return lambda root: (root / name).write_text((root / name).read_text().replace(old, new))


DAMAGE = [
    (edit("pixi.toml", "==1.0", "==2.0"), "pixi.toml is stale or was edited"),
    (edit("README.md", "1.2.3", "9"), "README.md is stale"),
    (edit("lockfiles/1.2.3/cpu/requirements.txt", "==1.0", "==2"), "requirements.txt is stale"),
    (edit("lockfiles/1.2.3/cpu/record.json", '"1.0"', '"2.0"'), "record.json was edited"),
    (edit("lockfiles/1.2.3/cuda12/evidence.json", "ran", "loaded"), "evidence.json was edited"),
    (edit("lockfiles/1.2.3/cpu/conda-lock.yml", "${PYPI_FILES}", "https://x"), "holds an address"),
    (edit("envs/stack.toml", '"flax"', '"flax<9"'), "record.json is stale"),
    (edit("envs/tools.toml", '"pytest"]', '"pytest<9"]'), "tools/dev.json is stale"),
    (other_evidence, "belongs to another record"),
    (never_installed, "cuda12/evidence.json is only `locked` on linux-64"),
    (lambda root: next(root.glob("lockfiles/deferred/*/*.py")).write_text(""), ".py is stale or"),
    (lambda root: files.write_text(root / "lockfiles/deferred/x/y", ""), "deferred/x comes from"),
    (lambda root: (root / "lockfiles/1.2.3/cpu/record.json").unlink(), "record.json is missing"),
    (lambda root: (root / "lockfiles/1.2.3/notes").touch(), "notes is not a generated file"),
    (
        lambda root: (root / "envs/lines/1.2.3.toml").rename(root / "envs/lines/1.2.4.toml"),
        "delete",
    ),
]


def test_check_finds_each_kind_of_damage_with_no_request(locked, mirror, tmp_path):
    mirror.requests.clear()
    for number, (damage, message) in enumerate(DAMAGE):
        copy = shutil.copytree(locked, tmp_path / str(number))
        damage(copy)
        assert message in "\n".join(check.problems(Repository(copy)))
    assert mirror.requests == []


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("lines/1.2.3.toml", checkout.LINE.replace("glibc", "glbc"), "glbc: unknown key"),
        ("lines/1.2.3.toml", checkout.LINE.replace('"2.17"', "2.17"), "glibc: expected a string"),
        ("lines/1.2.3.toml", checkout.LINE + 'cutoff = "May"', "cutoff: expected a date"),
        (
            "lines/1.2.3.toml",
            checkout.LINE.replace("cuda12", "rocm"),
            "targets[1]: expected one of",
        ),
        (
            "lines/1.2.3.toml",
            checkout.LINE.replace("cuda12", "tpu"),
            "targets: envs/targets.toml has",
        ),
        ("lines/1.2.3.toml", checkout.LINE + HOLD.format("flax=1"), "holds[0].requirement"),
        (
            "lines/1.2.3.toml",
            checkout.LINE + HOLD.format("a").replace("::test_it", "::no"),
            "holds[0].check",
        ),
        ("lines/1.2.3.toml", checkout.LINE + 'colab = ["old"]', "colab: there is no"),
        ("lines/latest.toml", checkout.LINE, "the file's name must be a JAX release"),
        ("stack.toml", "pypi = []", "conda: missing"),
    ],
)
def test_mistake_in_envs_has_its_file_and_key(tmp_path, name, text, message):
    checkout.write(tmp_path)
    (tmp_path / "envs" / name).write_text(text)
    with pytest.raises(UsageError) as caught:
        envs.read(tmp_path)
    assert f"envs/{name}: {message}" in str(caught.value)


@pytest.mark.skipif(sys.platform == "win32", reason="has no swap in one step")
def test_kill_leaves_a_folder_old_or_new(tmp_path):
    folder = tmp_path / "line"
    files.write_text(folder / ".pixi" / "envs", "the user's")
    forever = (
        "import itertools, pathlib, sys; from scripts.whole_folder import replace\n"
        "for n in itertools.count():\n"
        "    replace(pathlib.Path(sys.argv[1]), {f'{k}/f': str(n) for k in range(9)})\n"
        "    print(flush=True)"
    )
    for attempt in range(12):
        command = [sys.executable, "-c", forever, folder]
        with subprocess.Popen(command, cwd=product.ROOT, stdout=subprocess.PIPE) as child:
            child.stdout.readline()
            time.sleep(attempt / 700)
            child.send_signal(signal.SIGKILL)
        found = whole_folder.contents(folder)
        assert (len(found), len(set(found.values()))) == (9, 1)
    swap.recover(folder)
    assert (os.listdir(tmp_path), (folder / ".pixi" / "envs").read_text()) == (
        ["line"],
        "the user's",
    )


def test_committed_files_are_current():
    assert check.problems(Repository(product.ROOT)) == []
