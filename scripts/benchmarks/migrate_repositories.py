"""The public repositories on which `migrate` is measured, and how each stands before it runs."""

import contextlib
import re
import shlex
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from jaxlock._util import files, process, schema, sealed
from jaxlock._util.cache import cache_dir, name_for
from jaxlock._util.console import say
from jaxlock.catalog import Catalog
from jaxlock.errors import JaxlockError
from jaxlock.project.store import FOLDER, folder
from scripts.benchmarks import checkouts
from scripts.benchmarks.timing import JAXLOCK

#: The names of the two lists, and of the folders that hold their checkouts.
OPEN, SET_ASIDE = "open", "set_aside"
FAILS = "fails"
NO_NETWORK = ("unshare", "-rn")
_TIMEOUT = 900
_ERROR = re.compile(r"^(?:E +)?(?:\w+\.)*(\w+(?:Error|Exception): .*?)(?: \(/.*)?$", re.MULTILINE)
_IMPORTER = """
import importlib, sys
path, *names = sys.argv[1:]
sys.path.insert(0, path)
del sys.argv[1:]
for name in names:
    try:
        importlib.import_module(name)
    except (Exception, SystemExit):
        continue
    print("\\nimported", name, flush=True)
"""


@dataclass(frozen=True)
class Case:
    repository: str
    commit: str
    command: str
    sources: tuple[str, ...]
    """The folders whose modules are imported."""
    packages: tuple[str, ...]
    """What the command needs, with no pins, for the baseline on the current line."""
    init: str = ""
    """The flags of `jaxlock init`."""
    driver: str = ""
    path: str = "."
    """The folder from which the modules are named."""

    @property
    def name(self) -> str:
        return self.repository.partition("/")[2]

    @property
    def isolated_command(self) -> list[str]:
        return [*NO_NETWORK, *shlex.split(self.command)]


@dataclass(frozen=True)
class Before:
    """What the unchanged code does."""

    year: str
    line: str
    result: str
    modules: tuple[str, ...]
    """Those that import on the old line."""
    error: str
    """With which the command fails on the current line."""


def read_cases(group: str) -> dict[str, Case]:
    path = Path(__file__).with_name(f"migrate_{group}.toml")
    return schema.load(dict[str, Case], files.read_toml(path), path)


def cache_path(name: str, *key: object) -> Path:
    return cache_dir() / "migrate-trials" / f"{name}-{name_for(*key)}"


def run(root: Path, command: Sequence[str]) -> process.Finished:
    """Run a command in the project's environment."""
    return process.run(
        [*JAXLOCK, "run", *command], cwd=root, check=False, timeout=_TIMEOUT, group=True
    )


def result_of(case: Case, ran: process.Finished) -> str:
    """Return "fails", "trains", or the number of tests that passed."""
    if ran.status:
        return FAILS
    if "pytest" not in case.command:
        return "trains"
    counts = re.findall(r"\b\d+ passed", ran.output)
    return str(counts[-1]) if counts else FAILS


def last_error(output: str) -> str | None:
    """Return the last exception in a traceback or in pytest's report, without a module's path."""
    return str(found[-1]) if (found := _ERROR.findall(output)) else None


def importer(case: Case, root: Path) -> list[str]:
    """Return the command that imports each of the repository's own modules."""
    top = (root / case.path).resolve()
    paths = sorted(x for source in case.sources for x in (root.resolve() / source).rglob("*.py"))
    names = (".".join(x.relative_to(top).with_suffix("").parts) for x in paths)
    return ["python", "-c", _IMPORTER, case.path, *(x.removesuffix(".__init__") for x in names)]


def imported(case: Case, root: Path) -> tuple[str, ...]:
    """Return the repository's own modules that import in the project's environment."""
    output = run(root, [*NO_NETWORK, *importer(case, root)]).output
    return tuple(re.findall(r"^imported (\S+)$", output, re.MULTILINE))


@contextlib.contextmanager
def _copy_with_driver(case: Case, checkout: Path) -> Iterator[Path]:
    with checkouts.copy_of(checkout) as root:
        if case.driver:
            files.write_text(root / "driver.py", case.driver)
        yield root


def _init(root: Path, *flags: str) -> None:
    """Lock a project. `init` may write the lock and still exit with 1, as for an unread file."""
    ran = process.run([*JAXLOCK, "init", *flags], cwd=root, check=False)
    if not folder.is_ours(root):
        raise JaxlockError(f"init did not lock {root.name}:\n{ran.tail()}")


@contextlib.contextmanager
def locked(case: Case, checkout: Path) -> Iterator[Path]:
    """Yield a copy of the repository after `init`, with the lock of an earlier run if any."""
    saved = cache_path(f"{case.name}-lock", case.commit, case.init, case.driver)
    with _copy_with_driver(case, checkout) as root:
        if saved.is_dir():
            shutil.copytree(saved, root / FOLDER)
        else:
            _init(root, *shlex.split(case.init))
            saved.parent.mkdir(parents=True, exist_ok=True)
            shutil.copytree(root / FOLDER, root.parent / FOLDER).rename(saved)
        yield root


def _error_on_current_line(case: Case, checkout: Path) -> str:
    with _copy_with_driver(case, checkout) as root:
        files.write_text(root / "unpinned.txt", "\n".join(case.packages))
        _init(root, "--line", "current", "--target", "cpu", "--no-deps", "-r", "unpinned.txt")
        ran = run(root, case.isolated_command)
    if not ran.status:
        raise JaxlockError(f"{case.name} needs no migration", "Choose another repository.")
    if not (error := last_error(ran.output)):
        raise JaxlockError(f"{case.name} failed with no exception:\n{ran.tail()}")
    return error


def before(case: Case, checkout: Path) -> Before:
    """Show that the command passes on the old line and fails on the current one, once."""

    def measure() -> Before:
        say(f"Running {case.name} as it is")
        with locked(case, checkout) as root:
            ran = run(root, case.isolated_command)
            if (result := result_of(case, ran)) == FAILS:
                raise JaxlockError(f"{case.name} fails on its old line:\n{ran.tail()}")
            line, modules = folder.read(root).state.terms.line, imported(case, root)
        if not modules:
            raise JaxlockError(f"no module of {case.name} imports", "Check `sources` and `path`.")
        year = process.run(["git", "log", "-1", "--format=%cs"], cwd=checkout).output[:4]
        return Before(year, line, result, modules, _error_on_current_line(case, checkout))

    path = cache_path(f"{case.name}-before", case, Catalog().line("current"))
    return sealed.remembered(Before, path, measure)
