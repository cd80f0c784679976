"""A release without an uncured fault comes first, where it fits as well."""

import pytest

from jaxlock import api
from jaxlock.catalog import Catalog
from jaxlock.diagnosis import advice, stack
from jaxlock.diagnosis.doctor.fixes import Remedies
from jaxlock.faults import preference
from jaxlock.project.init import Options, init
from jaxlock.registry.sources import Sources

CATALOG = Catalog()


@pytest.fixture
def newest_is_faulty(monkeypatch):
    """Line 0.12.1 has a fault that no other release has."""
    faults = {"0.12.1": frozenset(["bad-signs"])}
    monkeypatch.setattr(preference, "silent_faults", lambda x: faults.get(x, frozenset()))


def chosen(folder, requirements):
    (folder / "requirements.txt").write_text(requirements)
    (folder / "train.py").write_text("import jax\njax.jit(abs)\n")
    return init(folder, Options(dry_run=True, no_deps=True), Sources(indexes=()))


def test_init_takes_the_line_without_the_fault_and_says_why(newest_is_faulty, home, tmp_path):
    outcome = chosen(tmp_path / "work", "jax\n")
    assert outcome.fit.line == "0.11.2"
    assert outcome.reasons[0].message == "Line 0.12.1 has known bugs with no workaround: bad-signs."


@pytest.mark.parametrize("requirement", ["jax==0.12.1", "jax>=0.12"])
def test_requirement_is_never_overruled(newest_is_faulty, home, tmp_path, requirement):
    assert chosen(tmp_path / "work", requirement).fit.line == "0.12.1"


def test_explain_names_the_line_without_the_fault(newest_is_faulty):
    index = api.load()
    assert advice.nearest_line(index, index.up_to("0.12.1")) == "0.11.2"


def test_doctor_moves_past_a_release_with_a_slowdown():
    index, old = api.load(), stack.of_list(["jax==0.11.0\njaxlib==0.11.0\n"])
    remedies = Remedies(old, [], index.bit("0.11.0"))
    assert remedies.best(index.bit("0.11.1") | index.bit("0.11.2")).version == "0.11.2"


@pytest.mark.parametrize(
    ("other", "release", "expected"),
    [
        ("0.4.38", "0.4.30", True),
        ("0.5.3", "0.6.2", False),  # it has no code for the RTX 50 series
        ("0.2.18", "0.3.17", False),  # it has an older Python
        ("0.4.30", "0.4.25", False),  # it has no cuda11
    ],
)
def test_fewer_faults_are_not_worth_a_python_or_a_gpu(other, release, expected):
    assert preference.silent_faults(other) < preference.silent_faults(release)
    assert preference.is_sounder(other, release, CATALOG) is expected
