"""A run that is sent in raises the level of its own lock, and of nothing else."""

import sys
from dataclasses import replace

import pytest
from support import product

from jaxlock._util import files
from jaxlock.errors import handled
from jaxlock.evidence import Proof
from jaxlock.smoke.saved_run import Lock, SavedRun
from scripts import check, merge_evidence, prove, whole_folder
from scripts.pipeline.repository import Repository


@pytest.fixture
def checkout(root, monkeypatch, request):
    """Its CUDA target has compiled, and its README has the tables that a run may change."""

    def measure(record, *_):
        return Proof("ran" if record.target == "cpu" else "compiled", Repository(root).suite)

    blocks = (
        f"<!-- generated: {name} -->\n<!-- end -->\n" for name in ("targets", "suite-reports")
    )
    files.write_text(root / "README.md", "".join(blocks))
    monkeypatch.setattr(prove, "measure", measure)
    return request.getfixturevalue("locked")


@pytest.fixture
def on_gpu(checkout):
    repository = Repository(checkout)
    lock = Lock("1.2.3", repository.catalog.record("1.2.3", "cuda12").digest)
    proof = Proof("ran", repository.suite, "1 x NVIDIA H100", 51)
    return SavedRun("cuda12", product.HERE, {"jax": "1.2.3"}, proof, lock)


@pytest.fixture
def merge(checkout, tmp_path, monkeypatch, capsys):
    def call(*contents):
        paths = [tmp_path / f"run{n}.json" for n in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content if isinstance(content, bytes) else content.dumps().encode())
        monkeypatch.setattr(merge_evidence, "ROOT", checkout)
        monkeypatch.setattr(sys, "argv", ["merge-evidence", *map(str, paths)])
        return handled(merge_evidence.main), "".join(capsys.readouterr())

    return call


def proof_in(checkout):
    return Repository(checkout).catalog.evidence("1.2.3", "cuda12").platforms[product.HERE]


def test_proof_reaches_the_evidence_and_the_tables(checkout, merge, on_gpu):
    assert merge(on_gpu)[0] == 0
    assert proof_in(checkout) == on_gpu.proof
    assert "compiled" not in (checkout / "README.md").read_text()
    assert check.problems(Repository(checkout)) == []
    assert "which the evidence had" in merge(on_gpu)[1]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_file_that_windows_saved_again(checkout, merge, on_gpu, encoding):
    assert merge(on_gpu.dumps().replace("\n", "\r\n").encode(encoding))[0] == 0
    assert proof_in(checkout) == on_gpu.proof


def test_proof_of_another_suite_stands_beside_the_present_one(checkout, merge, on_gpu):
    before, older = proof_in(checkout), replace(on_gpu.proof, suite="sha256:older")
    merge(replace(on_gpu, proof=older))
    assert proof_in(checkout) == replace(before, earlier=older)


def test_emulated_run_lowers_no_level(checkout, merge, on_gpu):
    before = proof_in(checkout)
    merge(replace(on_gpu, proof=replace(on_gpu.proof, level="emulated", emulator="QEMU 10")))
    assert proof_in(checkout) == before


def test_report_on_the_suite_is_listed_and_raises_no_level(checkout, merge, on_gpu):
    before = whole_folder.contents(checkout / "lockfiles")
    assert "raises no lock's level" in merge(replace(on_gpu, lock=None, failed={"a": "b"}))[1]
    assert whole_folder.contents(checkout / "lockfiles") == before
    assert "| `1.2.3` | `1 x NVIDIA H100` | 51 | 1 |" in (checkout / "README.md").read_text()


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda run: replace(run, lock=Lock("1.2.3", "sha256:0")), "another lock"),
        (lambda run: replace(run, platform="win-64"), "another lock"),
        (lambda run: replace(run, target="tpu"), "which this checkout lacks"),
        (lambda run: replace(run, failed={"a": "b"}), "not the proof of a run that passed"),
        (lambda run: replace(run, proof=replace(run.proof, emulator="Wine")), "the emulator Wine"),
        (lambda run: replace(run, versions={"jax": "https://example.invalid"}), "an address"),
        (lambda run: run.dumps().replace("51", "52").encode(), "run1.json"),
        (lambda run: run.dumps()[:90].encode(), "run1.json"),
        (lambda run: b" " * 300_000, "more than 200000 bytes"),
    ],
)
def test_one_bad_file_stops_all_before_anything_is_written(checkout, merge, on_gpu, spoil, cause):
    before = whole_folder.contents(checkout / "lockfiles")
    status, printed = merge(on_gpu, spoil(on_gpu))
    assert status != 0
    assert cause in printed
    assert whole_folder.contents(checkout / "lockfiles") == before
