"""The index of XLA's flags: its questions, its task and its check."""

from types import SimpleNamespace

import pytest

from jaxlock._util import files
from jaxlock.errors import JaxlockError, UsageError
from jaxlock.measured import flag_table, xla_flags
from jaxlock.measured.flag_table import FlagTable
from scripts import ROOT
from scripts.api_index import flags, survey


def test_a_table_gives_back_what_was_measured():
    measured = {"0.9.0": {"a": "bool"}, "0.10.0": {"b": "int"}, "0.11.0": {"a": "bool", "b": "int"}}
    table = FlagTable.from_releases(measured)
    assert table.flags["b"] == {"0.10.0 to 0.11.0": "int"}
    assert table.by_release() == measured


def test_a_release_that_was_not_measured_refuses_nothing():
    flag = "--xla_gpu_enable_async_collectives"
    assert xla_flags.refusal(flag, "0.4.38+cuda12").cause == "removed"
    assert xla_flags.refusal(flag, "0.4.37") is xla_flags.refusal(flag, "99.0") is None


def test_a_value_that_is_gone_is_taken_out_of_its_list():
    flag = "--xla_gpu_enable_command_buffer=fusion,CONDITIONALS"
    assert xla_flags.refusal(flag, "0.4.30") is None
    assert xla_flags.refusal(flag, "0.12.1").replacement == "--xla_gpu_enable_command_buffer=fusion"


@pytest.mark.parametrize(("old", "new"), xla_flags.RENAMED.items())
def test_a_renamed_flag_takes_what_it_took(old, new):
    before, after = ([*flag_table.read().history(name).values()] for name in (old, new))
    assert before[-1] == after[0]


def test_an_interrupted_task_resumes_and_the_check_names_what_it_lacks(tmp_path, monkeypatch):
    monkeypatch.setattr(flags, "_wanted", lambda _: ["0.6.2", "0.5.3", "0.4.38"])
    monkeypatch.setattr(survey, "jaxlib_environment", lambda version: version)
    answers = {"0.6.2": {"xla_a": "bool"}}

    def accepted_by(version):
        if version not in answers:
            raise JaxlockError("the probe did not finish")
        return answers.pop(version)

    monkeypatch.setattr(flags, "accepted_by", accepted_by)
    with pytest.raises(JaxlockError):
        flags.update(tmp_path)
    (problem,) = flags.problems(SimpleNamespace(root=tmp_path))
    assert "lacks jaxlib 0.4.38, 0.5.3" in problem
    answers |= {"0.5.3": {"xla_a": "bool"}, "0.4.38": {}}
    assert flags.update(tmp_path) == ["0.5.3", "0.4.38"]
    assert flag_table.read(tmp_path).flags == {"xla_a": {"0.5.3 to 0.6.2": "bool"}}
    assert not [*flags.problems(SimpleNamespace(root=tmp_path))]


def test_an_edited_index_fails_the_check(tmp_path, monkeypatch):
    monkeypatch.setattr(flags, "_wanted", lambda _: [])
    text = files.read_text(ROOT / flag_table.FILE).replace("xla_dump_to", "xla_dump_too")
    files.write_text(tmp_path / flag_table.FILE, text)
    with pytest.raises(UsageError, match="was edited"):
        [*flags.problems(SimpleNamespace(root=tmp_path))]
