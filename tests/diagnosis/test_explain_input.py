"""How `explain` takes its input: encodings, limits, noise, and what it gives away."""

import json
import random
import subprocess
import time
import tracemalloc

import pytest
from support import logs
from support.product import Command

from jaxlock.diagnosis import pasted
from jaxlock.diagnosis.explain import explain, explain_blocks
from jaxlock.errors import UsageError

ERROR = "AttributeError: module 'jax' has no attribute 'tree_map'"
FRAMES = (("gymnax/a.py", "step", "jax.tree_map(f, x)"), logs.HOOK)
TEXT = logs.plain(ERROR, *FRAMES)
KEYS = ["severity", "kind", "package", "symbol", "jax", "line", "message", "fix"]


def answer(findings):
    return [(each.package, each.symbol) for each in findings]


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
def test_encodings(tmp_path, encoding):
    (tmp_path / "log").write_bytes(f"caf\xe9\n{TEXT}".replace("\n", "\r\n").encode(encoding))
    assert answer(explain_blocks(pasted.blocks(str(tmp_path / "log")))) == [
        ("gymnax", "jax.tree_map")
    ]


@pytest.mark.parametrize(
    "data",
    [
        b"\0\0\0" + TEXT.encode(),
        b"\xfd\xfe\xff\n" + TEXT.encode(),
        TEXT.replace("'", "\u2019").encode("utf-16"),
    ],
    ids=["NULs from a truncated log", "bad bytes", "curly quotes from PowerShell"],
)
def test_odd_bytes(tmp_path, data):
    (tmp_path / "log").write_bytes(data)
    findings = explain_blocks(pasted.blocks(str(tmp_path / "log")))
    assert answer(findings) == [("gymnax", "jax.tree_map")]


def test_a_traceback_inside_json():
    assert answer(explain(json.dumps({"message": TEXT}))) == [("gymnax", "jax.tree_map")]


def test_the_command(tmp_path):
    (tmp_path / "log").write_text(TEXT)
    with (tmp_path / "log").open() as file:
        (found,) = Command()("explain", "--json", status=1, stdin=file).json["findings"]
    assert list(found) == KEYS
    assert (found["jax"]["max"], found["package"]) == ("0.5.3", "gymnax")
    assert (found["line"], found["fix"]) == ("0.5.3", "jaxlock doctor -- COMMAND")
    assert "jax.tree.map" in Command()("explain", tmp_path / "log", status=1)
    (tmp_path / "log").write_text(
        "KeyError: '/home/ada/x' at https://ada:hunter2@example.org/ \x07"
    )
    output = Command()("explain", tmp_path / "log")
    assert "cannot tell" in output
    assert not any(secret in output for secret in ("ada", "hunter2", "\x07"))


def test_refusals(tmp_path):
    (tmp_path / "binary").write_bytes(random.Random(0).randbytes(5000))
    (tmp_path / "empty").write_text(" \n")
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(pasted.LIMIT + 1)
    reasons = {
        "binary": "not text",
        "empty": "is empty",
        "huge": "128 MB",
        "absent": "cannot read",
        "": "cannot read",
    }
    for name, reason in reasons.items():
        assert reason in Command()("explain", tmp_path / name, status=2)


def test_an_endless_pipe_is_refused():
    with subprocess.Popen(["yes"], stdout=subprocess.PIPE) as endless:
        with pytest.raises(UsageError, match="larger than 2 MB"):
            next(pasted.blocks(f"/dev/fd/{endless.stdout.fileno()}", 2 * 10**6))
        endless.kill()


@pytest.mark.parametrize("seed", range(20))
def test_noise_and_block_edges_change_nothing(seed):
    chance = random.Random(seed)
    noise = [
        "step 5 loss 0.1",
        "",
        "x" * 9000,
        "\r50%|\u2588\u2588 |",
        "INFO Error rate: 0.3",
        "\x1b[2K",
    ]
    before, after = ("\n".join(chance.choices(noise, k=chance.randrange(300))) for _ in "ab")
    text = f"{before}\n{chance.choice(logs.FORMS)(ERROR, *FRAMES)}\n{after}"
    cuts = sorted(chance.sample(range(len(text)), 200))
    pieces = (text[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True))
    assert answer(explain_blocks(pasted.lines(pieces))) == [("gymnax", "jax.tree_map")]


@pytest.mark.parametrize("seed", range(10))
def test_any_damaged_text_gets_an_answer(seed):
    chance = random.Random(seed)
    errors = [
        ERROR,
        "TypeError: jit() takes 1 positional argument but 2 were given",
        "TypeError: clip() got an unexpected keyword argument 'max'",
        "ImportError: cannot import name 'tril' from 'scipy.linalg'",
        "ModuleNotFoundError: No module named 'jax._src.device_array'",
        "RuntimeError: jaxlib version 0.4.38 is newer than and incompatible with jax version "
        "0.4.26",
        "DeprecationWarning: jax.numpy.trapz is deprecated",
    ]
    for _ in range(100):
        text = list(chance.choice(logs.FORMS)(chance.choice(errors), *FRAMES))
        for _ in range(chance.randrange(12)):
            at = chance.randrange(len(text))
            text[at : at + chance.randrange(4)] = chance.choice(
                ["", ".", "'", "\n", "\x1b[", "9" * 30, "\u202e"]
            )
        found = explain("".join(text))
        assert found
        assert all(list(x.plain()) in (KEYS, [*KEYS, "reproduced", "source"]) for x in found)
        assert all(x.text().replace("\n", "").isprintable() for x in found)


@pytest.mark.parametrize(
    "block", [TEXT + "step 1\n" * 5000, "step 1\n" * 9000, "ValueError: a " * 5000], ids=len
)
def test_memory_does_not_grow_with_the_log(block):
    def peak(count):
        tracemalloc.start()
        explain_blocks(pasted.lines(block for _ in range(count)))
        found = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return found

    peak(1)
    assert peak(60) < 1.2 * peak(12)


@pytest.mark.parametrize(("filler", "place"), [("x", 0), ("x", 120), ("x", 240), ("cuda ", 120)])
def test_one_huge_line_is_read_quickly(filler, place):
    pieces = [filler * (pasted.BLOCK // len(filler))] * 240
    pieces.insert(place, f" {ERROR} ")
    explain(ERROR)  # which loads the API index
    start = time.process_time()
    found = explain_blocks(pasted.lines(pieces))
    assert time.process_time() - start < 4
    assert "jax.tree_map" in [each.symbol for each in found]
