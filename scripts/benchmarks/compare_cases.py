"""Score `jaxlock compare` on programs and repositories with known answers, and write the figure.

Each report is kept in the cache until jaxlock or the case changes, so a run resumes.
"""

import argparse
import json
import sys
from collections.abc import Mapping
from pathlib import Path

from jaxlock._util import files
from jaxlock._util.cache import cache_dir, name_for
from jaxlock._util.console import say
from jaxlock.errors import UsageError, handled
from scripts import ROOT, derived_files
from scripts.benchmarks import checkouts, compare_scoring
from scripts.benchmarks.compare_scoring import PROGRAMS, Case, Score
from scripts.docs import figures
from scripts.pipeline.repository import Repository

HEAD = (
    "Cases, with model-labelled answers",
    "Count",
    "Right line",
    "Right line and kind",
    "With a false alarm",
    "Wrong in any way",
)


def _checkout(folder: Path | None, name: str, case: Case) -> Path:
    if folder is None:
        tip = f"Check out {case.repository} at {case.commit} as FOLDER/{name}."
        raise UsageError(f"there is no checkout of {name}", tip)
    return checkouts.require(folder / name, case.repository, case.commit)


def scored(name: str, case: Case, source: Path, version: str) -> Score:
    """Score one case, from the report of an earlier run if there is one."""
    saved = cache_dir() / "compare-cases" / f"{name}-{name_for(case, version)}.json"
    if saved.exists():
        report = json.loads(files.read_text(saved))
    else:
        with compare_scoring.prepared(case, source) as root:
            report = compare_scoring.compare(case, root)
        if "differences" in report:  # a failure may be the network's, so it is tried again
            files.write_text(saved, json.dumps(report, indent=2))
    score = compare_scoring.score(case, source, report)
    say(f"{name}: {'; '.join(score.problems) or 'right'}")
    return score


def summary(cases: Mapping[str, Case], scores: Mapping[str, Score]) -> list[list[str]]:
    groups: dict[str, dict[str, Score]] = {}
    for name, case in sorted(cases.items(), key=lambda item: not item[1].causes):
        whose = "Public repositories" if case.repository else "Our programs"
        title = f"{whose} {'with a known cause' if case.causes else 'that agree'}"
        groups.setdefault(title, {})[name] = scores[name]
    rows = []
    for title, group in groups.items():
        differ, every = cases[next(iter(group))].causes, group.values()
        rows.append(
            [
                title,
                str(len(group)),
                str(sum(each.right_line for each in every)) if differ else "",
                str(sum(each.right_kind for each in every)) if differ else "",
                str(sum(each.false_alarm for each in every)),
                ", ".join(f"`{name}`" for name, each in group.items() if each.problems) or "none",
            ]
        )
    return rows


def main() -> int:
    repositories = compare_scoring.repository_cases()
    cases = compare_scoring.own_cases() | repositories
    parser = argparse.ArgumentParser(prog="pixi run compare-cases", description=__doc__)
    wanted = ", ".join(f"{each.repository} at {each.commit}" for each in repositories.values())
    parser.add_argument("folder", type=Path, nargs="?", metavar="FOLDER", help=f"has {wanted}")
    about = "score only these cases, and write no figure"
    parser.add_argument("--only", nargs="+", choices=[*cases], metavar="NAME", help=about)
    args = parser.parse_args()
    sources = {
        name: _checkout(args.folder, name, cases[name]) if name in repositories else PROGRAMS
        for name in args.only or cases
    }
    version = checkouts.digest(ROOT / "src" / "jaxlock") + checkouts.digest(PROGRAMS)
    scores = {name: scored(name, cases[name], source, version) for name, source in sources.items()}
    if not args.only:
        rows = summary(cases, scores)
        figures.store(ROOT, "compare-cases", "pixi run compare-cases FOLDER", HEAD, rows)
        derived_files.write(Repository(ROOT))
    return int(any(score.problems for score in scores.values()))


if __name__ == "__main__":
    sys.exit(handled(main))
