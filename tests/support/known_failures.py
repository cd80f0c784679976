"""What the quick and the slow tests of the table of known failures share."""

from pathlib import Path

from jaxlock._util import files
from jaxlock.diagnosis import known_failures
from jaxlock.diagnosis.explain import explain

TABLE = known_failures.load()
MESSAGES = [row for _, row in TABLE.messages()]
ROWS = {row.name: row for row in (*MESSAGES, *TABLE.python, *TABLE.gpu)}
PROGRAMS = files.read_toml(Path(__file__).parents[1] / "slow" / "known_failure_programs.toml")


def is_answered_by(row, log):
    """Return whether one of the findings of `explain` comes from this row."""
    findings = explain(log)
    if isinstance(row, known_failures.PythonChange):
        return any(f"Use Python {row.first or row.last}" in "".join(x.ways) for x in findings)
    if isinstance(row, known_failures.GpuFamily):
        return any(row.needs in each.message for each in findings)
    return row.name in [each.cause for each in findings]
