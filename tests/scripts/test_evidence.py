"""A proof says which suite it is from, and outlives an edit to the suite."""

import json
import shutil
import sys
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import product

from jaxlock._util import files
from jaxlock._util.cache import cache_dir
from jaxlock.errors import JaxlockError
from jaxlock.evidence import LEVELS, Evidence, Proof
from jaxlock.install import install
from jaxlock.install.origin import Origin
from jaxlock.registry import sources
from jaxlock.registry.refusal import Refused
from jaxlock.smoke import suite
from scripts import check, lock, prove, release, weekly, whole_folder
from scripts.pipeline.repository import Repository

H100 = Proof("ran", "old", "1 x NVIDIA H100")


def test_lower_level_of_a_new_suite_keeps_the_higher_one_beside_it(tmp_path):
    evidence = Evidence("record", {"linux-64": H100})
    assert evidence.with_proof("linux-64", Proof("compiled", "old")) == evidence
    for name in ("new", "newer"):
        evidence = evidence.with_proof("linux-64", Proof("compiled", name))
    files.write_text(tmp_path / "evidence.json", evidence.dumps())
    proof = Evidence.read(tmp_path / "evidence.json").platforms["linux-64"]
    assert proof == Proof("compiled", "newer", earlier=H100)
    assert proof.followed_by(Proof("ran", "newer")) == Proof("ran", "newer")


@settings(derandomize=True, database=None)
@given(st.lists(st.builds(Proof, st.sampled_from(LEVELS[1:]), st.sampled_from("abc")), min_size=1))
def test_no_order_of_runs_loses_the_highest_level_or_restamps_a_proof(runs):
    proof = Proof("locked")
    for run in runs:
        proof = proof.followed_by(run)
    assert proof.suite == runs[-1].suite
    assert proof.highest.level == max((run.level for run in runs), key=LEVELS.index)
    assert replace(proof, earlier=None) in runs
    assert proof.earlier in [None, *runs]


def test_run_on_a_device_keeps_what_the_compilers_showed():
    defects = {"compilers/test_compile.py::test_qr_and_fft[V100]": "ValueError"}
    compiled = Proof("compiled", "suite", compiled_for=("v4",), defects=defects)
    assert compiled.followed_by(Proof("ran", "suite")) == replace(compiled, level="ran")
    assert compiled.followed_by(Proof("ran", "new")) == Proof("ran", "new", defects=defects)


def test_list_marks_the_proofs_of_an_earlier_suite(tiny_product, home, tmp_path):
    data = shutil.copytree(tiny_product, tmp_path / "product") / "jaxlock" / "data"
    now = suite.digest(data / "smoke_tests")
    shown = {"cpu": Proof("ran", now), "cuda12": Proof("compiled", now, earlier=H100)}
    for target, proof in shown.items():
        evidence = Evidence("record", {product.HERE: proof})
        files.write_text(data / "lockfiles/1.2.3" / target / "evidence.json", evidence.dumps())
    jaxlock = product.Command(PYTHONPATH=str(tmp_path / "product"))

    def listed():
        rows = [row.split(maxsplit=3)[3] for row in jaxlock("list").splitlines()[1:3]]
        return rows, jaxlock("list", "--json").json

    rows, report = listed()
    assert rows == ["ran", "compiled, ran*"]
    assert report["lines"][0]["targets"]["cuda12"] == {product.HERE: "ran"}
    assert report["earlier_suite"] == {"1.2.3": {"cuda12": [product.HERE]}}

    files.write_text(data / "smoke_tests" / "core" / "test_more.py", "# A comment.\n")
    rows, report = listed()
    assert rows == ["ran*", "compiled*, ran*"]
    assert [*report["earlier_suite"]["1.2.3"]] == ["cpu", "cuda12"]
    assert "earlier version of the smoke tests" in jaxlock("list")


@pytest.fixture
def edited(accelerated, monkeypatch):
    """Its suite has gained a comment since every target ran, and libtpu is refused."""

    def measure(record, *_):
        if record.target == "tpu":
            raise Refused(["libtpu"])
        level = "ran" if record.target == "cpu" else "compiled"
        return Proof(level, Repository(accelerated).suite)

    with (accelerated / "smoke_tests/core/test_it.py").open("a") as test:
        test.write("# A comment.\n")
    monkeypatch.setattr(prove, "measure", measure)
    return accelerated


@pytest.fixture
def proved(edited, monkeypatch, capsys):
    def call(*arguments):
        monkeypatch.setattr(prove, "ROOT", edited)
        monkeypatch.setattr(sys, "argv", ["prove", *arguments])
        capsys.readouterr()
        return prove.main(), capsys.readouterr().out.replace(f" on {product.HERE}", "").splitlines()

    return call


def test_edit_to_the_suite_gives_a_note_and_lock_proves_nothing_again(edited):
    before = whole_folder.contents(edited / "lockfiles")
    assert check.problems(Repository(edited)) == []
    (note,) = check.notes(Repository(edited))
    assert note.endswith("renews:\n  cpu: 1.2.3\n  cuda12: 1.2.3\n  tpu: 1.2.3")
    lock.lock(Repository(edited), None, None)
    assert whole_folder.contents(edited / "lockfiles") == before


def test_edit_to_the_real_suite_leaves_every_committed_file_current():
    repository = Repository(product.ROOT)
    repository.suite = "sha256:another"
    assert check.problems(repository) == []
    assert f"cpu: {', '.join(repository.catalog.lines())}" in "".join(check.notes(repository))


def test_stale_proofs_are_renewed_one_by_one(edited, proved):
    tpu = whole_folder.contents(edited / "lockfiles/1.2.3/tpu")
    old = Repository(edited).catalog.evidence("1.2.3", "cuda12").platforms[product.HERE]
    with pytest.raises(JaxlockError, match=r"have not run on the CPU of 1\.2\.3"):
        release.require_current_cpu_evidence(Repository(edited))

    assert proved("--stale", "--target", "cpu")[1][0] == "1.2.3 cpu: ran"
    release.require_current_cpu_evidence(Repository(edited))
    not_run = "1.2.3 tpu: NOT RUN, the index refuses libtpu"
    assert proved("--stale") == (
        0,
        ["1.2.3 cuda12: compiled", not_run, "1 passed, 0 failed, 1 not run"],
    )
    assert proved("1.2.3", "tpu") == (1, [not_run, "0 passed, 0 failed, 1 not run"])
    assert whole_folder.contents(edited / "lockfiles/1.2.3/tpu") == tpu
    new = Repository(edited).catalog.evidence("1.2.3", "cuda12").platforms[product.HERE]
    assert (new.level, new.suite, new.earlier) == ("compiled", Repository(edited).suite, old)
    assert check.problems(Repository(edited)) == []


@pytest.mark.parametrize(("room", "kept"), [(0, ["flax", "nvidia"]), (10**18, ["flax"])])
def test_nvidias_wheels_leave_the_cache_when_the_disk_is_full(
    edited, proved, monkeypatch, tmp_path, room, kept
):
    record = Repository(edited).catalog.record("1.2.3", "cuda12")
    install(tmp_path / "env", record, Origin(sources.public()))
    monkeypatch.setattr(prove, "_ROOM", room)
    assert proved("1.2.3", "cuda")[0] == 0
    unpacked = [path.name for path in cache_dir().glob("uv/archive*/*/*")]
    assert [name for name in ("flax", "nvidia") if name in " ".join(unpacked)] == kept


def test_failure_under_the_new_suite_stays_a_failure(edited, proved, monkeypatch):
    def measure(record, *_):
        raise JaxlockError(f"{record.target} failed its smoke tests")

    monkeypatch.setattr(prove, "measure", measure)
    before = whole_folder.contents(edited / "lockfiles")
    status, printed = proved("--stale")
    assert (status, printed[-1]) == (1, "0 passed, 3 failed, 0 not run")
    assert whole_folder.contents(edited / "lockfiles") == before


def test_weekly_renews_stale_proofs(edited):
    report, passed = weekly.weekly(edited)
    assert passed, report
    assert f"1.2.3 tpu on {product.HERE}: NOT RUN" in report
    assert check.notes(Repository(edited))[0].endswith("renews:\n  tpu: 1.2.3")


def test_proof_from_another_platform_outlives_the_edit_and_not_the_record():
    record = replace(
        product.record(), platforms=dict.fromkeys(["osx-arm64"], product.record().first)
    )
    old = Evidence(record.digest, {"osx-arm64": Proof("ran", "old")})
    assert prove.carried_over(record, old) == old
    changed = prove.carried_over(replace(record, driver="1"), old)
    assert json.loads(changed.dumps())["platforms"] == {"osx-arm64": {"level": "locked"}}
