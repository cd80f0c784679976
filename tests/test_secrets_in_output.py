"""Each way in which text leaves the program is redacted."""

import sys
from pathlib import Path

import pytest
from support import product
from support.product import Command
from support.tools import run

from jaxlock._util import sealed
from jaxlock.smoke import saved_run
from jaxlock.smoke.result import Result
from jaxlock.smoke.runner import Report

SECRETS = ["first-s3cret", "second-s3cret", "third-s3cret", "of the environment"]
MESSAGE = "{{'hf_token': '{}'}} Bearer {} password={} {}".format(*SECRETS)


@pytest.fixture(autouse=True)
def _variable(monkeypatch):
    monkeypatch.setenv("SERVICE_API_KEY", SECRETS[3])


def shown(text):
    return [secret for secret in SECRETS if secret in " ".join(text.split())]


def test_bisects_report_and_its_text_for_upstream(any_jaxlock):
    Path("t.py").write_text(f"import jax\nassert jax.number < 0, {MESSAGE!r}\n")
    command = "bisect", "--good=1.0.0", "--bad=1.1.0"
    text, report = (
        any_jaxlock(*command, "--", "t.py"),
        any_jaxlock(*command, "--json", "--", "t.py"),
    )
    assert "AssertionError: {'hf_token': '***'} Bearer *** password=***" in report.json["upstream"]
    assert shown(text + report) == []


@pytest.mark.parametrize("padding", [0, 225])
def test_saved_smoke_run(tmp_path, padding):
    """With the padding, the message is cut inside a secret."""
    message = f"OSError: {'x' * padding} {SECRETS[3]} {MESSAGE}"
    results = (Result(x, x, message) for x in ("failed", "skipped", "defect"))
    report = Report("cpu", product.HERE, "sha256:" + "0" * 64, {"jax": "1.2.3"}, (*results,))
    (tmp_path / "run.json").write_text(text := saved_run.as_suite_report(report).dumps())
    assert shown(text + report.summary().partition("skipped")[0]) == []
    assert "of th" not in text
    saved = sealed.read(saved_run.SavedRun, tmp_path / "run.json")
    assert saved.failed["failed"].startswith("OSError")


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_explain(home, flags):
    Path("log").write_text(f"KeyError: {MESSAGE}")
    said = Command()("explain", "log", *flags)
    assert ("'hf_token': '***'" in " ".join(said.split()), shown(said)) == (True, [])


def test_json_stays_valid_and_an_option_is_not_stored(jaxlock, project):
    Path("requirements.txt").write_text(f'tool --config-settings password="{SECRETS[0]}"\n')
    said = jaxlock("init", "--json", "--line", "1.2.3")
    assert said.json["requirements"][0]["text"] == 'tool --config-settings password="***"'
    assert shown(Path("jaxlock.d/project.json").read_text()) == []


def test_wrong_arguments_are_not_repeated(home):
    said = Command()("list", "--token", SECRETS[0], status=2)
    assert "unrecognized arguments: --token ***" in said


def test_traceback_of_a_bug(home):
    program = "import sys, jaxlock.cli as c; c.main = lambda: {}[sys.argv[1]]; c.program()"
    said = run(sys.executable, "-c", program, MESSAGE, status=1)
    assert ("KeyError" in said, shown(said)) == (True, [])
