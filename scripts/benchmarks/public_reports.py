"""Score `explain` on the public reports in tests/reports/, by the labels that each one has.

An answer is its first finding, and any other errors. It is right if it has one of the label's words
for the cause and one for a cure, and contradicts neither the label's verdict nor its direction.
"""

import argparse
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from jaxlock._util import files, schema
from jaxlock.diagnosis.explain import explain
from jaxlock.diagnosis.finding import Finding
from jaxlock.errors import handled
from scripts import ROOT
from scripts.docs import figures

FOLDER = ROOT / "tests" / "reports"
Grade = Literal["right", "partly right", "unknown", "confidently wrong"]
GRADES: tuple[Grade, ...] = ("right", "partly right", "unknown", "confidently wrong")
_PARTS = {"set_aside": "Set aside", "known": "Known"}
_OPPOSITES = {"removed": ("library_too_new",), "not_yet": ("removed_api", "changed_signature")}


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


def reports(folder: Path) -> Iterator[PublicReport]:
    for path in sorted(folder.glob("*.toml")):
        yield from (schema.load(PublicReport, x, path) for x in files.read_toml(path)["report"])


def grade(report: PublicReport, findings: list[Finding]) -> Grade:
    first = findings[0]
    if first.kind == "unknown":
        return "unknown"
    answer = (first, *(each for each in findings[1:] if each.severity == "error"))
    text = " ".join(f"{x.message} {' '.join(x.ways)} {x.fix or ''}" for x in answer).lower()
    has_cause, has_cure = (
        any(word.lower() in text for word in words)
        for words in (report.cause_words, report.cure_words)
    )
    is_error = first.severity == "error"
    is_confident = is_error or first.kind == "not_skew"
    contradicts = (
        (is_error and report.verdict == "not_skew")
        or (first.kind == "not_skew" and report.verdict == "skew")
        or first.kind in _OPPOSITES.get(report.direction or "", ())
    )
    if contradicts or not (has_cause or has_cure):
        return "confidently wrong" if is_confident else "unknown"
    return "right" if has_cause and has_cure else "partly right"


def main() -> int:
    parser = argparse.ArgumentParser(prog="pixi run reports", description=__doc__)
    about = "print the known reports that are not right, and write no figure"
    parser.add_argument("--misses", action="store_true", help=about)
    if parser.parse_args().misses:
        for report in reports(FOLDER / "known"):
            if (result := grade(report, found := explain(report.log))) != "right":
                print(f"{result}: {report.source}\n{report.cause}\n{found[0].text()}\n")
        return 0
    rows = []
    for part, title in _PARTS.items():
        counts = Counter(grade(each, explain(each.log)) for each in reports(FOLDER / part))
        total = counts.total()
        rows.append(
            [title, str(total), *(f"{counts[x]} ({counts[x] / total:.0%})" for x in GRADES)]
        )
    head = ["", "Reports", *(each.capitalize() for each in GRADES)]
    figures.store(ROOT, "diagnosis-reports", parser.prog, head, rows)
    return 0


if __name__ == "__main__":
    sys.exit(handled(main))
