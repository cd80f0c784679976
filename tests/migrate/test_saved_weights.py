"""Naming the saved weights that will not load, and what `--convert` refuses before it runs.

The pickles here are written opcode by opcode, in the form that the real lines give them.
tests/slow/test_saved_weights_real.py has the real ones, and the conversions.
"""

import bz2
import gzip
import io
import json
import lzma
import os
import pickle
import random
import struct
import time
import zipfile
import zlib
from pathlib import Path

import pytest

from jaxlock.migrate import weights
from jaxlock.migrate.scope import Scope
from jaxlock.migrate.weights import copies, pickles, search
from jaxlock.migrate.weights.converter.plan import MARK_FILE
from jaxlock.rewrite import line_index

CODE = {"train.py": "import jax\n"}


def plain(value):
    return pickle.dumps(value, 3)[2:-1]


def name(dotted):
    return "c{}\n{}\n".format(*dotted.rsplit(".", 1)).encode()


def row(*parts):
    return b"(" + b"".join(parts) + b"t"


def call(dotted, *args, state=b""):
    return name(dotted) + row(*args) + b"R" + (state and state + b"b")


def dtype(kind, flags=0):
    return call("numpy.dtype", kind, state=plain((3, "<", None, None, None, -1, -1, flags)))


def array(function, kind=None, data=b"C\x04abcd", **abstract):
    state = row(plain(1), plain((1,)), kind or dtype(plain("f4")), plain(False), data)
    return call(function, name("numpy.core.multiarray._reconstruct"), row(), state, plain(abstract))


def whole(*parts):
    return b"\x80\x04" + row(*parts) + b"."


def npy(kind, data):
    header = f"{{'descr': '{kind}', 'fortran_order': False, 'shape': (), }}\n".encode()
    return b"\x93NUMPY\x01\x00" + struct.pack("<H", len(header)) + header + data


def npz(*members):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for number, each in enumerate(members):
            archive.writestr(f"arr_{number}.npy", each)
    return data.getvalue()


def of_joblib():
    """Return a NumPy array as joblib writes it, with its bytes between two opcodes."""
    state = b"}(" + plain("shape") + plain((2, 3)) + plain("dtype") + dtype(plain("f4"))
    state += plain("numpy_array_alignment_bytes") + plain(16) + b"u"
    return call("joblib.numpy_pickle.NumpyArrayWrapper", state=state) + b"\x02" + b"\xff" * 26


NEW_ARRAY = "jax._src.array._reconstruct_array"
OLD_ARRAY = "jax._src.device_array.reconstruct_device_array"
OLD = whole(array(OLD_ARRAY))


@pytest.fixture
def work(tmp_path):
    (tmp_path / ".git").mkdir()
    return tmp_path


def put(folder, contents):
    for path, data in contents.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(data)


def named(folder, contents, line="0.12.1", notes=None):
    put(folder, contents)
    found = weights.unloadable(Scope([folder]), line_index.load(line).versions, notes)
    return {each.file: each for each in found}


def shardings(*shape):
    one = json.dumps({"sharding_type": "NamedSharding", "shape": shape})
    return json.dumps({"dw==": one}).encode()


def test_arrays_pickled_on_an_old_line_are_named_until_they_are_converted(migrate):
    put(Path.cwd(), {"my weights.pkl": OLD})
    (entry,) = migrate(CODE, status=1)["weights"]
    assert entry["file"] == "my weights.pkl"
    assert "jax._src.device_array" in entry["reason"]
    assert "`jaxlock migrate --convert 'my weights.pkl'`" in entry["reason"]
    mark = plain(copies.mark_for(Path("my weights.pkl"))) + pickle.POP
    put(Path.cwd(), {"my weights.converted.pkl": whole(mark, call("jax.device_put"))})
    (entry,) = migrate(CODE)["weights"]
    assert entry["converted"] == "my weights.converted.pkl"
    assert "Point your code at its converted copy" in entry["reason"]
    put(Path.cwd(), {"my weights.pkl": OLD.replace(b"abcd", b"abce")})
    (entry,) = migrate(CODE, status=1)["weights"]
    assert "is not a current copy" in entry["reason"]


@pytest.mark.parametrize(
    ("part", "fails_on", "loads_on"),
    [
        (array(OLD_ARRAY), "0.4.13", "0.3.17"),
        (array(NEW_ARRAY, named_shape={}), "0.10.2", "0.12.1"),
        (array(NEW_ARRAY, dtype(name("ml_dtypes.bfloat16"), 80)), "0.12.1", "0.6.2"),
        (call("jax._src.prng.PRNGKeyArray"), "0.12.1", "0.6.2"),
        (call("jaxlib.xla_extension.pytree.PyTreeDef", state=plain([])), "0.4.38", "0.4.13"),
        (call("flax.optim.base.Optimizer"), "0.3.17", "0.2.18"),
        (call("flax.nnx.nnx.state.State"), "0.12.1", "0.4.30"),
        (call("optax._src.factorized.FactoredParameterStats"), "0.12.1", "0.2.18"),
    ],
    ids=range(8),
)
def test_a_pickle_is_judged_against_the_line(work, part, fails_on, loads_on):
    assert [*named(work, {"a.pkl": whole(part)}, fails_on)] == ["a.pkl"]
    assert not named(work, {}, loads_on)


def test_what_loads_or_has_no_jax_is_not_named(work):
    contents = {
        "state.pkl": whole(call("optax._src.wrappers.MaskedState", array(NEW_ARRAY))),
        "other.pkl": whole(call("sklearn.gone.Thing"), dtype(plain("f4"))),
        "text.pkl": pickle.dumps([OLD_ARRAY, OLD]),
        "numbers.npy": npy("|u1", OLD),
        "tokens.pkl": pickle.dumps([*range(300_000)]),
    }
    assert not named(work, contents, notes=(notes := []))
    assert not notes


def test_pickles_are_found_in_every_container_and_folder(work, tmp_path_factory):
    contents = {
        "no_suffix": OLD,
        "a.bin": OLD,
        "second.pkl": pickle.dumps("a header") + OLD,
        "protocol_0.p": pickle.dumps(["text", 1.5, 2**70], 0)[:-1] + OLD[2:],
        "a.pkl.gz": gzip.compress(OLD),
        "a.pbz2": bz2.compress(OLD),
        "a.xz": lzma.compress(OLD),
        "a.joblib": zlib.compress(whole(of_joblib(), array(OLD_ARRAY))),
        "a.npy": npy("|O", OLD),
        "a.npz": npz(npy("<f4", b"abcd"), npy("|O", OLD)),
        ".runs/a.pkl": OLD,
        "ignored/a.pkl": OLD,
    }
    put(elsewhere := tmp_path_factory.mktemp("data"), {"a.pkl": OLD})
    (work / "linked").symlink_to(elsewhere)
    (work / "loop").symlink_to(work)
    os.mkfifo(work / "pipe.pkl")
    put(work, {".gitignore": b"ignored\n", "env/pyvenv.cfg": b"", "env/a.pkl": OLD})
    assert {*named(work, contents)} == {*contents, "linked/a.pkl"}


def test_nothing_in_a_pickle_is_executed(work):
    data = whole(call("os.mkdir", plain(str(work / "made"))), array(OLD_ARRAY))
    assert named(work, {"a.pkl": data})
    assert not (work / "made").exists()


def test_a_large_file_costs_only_its_opcodes(work):
    with (work / "large.pkl").open("wb") as file:
        file.write(b"\x80\x04(" + pickle.BINBYTES8 + struct.pack("<Q", 20 * 2**30))
        file.seek(20 * 2**30, os.SEEK_CUR)
        file.write(array(OLD_ARRAY) + b"t.")
    start = time.process_time()
    assert [*named(work, {})] == ["large.pkl"]
    assert time.process_time() - start < 2


def test_damaged_files_raise_nothing(work):
    chance, versions = random.Random(0), line_index.load("0.12.1").versions
    for sound in (OLD, gzip.compress(OLD), npz(npy("|O", OLD)), whole(of_joblib())):
        for _ in range(150):
            data = bytearray(sound[: chance.randrange(len(sound) * 2)])
            for _ in range(3 if data else 0):
                data[chance.randrange(len(data))] = chance.randrange(256)
            (work / "a.pkl").write_bytes(data)
            assert all(pickles.faults(pickles.read(work / "a.pkl"), versions))
    odd = whole(*map(name, ["jax.", "jax..a", "flax.\x1b.b", "jax" + ".a" * 250]))
    assert "\x1b" not in str([x.reason for x in named(work, {"a.pkl": odd}).values()])
    assert named(work, {"a.pkl": OLD[:-20]})


def test_what_the_limits_leave_out_is_said(work, monkeypatch):
    monkeypatch.setattr(weights, "_FOR_ONE", 0.01)
    late = whole(array(NEW_ARRAY), b"N0" * 10**6, array(OLD_ARRAY))
    assert not named(work, {"long.pkl": late}, notes=(notes := []))
    assert "long.pkl" in notes[0]
    monkeypatch.setattr(search, "MOST_ENTRIES", 5)
    named(work, {f"data/{number}.jpg": b"" for number in range(9)}, notes=(notes := []))
    assert "stopped in data" in notes[0]


def test_checkpoints_from_several_devices_are_named(work):
    contents = {
        "four/_sharding": shardings(2, 2),
        "one/_sharding": shardings(1),
        "damaged/_sharding": b'{"a": 1}',
        "run/100/params/_sharding": shardings(8),
        "run/100/state/_sharding": shardings(8),
    }
    found = named(work, contents)
    assert [*found] == ["four", "run/100"]
    assert "on 4 devices" in found["four"].reason
    copy = {f"run.converted/100/{MARK_FILE}": copies.mark_for(work / "run/100").encode()}
    assert named(work, copy)["run/100"].converted == "run.converted/100"
    assert not named(work, {"run/100/params/d/new": b""})["run/100"].converted


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.pkl"], "is not a file or folder"),
        (["train.py"], "has no pickle in it"),
        (["cut.pkl"], "is damaged"),
        (["plain.pkl"], "has nothing of JAX's"),
        (["."], "is not an Orbax checkpoint"),
        (["taken.pkl"], "taken.converted.pkl exists"),
        (["a.pkl", "--write"], "--write has no meaning"),
        (["a.pkl", "--check", "true"], "--check has no meaning"),
        (["a.pkl", "--no-keep-numbers"], "--no-keep-numbers has no meaning"),
        (["a.pkl", "b.pkl"], "Repeat --convert"),
        (["a.pkl", "--from", "0.6", "--to", "0.4.13"], "is newer than"),
    ],
)
def test_wrong_use_of_convert_writes_nothing(migrate, arguments, message):
    contents = {"a.pkl": OLD, "cut.pkl": OLD[:-9], "plain.pkl": pickle.dumps([1])}
    contents |= {"taken.pkl": OLD, "taken.converted.pkl": b"mine", "train.py": b"import jax\n"}
    put(Path.cwd(), contents)
    assert message in migrate({}, "--convert", *arguments, status=2, text=True)
    assert {path.name: path.read_bytes() for path in Path.cwd().iterdir()} == contents
