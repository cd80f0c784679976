"""Look for a new JAX, new library releases and lost files. Relock, and write what happened.

Exit status 0 means that any changes are ready for a pull request, and 1 that the report has a
failure for an issue. What passed is kept either way.
"""

import argparse
import contextlib
import re
import sys
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from jaxlock import files
from jaxlock.errors import JaxlockError, handled, redact
from jaxlock.record import Package, Wheel, numbers
from jaxlock.registry import fetch, releases, sources
from jaxlock.registry.http import Client, Missing
from scripts import ROOT, changes, compatibility, curate, lock
from scripts.curate import draft
from scripts.index import build
from scripts.repository import Repository


def extend_index(root: Path) -> None:
    for path in sorted((root / "measured" / "api").glob("*.txt")):
        build.update(path.parent, path.stem)


def add_line(root: Path, current: str) -> None:
    """Curate a line for the newest JAX, if it has none. That ends the current line's era."""
    jax = releases.of("jax", sources.public())
    newest = [*jax][-1]
    if numbers(newest) <= numbers(current):
        return
    repository = Repository(root)
    old = repository.envs.lines[current]
    first = replace(draft.draft(repository.envs, newest, None), colab=old.colab)
    curate.publish(repository, newest, *curate.curated(repository, newest, first))
    if not old.cutoff:
        repository, dated = Repository(root), replace(old, cutoff=draft.era_end(current, jax))
        curate.publish(repository, current, *curate.curated(repository, current, dated))


def upgrade(root: Path) -> None:
    """Take the newest releases on the current line, and hold back any that fail."""
    repository = Repository(root)
    name, line = next(iter(repository.envs.lines.items()))
    # What curation found on the CPU may have been mended upstream, and is cheap to find again.
    line = replace(line, defects=(), holds=tuple(h for h in line.holds if h.targets or not h.error))
    curate.publish(repository, name, *curate.curated(repository, name, line, afresh=True))


def remeasure(root: Path, names: Iterable[str]) -> None:
    repository = Repository(root)
    for name in names if repository.envs.stack.tests else ():
        compatibility.measure(repository, name)
    with repository.writing():
        repository.write_derived()


def require_downloadable(repository: Repository) -> None:
    records = [*repository.read_tools().values()]
    packages: list[Package] = []
    for line in map(repository.read_line, repository.catalog.lines()):
        records += line.records.values()
        packages += (wheel for overlay in line.colab for wheel in overlay.wheels)
    packages += (p for record in records for x in record.platforms.values() for p in x.packages)
    packages = list({package.sha256: package for package in packages}.values())
    public = sources.public()
    addresses = fetch.locate(packages, public)
    with (
        contextlib.closing(Client(public.for_wheels)) as for_wheels,
        contextlib.closing(Client(public.for_conda)) as for_conda,
    ):

        def lost(package: Package) -> Package | None:
            client = for_wheels if isinstance(package, Wheel) else for_conda
            with contextlib.suppress(Missing):
                if client.size(addresses[package.sha256]) == package.size:
                    return None
            return package

        if missing := list(filter(None, fetch.in_parallel(lost, packages))):
            raise fetch.gone(missing, ["the registries"])


def _fenced(title: str, text: str) -> str:
    fence = "`" * max([2, *map(len, re.findall("`+", text))]) + "`"
    return f"## {title}\n\n{fence}\n{redact(text)}\n{fence}\n"


def weekly(root: Path) -> tuple[str, bool]:
    """The report in Markdown, and whether every step passed."""
    start = Repository(root)
    before = {name: start.read_line(name).records for name in start.catalog.lines()}
    current, failures = next(iter(start.envs.lines)), []

    def attempt(title: str, step: Callable[[], None]) -> None:
        try:
            step()
        except JaxlockError as error:
            failures.append(_fenced(f"Failed: {title}", f"{error}\n{error.tip}".strip()))

    lock.use_own_pixi()
    attempt("the API index", lambda: extend_index(root))
    attempt("a line for the newest JAX", lambda: add_line(root, current))
    attempt("new releases on the current line", lambda: upgrade(root))
    end = Repository(root)
    recent = dict.fromkeys([current, end.catalog.lines()[0]])
    attempt("the compatibility table", lambda: remeasure(root, recent))
    attempt("downloading every locked file", lambda: require_downloadable(end))
    sections = []
    for name in end.catalog.lines():
        old = before.get(name) or before.get(current, {})
        if moved := changes.describe(old, end.read_line(name).records):
            title = f"Line {name}" if name in before else f"New line {name}, against {current}"
            sections.append(_fenced(title, "\n".join(moved)))
    quiet = "Nothing is new, and every locked file can be downloaded.\n"
    return "\n".join([*failures, *sections]) or quiet, not failures


def main() -> int:
    parser = argparse.ArgumentParser(prog="pixi run weekly", description=__doc__)
    parser.add_argument("--report", type=Path, default=ROOT / "dist" / "weekly.md", metavar="FILE")
    path = parser.parse_args().report
    report, passed = weekly(ROOT)
    files.write_text(path, report)
    print(report, end="")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(handled(main))
