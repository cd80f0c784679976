"""Look for a new JAX, new library releases and lost files. Relock, and write what happened.

Exit status 0 means that any changes are ready for a pull request, and 1 that the report has a
failure for an issue. What passed is kept either way.
"""

import argparse
import contextlib
import datetime
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from packaging.utils import parse_wheel_filename

from jaxlock import files
from jaxlock.errors import JaxlockError, handled, redact
from jaxlock.record import Package, Wheel, numbers
from jaxlock.registry import fetch, index, sources
from jaxlock.registry.http import Client, Missing
from scripts import ROOT, changes, lock
from scripts.repository import Repository


def releases_after(version: str) -> dict[str, datetime.date]:
    """The later releases of jax, oldest first, each with its day."""
    with contextlib.closing(Client(sources.public().for_wheels)) as client:
        links = index.links(client, index.project_page(sources.default_index(), "jax"))
    found = {}
    for link in (link for link in links if link.filename.endswith(".whl") and not link.yanked):
        release = parse_wheel_filename(link.filename)[1]
        if re.fullmatch(r"[\d.]+", str(release)) and release.release > numbers(version):
            day = (link.uploaded or datetime.date.today().isoformat())[:10]
            found[str(release)] = datetime.date.fromisoformat(day)
    return dict(sorted(found.items(), key=lambda item: numbers(item[0])))


@contextlib.contextmanager
def _trying(path: Path, text: str) -> Iterator[None]:
    """Write a file of envs/, and take it back if the body fails."""
    old = files.read_text(path) if path.exists() else None
    files.write_text(path, text)
    try:
        yield
    except BaseException:
        path.unlink() if old is None else files.write_text(path, old)
        raise


def add_line(root: Path, current: str, releases: dict[str, datetime.date]) -> None:
    """The newest JAX starts as a copy of the current line, whose era ends at the next release."""
    folder, newest = root / "envs" / "lines", [*releases][-1]
    text = files.read_text(folder / f"{current}.toml")
    undated = re.sub(r"(?m)^cutoff = .*\n", "", text)
    with _trying(folder / f"{newest}.toml", undated):
        lock.lock(Repository(root), newest, None)
    if undated == text:
        cutoff = min(releases.values()) - datetime.timedelta(days=1)
        dated = f"cutoff = {cutoff}\n" + re.sub(r"\A(#.*\n)+", "", text)
        with _trying(folder / f"{current}.toml", dated):
            lock.lock(Repository(root), current, None)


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

    def new_jax() -> None:
        if releases := releases_after(current):
            add_line(root, current, releases)

    attempt("a line for the newest JAX", new_jax)
    attempt("new releases on the current line", lambda: lock.lock(Repository(root), "current", []))
    end = Repository(root)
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
