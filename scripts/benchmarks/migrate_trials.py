"""Train or test public repositories after `migrate --write --check`, and write the figure.

Each result is kept in the cache until jaxlock or the repository's entry changes, so a run resumes.
The figure is written once every repository has a result from the same source of jaxlock.
"""

import argparse
import json
import shlex
import sys
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jaxlock
from jaxlock._util import files, sealed
from jaxlock._util.console import say
from jaxlock.catalog import Catalog
from jaxlock.errors import JaxlockError, handled
from scripts import ROOT, derived_files
from scripts.benchmarks import checkouts
from scripts.benchmarks import migrate_repositories as repositories
from scripts.benchmarks.migrate_repositories import FAILS, NO_NETWORK, OPEN, SET_ASIDE, Before, Case
from scripts.docs import figures
from scripts.pipeline.repository import Repository

HEAD = (
    "Repository",
    "Year",
    "Old line",
    "Old code on the current line",
    "Exit status",
    "Edits, repairs",
    "Result",
    "Numbers",
    "Own modules that import",
)
UNEXPLAINED = "unexplained"
_TITLES = {OPEN: "Open", SET_ASIDE: "Set aside"}
_SOURCE = Path(jaxlock.__file__).parent
_ERROR_WIDTH = 70
Report = dict[str, Any]


@dataclass(frozen=True)
class Result:
    before: Before
    statuses: tuple[int, ...]
    """Of migrate. There is a second if it was run again to accept the differences."""
    edits: int
    repairs: int
    result: str
    numbers: str
    """Empty if none were compared."""
    modules: int | None
    """How many of those that imported still do. None if the project is not on the current line."""

    @property
    def passes(self) -> bool:
        """Whether the command passes, with as many tests as on the old line."""
        return self.result == self.before.result

    @property
    def is_false_all_clear(self) -> bool:
        works = self.passes and self.modules == len(self.before.modules)
        return self.statuses[-1] == 0 and not works


def differs(report: Report) -> bool:
    """Whether the command passed on both lines, and printed other numbers."""
    check = report.get("check")
    return bool(check and check["numbers"] and not check["passed"])


def numbers(report: Report) -> str:
    """Return how many numbers agree, or else the first cause that `compare` names."""
    if not differs(report):
        check = report.get("check")
        return f"{check['numbers']} agree" if check and check["passed"] else ""
    differences = (report["compare"] or {}).get("differences")
    first = differences[0] if differences else None
    # These kinds say where the comparison stopped or that it found nothing, and name no cause.
    if not first or not first["file"] or first["kind"] in ("error", "output", "unseeded"):
        return UNEXPLAINED
    return f"{first['kind'].replace('_', ' ')} at `{first['file']}:{first['line']}`"


def _migrate(case: Case, root: Path, saved: Path, *flags: str) -> tuple[int, Report]:
    """Return migrate's status and report. The report and the log are kept beside `saved`."""
    check = shlex.join(case.isolated_command)
    ran = checkouts.run_migrate(root, Path(f"{saved}.log"), "--check", check, *flags)
    files.write_text(Path(f"{saved}.json"), ran.output)
    return ran.status, json.loads(ran.output or "{}")


def _is_on_current_line(root: Path) -> bool:
    program = "from importlib.metadata import version; print('jax', version('jax'))"
    output = repositories.run(root, [*NO_NETWORK, "python", "-c", program]).output
    return f"jax {Catalog().line('current')}" in output.splitlines()


def result_path(case: Case, version: str) -> Path:
    return repositories.cache_path(f"{case.name}-result", case, version)


def _measure(case: Case, checkout: Path, version: str) -> Result:
    before, saved = repositories.before(case, checkout), result_path(case, version)
    say(f"Migrating {case.name}. Its report and log go to {saved}.json and .log")
    with repositories.locked(case, checkout) as root:
        status, report = _migrate(case, root, saved)
        statuses, compared = [status], numbers(report)
        if differs(report):
            status, report = _migrate(case, root, Path(f"{saved}-accepted"), "--accept-differences")
            statuses.append(status)
        result, modules = FAILS, None
        if _is_on_current_line(root):
            result = repositories.result_of(case, repositories.run(root, case.isolated_command))
            modules = len({*before.modules} & {*repositories.imported(case, root)})
    if checkouts.digest(_SOURCE) != version:
        raise JaxlockError(f"jaxlock's source changed while {case.name} was migrated", "Run again.")
    edits, repairs = (len(report.get(field, ())) for field in ("edits", "repairs"))
    return Result(before, tuple(statuses), edits, repairs, result, compared, modules)


def row(case: Case, result: Result) -> list[str]:
    before, error = result.before, result.before.error
    return [
        f"{case.repository} ({case.commit})",
        before.year,
        before.line,
        figures.code(error if len(error) <= _ERROR_WIDTH else error[:_ERROR_WIDTH] + "..."),
        ", then ".join(map(str, result.statuses)),
        f"{result.edits}, {result.repairs}",
        result.result,
        result.numbers,
        "" if result.modules is None else f"{result.modules} of {len(before.modules)}",
    ]


def total(title: str, results: Sequence[Result]) -> list[str]:
    passing = [each for each in results if each.passes]
    explained = sum(each.numbers not in ("", UNEXPLAINED) for each in passing)
    return [
        f"**{title}**",
        "",
        "",
        f"{len(results)} fail",
        f"{sum(each.statuses[-1] == 0 for each in results)} end with 0",
        f"{sum(each.edits for each in results)}, {sum(each.repairs for each in results)}",
        f"**{len(passing)} of {len(results)} pass**",
        f"{explained} of {len(passing)} agree or have a cause",
        f"{sum(each.is_false_all_clear for each in results)} fail after a status of 0",
    ]


def table(groups: Mapping[str, Mapping[str, Case]], version: str) -> list[list[str]] | None:
    """Return the figure's rows, or None while a repository has no result from this source."""
    rows, totals = list[list[str]](), list[list[str]]()
    for group, cases in groups.items():
        paths = [result_path(case, version) for case in cases.values()]
        if not all(path.exists() for path in paths):
            return None
        results = [sealed.read(Result, path) for path in paths]
        rows += map(row, cases.values(), results)
        totals.append(total(_TITLES[group], results))
    return rows + totals


def _parser(names: Sequence[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="pixi run migrate-trials", description=__doc__)
    add = parser.add_argument
    about = f"has the checkouts, as {OPEN}/NAME and {SET_ASIDE}/NAME"
    add("folder", type=Path, metavar="FOLDER", help=about)
    about = "try only these repositories"
    add("--only", action="extend", nargs="+", choices=names, metavar="NAME", help=about)
    add("--open-only", action="store_true", help="leave out the repositories that are set aside")
    about = "only show that each passes on its old line and fails on the current one"
    add("--baseline-only", action="store_true", help=about)
    about = "how many repositories to try at once (default: 1)"
    add("--jobs", type=int, choices=range(1, 13), default=1, metavar="N", help=about)
    return parser


def main() -> int:
    groups = {group: repositories.read_cases(group) for group in (OPEN, SET_ASIDE)}
    args = _parser([name for cases in groups.values() for name in cases]).parse_args()
    chosen = {
        case: checkouts.require(args.folder / group / name, case.repository, case.commit)
        for group in ([OPEN] if args.open_only else groups)
        for name, case in groups[group].items()
        if not args.only or name in args.only
    }
    version = checkouts.digest(_SOURCE)

    def attempt(case: Case) -> None:
        if args.baseline_only:
            line = repositories.before(case, chosen[case]).line
            say(f"{case.name} passes on line {line}, and fails on the current line")
        else:
            path = result_path(case, version)
            result = sealed.remembered(Result, path, lambda: _measure(case, chosen[case], version))
            say(" | ".join(row(case, result)))

    with ThreadPoolExecutor(args.jobs) as pool:
        # All are tried before an error is raised, so that one repository does not stop the rest.
        attempts = [pool.submit(attempt, case) for case in chosen]
    for each in attempts:
        each.result()
    if rows := table(groups, version):
        figures.store(ROOT, "migrate-trials", "pixi run migrate-trials FOLDER", HEAD, rows)
        derived_files.write(Repository(ROOT))
    else:
        say("The figure is unchanged, since not every repository has a result from this source.")
    return 0


if __name__ == "__main__":
    sys.exit(handled(main))
