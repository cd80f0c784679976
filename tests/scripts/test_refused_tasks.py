"""The maintainers' tasks go on when the index refuses a wheel, and excuse nothing else."""

import datetime
import sys

import pytest
from support import packages, product, tools
from support.checkout import CUDNN, LIBTPU

from jaxlock._util import files
from jaxlock.errors import JaxlockError
from jaxlock.evidence import Proof
from jaxlock.export.colab import solve as colab_solve
from jaxlock.export.colab.overlay import Overlay
from jaxlock.registry import fetch, sources
from jaxlock.registry.refusal import Refused
from jaxlock.smoke.result import Result
from jaxlock.smoke.runner import Report
from scripts import check, curate, lock, prove, release, revalidate, weekly, whole_folder
from scripts.colab import replica
from scripts.curate.draft import draft
from scripts.pipeline import proofs
from scripts.pipeline.repository import Repository
from scripts.prove import measure as really_prove

FILE = LIBTPU.package.filename


def relock(root, upgrade=None):
    lock.lock(Repository(root), None, upgrade)


def flax_of(root, line="1.2.3"):
    records = Repository(root).read_line(line).records
    return {target: record.first.versions["flax"] for target, record in records.items()}


@pytest.fixture
def really_installing(accelerated, monkeypatch):
    """Every install is real. The tiny packages cannot run the suite, so that is taken to pass."""

    def smoke(env, *_):
        facts = {"devices": {"platform": "cpu", "count": 8}}
        passed = (Result("core/test_it.py::test_it", "passed"),)
        return Report(env.target(), env.platform, Repository(accelerated).suite, {}, passed, facts)

    monkeypatch.setattr(prove, "measure", really_prove)
    monkeypatch.setattr(prove, "smoke", smoke)
    monkeypatch.setattr(proofs, "smoke", smoke)


@pytest.mark.parametrize("refused", ["libtpu", FILE])
def test_lock_leaves_the_refused_target_behind_until_it_is_served(
    accelerated, mirror, capsys, refused
):
    before = whole_folder.contents(accelerated / "lockfiles/1.2.3/tpu")
    mirror.add(packages.wheel("flax", "2.0"), packages.wheel("rlax", "0.1"))
    mirror.errors[refused] = 403
    stack = 'pypi = ["jax=={jax}", "flax>=2", "rlax"]\nconda = []\n'
    files.write_text(accelerated / "envs/stack.toml", stack)
    relock(accelerated)
    assert f"1.2.3 tpu: NOT RUN, the index refuses {refused}\n" in capsys.readouterr().out
    assert flax_of(accelerated) == {"cpu": "2.0", "cuda12": "2.0", "tpu": "1.0"}
    assert whole_folder.contents(accelerated / "lockfiles/1.2.3/tpu") == before
    assert check.problems(Repository(accelerated)) == []
    assert "1.2.3 tpu is missing or behind" in check.notes(Repository(accelerated))[0]

    files.write_text(accelerated / "envs/stack.toml", stack.replace("rlax", "rlax<9"))
    assert "tpu/record.json is stale" in "".join(check.problems(Repository(accelerated)))
    files.write_text(accelerated / "envs/stack.toml", stack)

    mirror.errors.clear()
    for name, version in (("tpu", "1.0"), ("cpu", "2.0")):
        code = f"import flax; assert flax.__version__ == '{version}'"
        tools.outside_pixi(accelerated, tools.pixi(), "run", "-e", name, "python", "-c", code)
    assert "--target tpu" in tools.outside_pixi(
        accelerated, tools.pixi(), "run", "-e", "tpu", "smoke"
    )

    relock(accelerated)
    assert set(flax_of(accelerated).values()) == {"2.0"}
    assert check.problems(Repository(accelerated)) + check.notes(Repository(accelerated)) == []


def test_record_that_solves_and_cannot_be_proven_is_not_published(accelerated, mirror, monkeypatch):
    def measure(record, *_):
        if record.target == "cuda12":
            raise Refused([CUDNN.package.filename])
        return Proof("ran", Repository(accelerated).suite)

    monkeypatch.setattr(prove, "measure", measure)
    mirror.add(packages.wheel("flax", "2.0"))
    relock(accelerated, ["flax"])
    assert flax_of(accelerated) == {"cpu": "2.0", "cuda12": "1.0", "tpu": "2.0"}
    assert check.problems(Repository(accelerated)) == []


@pytest.mark.parametrize("status", [401, 404, 500])
def test_lock_fails_on_any_other_answer(accelerated, mirror, status):
    mirror.add(packages.wheel("flax", "2.0"))
    mirror.errors["libtpu"] = status
    before = whole_folder.contents(accelerated / "lockfiles")
    with pytest.raises(JaxlockError, match="cannot solve tpu"):
        relock(accelerated, ["flax"])
    assert whole_folder.contents(accelerated / "lockfiles") == before


def test_refusal_on_the_cpu_stops_its_line_and_no_other(accelerated, mirror):
    lines = accelerated / "envs" / "lines"
    for version, needs in (("1.3.0", ["blocked"]), ("1.0.0", [])):
        mirror.add(packages.wheel("jax", version, needs))
        files.write_text(
            lines / f"{version}.toml",
            (lines / "1.2.3.toml").read_text().replace(', "cuda12", "tpu"', ""),
        )
    mirror.errors["blocked"] = 403
    with pytest.raises(JaxlockError, match=r"1\.3\.0: NOT RUN, the index refuses blocked"):
        relock(accelerated)
    assert Repository(accelerated).catalog.lines() == ["1.2.3", "1.0.0"]


def test_colab_file_is_kept_when_its_wheel_is_refused(accelerated, monkeypatch):
    def solve(record, rules, name, runtime, kind):
        return Overlay(name, kind, colab_solve.inputs(record, rules, runtime))

    def proof(line, overlay, repository):
        if overlay.kind in refused:
            raise Refused([FILE])
        return Proof("ran", repository.suite)

    monkeypatch.setattr(colab_solve, "solve", solve)
    monkeypatch.setattr(replica, "proof", proof)
    runtime = (product.ROOT / "envs/colab/latest.toml").read_text()
    with (accelerated / "envs/lines/1.2.3.toml").open("a") as line:
        line.write('colab = ["latest"]\n')
    inputs = []
    for refused in ([], ["tpu"]):
        text = runtime.replace('glibc = "', 'glibc = "9') if refused else runtime
        files.write_text(accelerated / "envs/colab/latest.toml", text)
        relock(accelerated)
        assert check.problems(Repository(accelerated)) == []
        inputs.append({o.kind: o.inputs for o in Repository(accelerated).read_line("1.2.3").colab})
    assert [kind for kind in inputs[0] if inputs[0][kind] == inputs[1][kind]] == ["tpu"]
    kept = (accelerated / "lockfiles/1.2.3/colab/requirements-tpu.txt").read_text()
    assert "the index refused a package" in kept


def test_quiet_week_names_what_it_could_not_fetch(accelerated, mirror):
    mirror.errors["libtpu"] = 403
    before = whole_folder.contents(accelerated)
    report, passed = weekly.weekly(accelerated)
    assert passed, report
    assert "1.2.3 tpu: NOT RUN, the index refuses libtpu" in report
    assert f"downloading every locked file: NOT RUN, the index refuses {FILE}" in report
    assert whole_folder.contents(accelerated) == before

    mirror.remove("pytest")
    report, passed = weekly.weekly(accelerated)
    assert (passed, "pytest-1.0-py3-none-any.whl" in report) == (False, True)


def test_new_line_lacks_a_refused_target_only_if_curated_so(accelerated, mirror):
    demands = ["jaxlib", 'libtpu; extra == "tpu"', 'jax-cuda12-plugin; extra == "cuda12"']
    for name, needs in (("jax", demands), ("jaxlib", []), ("jax-cuda12-plugin", [])):
        mirror.add(built := packages.wheel(name, "1.3.0", needs))
        mirror.days[built.package.filename] = datetime.date.today().isoformat()
    mirror.errors = dict.fromkeys(["libtpu", "jax-cuda12-plugin"], 403)
    before = whole_folder.contents(accelerated / "lockfiles/1.2.3/tpu")
    report, passed = weekly.weekly(accelerated)
    assert passed, report
    assert "cuda12 cannot be locked: the index refuses jax-cuda12-plugin" in report
    assert Repository(accelerated).catalog.lines() == ["1.2.3"]

    repository = Repository(accelerated)
    found = curate.curated(repository, "1.3.0", draft(repository.envs, "1.3.0", None))
    curate.publish(repository, "1.3.0", *found)
    assert flax_of(accelerated, "1.3.0") == {"cpu": "1.0"}
    assert whole_folder.contents(accelerated / "lockfiles/1.2.3/tpu") == before
    assert check.problems(Repository(accelerated)) == []

    mirror.errors.clear()
    assert "# tpu is line 1.2.3's" in (accelerated / "pixi.toml").read_text()
    said = tools.outside_pixi(accelerated, tools.pixi(), "run", "-e", "tpu", "smoke")
    assert "--line 1.2.3 --target tpu" in said

    relock(accelerated)
    assert [*flax_of(accelerated, "1.3.0")] == ["cpu", "cuda12", "tpu"]
    assert check.problems(Repository(accelerated)) + check.notes(Repository(accelerated)) == []


@pytest.fixture
def revalidated(accelerated, really_installing, monkeypatch, capsys):
    def call(*arguments):
        monkeypatch.setattr(revalidate, "ROOT", accelerated)
        monkeypatch.setattr(sys, "argv", ["revalidate", *arguments])
        capsys.readouterr()
        return revalidate.main(), capsys.readouterr().out

    return call


@pytest.mark.parametrize("refused", ["libtpu", FILE])
def test_revalidate_prints_a_refusal_as_not_run(revalidated, mirror, refused):
    mirror.errors[refused] = 403
    status, printed = revalidated()
    for route in ("jaxlock", "pixi"):
        assert f"1.2.3 cuda12 by {route}: loaded\n" in printed
        assert f"1.2.3 tpu by {route}: NOT RUN, the index refuses {FILE}\n" in printed
    assert (status, printed.splitlines()[-1]) == (0, "4 passed, 0 failed, 2 not run")


def swap_libtpu(mirror):
    mirror.files[FILE] = LIBTPU.data.replace(b"xxxx", b"yyyy")


@pytest.mark.parametrize(
    "fault",
    [
        swap_libtpu,
        lambda mirror: mirror.remove("libtpu"),
        lambda mirror: mirror.errors.update(libtpu=401),
        lambda mirror: mirror.errors.update({FILE: 500}),
        lambda mirror: mirror.errors.update(libtpu=403, flax=404),
        lambda mirror: mirror.errors.update({each.package.name: 403 for each in mirror.built}),
    ],
    ids=["swapped", "deleted", "no login", "server error", "another is gone", "all forbidden"],
)
def test_revalidate_excuses_no_other_failure(revalidated, mirror, fault):
    fault(mirror)
    status, printed = revalidated("--target", "tpu")
    assert (status, printed.splitlines()[-1]) == (1, "0 passed, 2 failed, 0 not run")


def test_failing_test_is_a_failure_beside_a_refusal(revalidated, mirror, monkeypatch):
    def smoke(*_):
        raise JaxlockError("assert 403 == 200: the index refuses libtpu.whl")

    monkeypatch.setattr(prove, "smoke", smoke)
    mirror.errors["libtpu"] = 403
    status, printed = revalidated("--route", "jaxlock")
    assert (status, printed.splitlines()[-1]) == (1, "0 passed, 2 failed, 1 not run")


def test_release_leaves_out_the_exports_that_need_the_refused_address(
    accelerated, mirror, tmp_path, capsys
):
    mirror.errors["libtpu"] = 403
    release.write_exports(Repository(accelerated).catalog.record("1.2.3", "tpu"), tmp_path / "out")
    written = sorted(path.name for path in (tmp_path / "out").iterdir())
    assert written == ["jax-1.2.3-tpu.cdx.json", "jax-1.2.3-tpu.requirements.txt"]
    assert capsys.readouterr().out.count(f"NOT RUN, the index refuses {FILE}") == 3


def test_another_index_makes_up_for_one_that_refuses(mirror, tmp_path):
    mirror.errors["libtpu"] = 403
    (tmp_path / FILE).write_bytes(LIBTPU.data)
    with pytest.raises(Refused, match=FILE):
        fetch.locate([LIBTPU.package], sources.Sources((mirror.index,)))
    both = sources.Sources((mirror.index,), (tmp_path.as_uri(),))
    assert [*fetch.locate([LIBTPU.package], both).values()] == [(tmp_path / FILE).as_uri()]
