import json
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import product

from jaxlock._util import schema
from jaxlock.catalog import pick_line
from jaxlock.errors import UsageError
from jaxlock.evidence import Evidence, Proof, lacking_code
from jaxlock.record import Record

RECORD = product.record()
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=5,
)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_reads_back_equal_however_it_was_saved(tmp_path, encoding):
    (tmp_path / "r.json").write_text(RECORD.dumps(), encoding=encoding, newline="\r\n")
    assert Record.read(tmp_path / "r.json") == RECORD


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": "1.0"', '"version": "1.1"', "was edited"),
        ('"format": 1', '"format": 2', "has format 2"),
        ('"filename": "flax', '"filename": "../flax', r"wheels\[0\].filename"),
        ('"name": "flax"', '"name": "flax\\n--index-url"', r"wheels\[0\].name"),
        ("{", "", "not valid JSON"),
    ],
)
def test_damaged_record(tmp_path, old, new, message):
    (tmp_path / "r.json").write_text(RECORD.dumps().replace(old, new, 1))
    with pytest.raises(UsageError, match=message):
        Record.read(tmp_path / "r.json")


@settings(derandomize=True, database=None, deadline=None)
@given(st.data(), JSON)
def test_any_value_anywhere_loads_or_is_named(data, value):
    body = node = json.loads(json.dumps(schema.plain(RECORD)))
    while True:
        key = data.draw(st.sampled_from(list(node if isinstance(node, dict) else range(len(node)))))
        if not (node[key] and isinstance(node[key], dict | list) and data.draw(st.booleans())):
            break
        node = node[key]
    node[key] = value
    try:
        outcome = schema.load(Record, body, "r.json")
    except UsageError as error:
        outcome = str(error)
    assert isinstance(outcome, Record) or outcome.startswith("r.json: ")


def test_code_runs_on_later_gpus_of_its_own_generation_only():
    proof = replace(Proof("loaded"), gpu_architectures={"cudnn": (75, 80), "nccl": (70, 86)})
    assert [lacking_code(proof, gpu) for gpu in (70, 80, 89)] == [["cudnn"], ["nccl"], []]


def test_names_of_lines():
    lines = ["0.12.1", "0.4.38", "0.4.3"]
    assert [pick_line(n, lines) for n in ("current", "0.4", "0.4.3")] == lines
    for name in ("0.1", "0", ""):
        with pytest.raises(UsageError):
            pick_line(name, lines)


def test_files_that_users_stored_in_format_1_still_open():
    stored = product.ROOT / "tests" / "stored"
    record = Record.read(stored / "record-format-1.json")
    evidence = Evidence.read(stored / "evidence-format-1.json")
    assert evidence.record == record.digest
    assert record.on("linux-64").wheels[0].filename == "jax-1.2.3-py3-none-any.whl"
    assert evidence.platforms["linux-64"].compiled_for == ("A100",)
