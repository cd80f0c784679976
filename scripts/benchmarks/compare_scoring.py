"""Programs whose comparison has a known answer, and how `jaxlock compare` is scored on one."""

import contextlib
import json
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jaxlock._util import files, process, schema
from jaxlock.compare.report import Kind
from jaxlock.environment.isolation import without_network
from jaxlock.errors import UsageError
from jaxlock.project.store import USUAL_LISTS
from scripts import ROOT
from scripts.benchmarks import checkouts
from scripts.benchmarks.timing import JAXLOCK

PROGRAMS = ROOT / "tests" / "slow" / "compare_programs"
Report = dict[str, Any]


@dataclass(frozen=True)
class Cause:
    file: str
    kind: Kind
    mark: str = ""
    """The line ends with `# cause: MARK`. A repository's line is given by its number instead."""
    line: int = 0
    visit: int = 0
    """Zero where it does not matter."""

    def place(self, root: Path) -> str:
        """Return FILE:LINE."""
        if not self.mark:
            return f"{self.file}:{self.line}"
        lines = enumerate(files.read_text(root / self.file).splitlines(), 1)
        marked = [number for number, text in lines if text.endswith(f"# cause: {self.mark}")]
        if len(marked) != 1:
            problem = f"{self.file} has {len(marked)} lines that end with '# cause: {self.mark}'"
            raise UsageError(problem, "Mark exactly one.")
        return f"{self.file}:{marked[0]}"


@dataclass(frozen=True)
class Case:
    lines: tuple[str, ...]
    command: str
    causes: tuple[Cause, ...] = ()
    """Empty if the two lines agree. For a repository, only the first cause is known."""
    repository: str = ""
    commit: str = ""
    driver: str = ""
    packages: tuple[str, ...] = ()


@dataclass(frozen=True)
class Score:
    right_line: bool
    """Whether the first difference is at the first cause."""
    right_kind: bool
    """Whether it is of that cause's kind too."""
    false_alarm: bool
    """Whether a difference is reported at a place that is known to have no cause."""
    problems: tuple[str, ...]
    """All that is wrong with the answer."""


def own_cases() -> dict[str, Case]:
    return _read(PROGRAMS / "cases.toml")


def repository_cases() -> dict[str, Case]:
    return _read(Path(__file__).with_name("compare_repositories.toml"))


def _read(path: Path) -> dict[str, Case]:
    return schema.load(dict[str, Case], files.read_toml(path), path)


@contextlib.contextmanager
def prepared(case: Case, source: Path) -> Iterator[Path]:
    """Yield a copy of the case's folder, with its driver and with no list of requirements.

    A repository's lists name simulators and data loaders that the command does not import.
    """
    with checkouts.copy_of(source) as root:
        for name in USUAL_LISTS:
            (root / name).unlink(missing_ok=True)
        if case.driver:
            files.write_text(root / "driver.py", case.driver)
        yield root


def compare_command(lines: Sequence[str], command: str, *flags: str) -> list[str]:
    old, new = lines
    isolated = [*without_network(), *shlex.split(command)]
    return [*JAXLOCK, "compare", "--from", old, "--to", new, "--json", *flags, "--", *isolated]


def compare(case: Case, root: Path) -> Report:
    """Return compare's report, or `{"error": MESSAGE}` if it gives none."""
    packages = (word for package in case.packages for word in ("--with", package))
    command = compare_command(case.lines, case.command, *packages)
    with (log := root.parent / "errors").open("wb") as errors:
        ran = process.run(command, cwd=root, check=False, stderr=errors)
    if not ran.output:
        return {"error": process.Finished(ran.status, files.read_text(log)).tail()}
    return dict(json.loads(ran.output))


def score(case: Case, root: Path, report: Report) -> Score:
    if "differences" not in report:
        return Score(False, False, False, (f"there is no report: {report.get('error')}",))
    found = [(f"{each['file']}:{each['line']}", each) for each in report["differences"]]
    expected = {cause.place(root): cause for cause in case.causes}
    problems = []
    for place, cause in expected.items():
        difference = next((each for at, each in found if at == place), None)
        if difference is None:
            problems.append(f"the cause at {place} is not found")
        elif difference["kind"] != cause.kind:
            problems.append(f"{place} is called {difference['kind']}, not {cause.kind}")
        elif cause.visit not in (0, difference["visit"]):
            problems.append(f"{place} is found at visit {difference['visit']}, not {cause.visit}")

    right_line = bool(found and expected) and found[0][0] == next(iter(expected))
    right_kind = right_line and found[0][1]["kind"] == case.causes[0].kind
    # What follows a repository's first cause is not known, so it is not judged.
    judged = found[:1] if case.repository and expected else found
    alarms = [f"false alarm at {at} ({each['kind']})" for at, each in judged if at not in expected]
    if found and found[0][0] in expected and not right_line:
        problems.append(f"{found[0][0]} is not the first cause")
    if not expected and not found and not report["same"]:
        problems.append("the comparison is not complete")
    return Score(right_line, right_kind, bool(alarms), (*problems, *alarms))
