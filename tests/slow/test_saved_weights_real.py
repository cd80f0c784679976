"""Saves weights on real lines, and checks our verdicts on them and their converted copies."""

import functools
import json
import os
import shutil
import struct
from pathlib import Path

import pytest
from uv import find_uv_bin

from jaxlock._util import process
from jaxlock._util.cache import scratch_dir
from jaxlock.catalog import Catalog
from jaxlock.environment import isolation
from jaxlock.migrate.weights import pickles
from jaxlock.rewrite import line_index

PROGRAM = Path(__file__).with_name("saved_weights_program.py")
WRITERS = ["0.2.18", "0.3.17", "0.4.13", "0.4.23", "0.4.25", "0.4.38", "0.6.2"]
READERS = ["0.4.38", "0.6.2", "0.7.2", "0.10.2", "current"]
MODEL = "import flax\n\n\n@flax.struct.dataclass\nclass Config:\n    scale: float\n"


@pytest.fixture(scope="module")
def on(jaxlock):
    """Calls a function of the program on a line, which is installed once."""
    with scratch_dir() as folder:
        more = ["--no-deps", "--target", folder / "more", "joblib==1.4.2", "cloudpickle==3.1.1"]

        @functools.cache
        def python(line):
            jaxlock("install", folder / line, "--line", line, "--target", "cpu")
            if not (folder / "more").exists():
                process.run([find_uv_bin(), "pip", "install", "--python", folder / line, *more])
            return folder / line / "bin" / "python"

        def call(line, *arguments, devices=1):
            variables = {
                "XLA_FLAGS": f"--xla_force_host_platform_device_count={devices}",
                "PYTHONPATH": str(folder / "more"),
            }
            ran = isolation.run_python(python(line), PROGRAM, *arguments, overrides=variables)
            assert not ran.status, ran.output
            return json.JSONDecoder().raw_decode(ran.output.rpartition("\nresult: ")[2])[0]

        yield call


@pytest.fixture(scope="module")
def samples(on, tmp_path_factory):
    folders = {line: tmp_path_factory.mktemp(line) for line in WRITERS}
    for line, folder in folders.items():
        on(line, "write", folder, devices=4)
    return folders


def versions(line):
    return line_index.load(Catalog().line(line)).versions


def convert(jaxlock, folder, *arguments, status=0):
    done = jaxlock("migrate", "--json", *arguments, cwd=folder, status=status)
    assert not [*folder.glob(".jaxlock-*")]
    return json.loads(done.out)["conversions"]


@pytest.mark.parametrize("line", READERS)
def test_exactly_the_pickles_that_fail_are_named(on, samples, line):
    older = WRITERS[: WRITERS.index(line) + 1] if line in WRITERS else WRITERS
    errors = on(line, "errors", *(x for each in older for x in samples[each].iterdir()))
    faults = {x: [*pickles.faults(pickles.read(Path(x)), versions(line))] for x in errors}
    assert {x: (errors[x], faults[x]) for x in errors if bool(errors[x]) != bool(faults[x])} == {}
    assert 0 < sum(map(bool, errors.values())) < len(errors)


def test_every_breakage_has_a_sample(on, samples, tmp_path):
    every = [pickles.read(path) for folder in samples.values() for path in folder.iterdir()]
    on("current", "write", tmp_path)
    newest = pickles.read(tmp_path / "bfloat16.pkl")
    assert all(on("0.6.2", "errors", tmp_path / "bfloat16.pkl").values())
    pairs = [(newest, versions("0.6.2")), *((x, versions(y)) for x in every for y in READERS)]
    assert [x for x in pickles.breakages() if not any(x.concerns(*pair) for pair in pairs)] == []


@pytest.mark.parametrize(
    ("line", "is_named"), [("0.3.17", False), ("0.4.13", False), ("0.4.25", True), ("0.6.2", False)]
)
def test_a_training_state_converts(jaxlock, on, tmp_path, line, is_named):
    """With no --from, the file itself has to show a line that loads it."""
    (tmp_path / "model.py").write_text(MODEL)
    facts = on(line, "write_training_state", tmp_path)
    original = (tmp_path / "state.pkl").read_bytes()
    assert "state.pkl: It has" in jaxlock("migrate", cwd=tmp_path, status=1).out
    (result,) = convert(jaxlock, tmp_path, "--convert", "state.pkl", *["--from", line] * is_named)
    assert result["converted"] == "state.converted.pkl"
    assert (tmp_path / "state.pkl").read_bytes() == original
    assert on(line, "read_training_state", tmp_path) == facts
    assert on("current", "read_training_state", tmp_path) == facts
    assert "Point your code at its converted copy" in jaxlock("migrate", cwd=tmp_path).out


def test_a_copy_is_of_the_same_kind_of_file(jaxlock, on, tmp_path):
    facts = on("0.4.25", "write_containers", tmp_path)
    convert(jaxlock, tmp_path, *(f"--convert={name}" for name in os.listdir(tmp_path)))
    assert on("current", "read_containers", tmp_path) == facts


@pytest.mark.parametrize(
    ("line", "pin", "path", "copy"),
    [
        ("0.4.25", "", "saved", "saved.converted"),
        ("0.4.38", "jax==0.4.38", "run/100/default", "run.converted/100/default"),
    ],
)
def test_a_checkpoint_from_four_devices_restores_on_one(
    jaxlock, on, tmp_path, line, pin, path, copy
):
    (tmp_path / "requirements.txt").write_text(pin)
    facts = on(line, "write_checkpoint", tmp_path / path, devices=4)
    assert "sharding" in on("current", "read_checkpoint", tmp_path / path)
    (result,) = convert(jaxlock, tmp_path, "--convert", path.partition("/")[0])
    assert result["origin"] == line
    assert on(line, "read_checkpoint", tmp_path / copy) == facts
    assert on("current", "read_checkpoint", tmp_path / copy) == facts


def test_what_cannot_be_kept_is_named_and_leaves_nothing(jaxlock, samples, tmp_path):
    for name in ("flax_optim.pkl", "stax_unpacked.pkl"):
        shutil.copy(samples["0.2.18"] / name, tmp_path)
    given = ["--convert", "flax_optim.pkl", "--convert", "stax_unpacked.pkl"]
    failed, moved = convert(jaxlock, tmp_path, *given, status=1)
    assert "flax.optim" in failed["error"]
    assert moved["converted"]
    assert not [*tmp_path.glob("flax_optim.converted*")]


def test_a_copy_with_one_other_bit_fails_its_check(jaxlock, samples, tmp_path):
    shutil.copy(samples["0.3.17"] / "array.pkl", tmp_path)
    convert(jaxlock, tmp_path, "--convert", "array.pkl")
    copy, one = tmp_path / "array.converted.pkl", struct.pack("<f", 1)
    copy.write_bytes(copy.read_bytes().replace(one, b"\x01" + one[1:]))
    (result,) = convert(jaxlock, tmp_path, "--convert", "array.pkl", status=1)
    assert "with the bits" in result["error"]
