"""Score `explain` on the public reports in tests/reports/, by the labels that each one has.

An answer is its first finding, and any other errors. It is right if it has one of the label's words
for the cause and one for a cure, and contradicts neither the label's verdict nor its direction.
On a report that was found by project, it is right if it names the cause or the packages that clash,
or says truly that the cause is not versions.
"""

import argparse
import itertools
import json
import os
import re
import shutil
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from jaxlock._util import files, process, schema
from jaxlock._util.cache import scratch_dir
from jaxlock.diagnosis import known_failures
from jaxlock.diagnosis.explain import explain
from jaxlock.diagnosis.finding import Finding
from jaxlock.errors import handled
from scripts import ROOT
from scripts.docs import figures

FOLDER = ROOT / "tests" / "reports"
Grade = Literal["right", "partly right", "unknown", "confidently wrong"]
GRADES: tuple[Grade, ...] = ("right", "partly right", "unknown", "confidently wrong")
Answer = Sequence[dict[str, Any]]
"""The findings as `explain --json` prints them, which is the same for every commit."""

VAGUE = Finding(
    "error",
    "third_party_skew",
    "This is a version mismatch: a library is too old or too new for the installed jax or jaxlib.",
    ways=("Upgrade jax, downgrade jax, or upgrade the library. Reinstall in a fresh environment.",),
)
_PARTS = {"set_aside": "Set aside", "known": "Known"}
_BY_PROJECT = {"by_project": "Found by project", "known_by_project": "Known, found by project"}
_HEAD = ("", "Reports", *(each.capitalize() for each in GRADES))
_OPPOSITES = {"removed": ("library_too_new",), "not_yet": ("removed_api", "changed_signature")}
_BLAMES_VERSIONS = (
    "removed_api",
    "library_too_new",
    "changed_signature",
    "jax_jaxlib_mismatch",
    "third_party_skew",
    "plugin_mismatch",
)
_NOT_VERSIONS = re.compile(r"\bnot (about |caused by |a matter of )?(a |the )?versions?\b(?! \d)")
_EXPLAIN_ALL = """
import json, pathlib
from jaxlock.diagnosis.explain import explain
logs = json.loads(pathlib.Path("logs.json").read_text())
answers = [[finding.plain() for finding in explain(log)] for log in logs]
pathlib.Path("answers.json").write_text(json.dumps(answers))
"""


@dataclass(frozen=True)
class PublicReport:
    source: str
    verdict: Literal["skew", "setup", "not_skew"]
    """`setup` is a fault of the installation or the machine, which may be called skew or not."""
    cause: str
    cure: str
    cause_words: tuple[str, ...]
    cure_words: tuple[str, ...]
    log: str
    direction: Literal["removed", "not_yet"] | None = None
    """For a missing name, whether its package is too new or too old."""


@dataclass(frozen=True)
class ProjectReport:
    """A report that was found by its project, whose label does not ask for a remedy."""

    source: str
    date: str
    verdict: Literal["skew", "setup", "not_skew"]
    cause: str
    names: tuple[tuple[str, ...], ...]
    """A right answer has a word of each group. One with a word of the first is partly right."""
    log: str


Report = PublicReport | ProjectReport


def _entries(folder: Path) -> Iterator[tuple[Any, Path]]:
    for path in sorted(folder.glob("*.toml")):
        yield from ((entry, path) for entry in files.read_toml(path)["report"])


def read_reports(folder: Path) -> Iterator[PublicReport]:
    return (schema.load(PublicReport, entry, path) for entry, path in _entries(folder))


def read_project_reports(folder: Path) -> Iterator[ProjectReport]:
    return (schema.load(ProjectReport, entry, path) for entry, path in _entries(folder))


def as_answer(findings: Iterable[Finding]) -> Answer:
    return [finding.plain() for finding in findings]


def grade(report: Report, answer: Answer) -> Grade:
    first = answer[0]
    if first["kind"] == "unknown":
        return "unknown"
    counted = (first, *(each for each in answer[1:] if each["severity"] == "error"))
    text = " ".join(f"{each['message']} {each['fix'] or ''}" for each in counted).lower()
    if isinstance(report, ProjectReport):
        return _grade_by_project(report, first, text)
    has_cause, has_cure = (
        any(word.lower() in text for word in words)
        for words in (report.cause_words, report.cure_words)
    )
    is_error = first["severity"] == "error"
    is_confident = is_error or first["kind"] == "not_skew"
    contradicts = (
        (is_error and report.verdict == "not_skew")
        or (first["kind"] == "not_skew" and report.verdict == "skew")
        or first["kind"] in _OPPOSITES.get(report.direction or "", ())
    )
    if contradicts or not (has_cause or has_cure):
        return "confidently wrong" if is_confident else "unknown"
    return "right" if has_cause and has_cure else "partly right"


def _grade_by_project(report: ProjectReport, first: dict[str, Any], text: str) -> Grade:
    is_error = first["severity"] == "error"
    denies_versions = first["kind"] == "not_skew" or _NOT_VERSIONS.search(first["message"].lower())
    blames_versions = first["kind"] in _BLAMES_VERSIONS and not denies_versions
    if denies_versions and report.verdict != "setup":
        return "right" if report.verdict == "not_skew" else "confidently wrong"
    # Whole words only, so that "jaxlock" does not name jax.
    named = [
        any(re.search(rf"\b{re.escape(word.lower())}\b", text) for word in group)
        for group in report.names
    ]
    if not (blames_versions and report.verdict == "not_skew"):
        if all(named):
            return "right"
        if named[0]:
            return "partly right"
    return "confidently wrong" if is_error and not denies_versions else "unknown"


def unsupported_rows(reports: Iterable[PublicReport]) -> list[str]:
    """Return the rows of the table that have neither a reproduction nor a second report.

    A second report is the row's `second_source`, or one of these that the row helps to answer and
    was not learnt from. Bad pairs of versions and families of GPUs are exempt, since they are facts
    that `doctor` checks an environment against.
    """
    table = known_failures.load()
    rows = (*(row for _, row in table.messages() if not row.when), *table.python)
    doubtful = {x.name: x for x in rows if x.unreproduced_source and not x.second_source}
    for report in reports:
        findings = explain(report.log)
        if grade(report, as_answer(findings)) not in ("right", "partly right"):
            continue
        for finding, row in itertools.product(findings, [*doubtful.values()]):
            is_its_own = finding.cause == row.name or row in table.python
            if is_its_own and finding.unreproduced_source == row.source != report.source:
                doubtful.pop(row.name, None)
    return [*doubtful]


def answers_at(commit: str, reports: Sequence[Report]) -> list[Answer]:
    """Return what `explain` answered at an earlier commit."""
    with scratch_dir() as folder:
        process.run(["git", "archive", "--output", folder / "old.zip", commit], cwd=ROOT)
        shutil.unpack_archive(folder / "old.zip", folder / "old")
        files.write_text(folder / "logs.json", json.dumps([report.log for report in reports]))
        variables = {**os.environ, "PYTHONPATH": str(folder / "old" / "src")}
        process.run([sys.executable, "-c", _EXPLAIN_ALL], env=variables, cwd=folder)
        return list(json.loads(files.read_text(folder / "answers.json")))


def score_rows(
    title: str, reports: Sequence[Report], answers: Sequence[Answer]
) -> Iterator[list[str]]:
    """Yield the scores on all the reports, and on those that are about versions."""
    for ending, only_skew in (("", False), (", about versions", True)):
        pairs = zip(reports, answers, strict=True)
        counts = Counter(grade(*x) for x in pairs if x[0].verdict == "skew" or not only_skew)
        cells = (f"{counts[x]} ({counts[x] / counts.total():.0%})" for x in GRADES)
        yield [title + ending, str(counts.total()), *cells]


def baseline_rows(
    reports: Sequence[Report], answers: Sequence[Answer], group: str = "set aside"
) -> Iterator[list[str]]:
    """Yield the scores of answers that were given without reading the report."""
    others = itertools.permutations(range(len(reports)), 2)
    baselines = {
        "the answers to the other reports": [(reports[i], answers[j]) for i, j in others],
        "one fixed, vague answer": [(report, as_answer([VAGUE])) for report in reports],
    }
    for title, pairs in baselines.items():
        counts = Counter(itertools.starmap(grade, pairs))
        shares = (f"{counts[x] / len(pairs):.0%}" for x in GRADES)
        yield [f"Baseline for those {group}: {title}", str(len(reports)), *shares]


def write_figures(command: str, before: str | None) -> None:
    groups: dict[str, Sequence[Report]] = {
        title: [*read_reports(FOLDER / part)] for part, title in _PARTS.items()
    }
    groups |= {title: [*read_project_reports(FOLDER / x)] for x, title in _BY_PROJECT.items()}
    scores, baselines, comparison = list[list[str]](), list[list[str]](), list[list[str]]()
    for title, reports in groups.items():
        answers = [as_answer(explain(report.log)) for report in reports]
        scores += (now := [*score_rows(title, reports, answers)])
        if not title.startswith(_PARTS["known"]):
            baselines += baseline_rows(reports, answers, title.lower())
        if before:
            then = score_rows(title, reports, answers_at(before, reports))
            for (name, *old), (_, *new) in zip(then, now, strict=True):
                comparison += ([f"{name}: at {before}", *old], [f"{name}: now", *new])
    figures.store(ROOT, "diagnosis-reports", command, _HEAD, scores + baselines)
    if before:
        figures.store(ROOT, "diagnosis-before", f"{command} --before {before}", _HEAD, comparison)


def main() -> int:
    parser = argparse.ArgumentParser(prog="pixi run reports", description=__doc__)
    mode = parser.add_mutually_exclusive_group()
    about = "print the known reports that are not right, and write no figure"
    mode.add_argument("--misses", action="store_true", help=about)
    about = "print the rows of the table that lack a reproduction and a second report"
    mode.add_argument("--rows", action="store_true", help=about)
    about = "also score this commit, and write the comparison as a second figure"
    mode.add_argument("--before", metavar="COMMIT", help=about)
    args = parser.parse_args()
    if args.misses:
        for report in read_reports(FOLDER / "known"):
            if (result := grade(report, as_answer(found := explain(report.log)))) != "right":
                print(f"{result}: {report.source}\n{report.cause}\n{found[0].text()}\n")
    elif args.rows:
        for name in (unsupported := unsupported_rows(read_reports(FOLDER / "known"))):
            print(name)
        return int(bool(unsupported))
    else:
        write_figures(parser.prog, args.before)
    return 0


if __name__ == "__main__":
    sys.exit(handled(main))
