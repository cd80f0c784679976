"""Writes a copy of saved weights on the old line, and checks it on both lines, as trials."""

import contextlib
import itertools
import json
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from packaging.version import Version

from jaxlock._util import cache, files
from jaxlock._util.console import say, short
from jaxlock.errors import JaxlockError, UsageError
from jaxlock.migrate.scope import Scope
from jaxlock.migrate.weights import copies, pickles
from jaxlock.migrate.weights.converter.plan import Plan, Result
from jaxlock.migrate.weights.environments import CONVERTER, Environments
from jaxlock.migrate.weights.original import Original, originals
from jaxlock.project.read import tree
from jaxlock.project.store import find_root
from jaxlock.registry.sources import Sources
from jaxlock.rewrite import line_index
from jaxlock.trial.runner import Command, Trials

_MOST_LINES_TRIED = 3
_LEAVE_IT_OUT = "Load it on the old line, and save it again without that part."
_PROGRAM = f"import sys, {CONVERTER}.steps as steps; steps.main(sys.argv[1])"


@dataclass(frozen=True)
class ConversionOptions:
    to: str = "current"
    origin: str | None = None
    timeout: float = 1800


@dataclass(frozen=True)
class Converted:
    """What became of one file or checkpoint. `migrate --convert --json` prints these fields."""

    file: str
    to: str
    origin: str | None = None
    """The line that loaded the original."""
    converted: str | None = None
    """The copy, which both lines have loaded with the original's tree and bits."""
    written: bool = False
    """False if the copy was there already, and was only checked."""
    arrays: int = 0
    notes: list[str] = field(default_factory=list)
    error: str | None = None


def repository(path: Path) -> Path:
    """Return the repository whose modules some weights may need, even if they lie outside it."""
    if project := find_root(str(path.absolute().parent)) or find_root():
        return Path(project)
    return Scope([path]).root if path.is_file() else Path.cwd()


def convert(
    paths: Sequence[Path], root: Path, options: ConversionOptions, sources: Sources
) -> list[Converted]:
    """Convert each of these weights. Wrong use is raised before anything is run."""
    with Environments(root, sources) as environments:
        line = environments.catalog.line
        to, origin = line(options.to), options.origin and line(options.origin)
        if origin and Version(origin) > Version(to):
            raise UsageError(f"--from {origin} is newer than --to {to}", "Exchange the two.")
        given = (Path(os.path.abspath(each)) for each in paths)
        found = {
            x.path: x for path in given for x in originals(path.parent.resolve() / path.name, root)
        }
        options = replace(options, to=to, origin=origin)
        conversions = [_Conversion(each, environments, options) for each in found.values()]
        return [each.run() for each in conversions]


class _Conversion:
    def __init__(
        self, original: Original, environments: Environments, options: ConversionOptions
    ) -> None:
        self.original, self.environments, self.options = original, environments, options
        self.path, self.root = original.path, environments.root
        self.copy, self.name = copies.beside(self.path, self.root), _shown(self.path)
        self.exists = os.path.lexists(self.copy)
        if self.exists and not copies.is_current(self.copy, self.path):
            message = f"{_shown(self.copy)} exists, and is not a current copy of {self.name}"
            raise UsageError(message, "jaxlock replaces no file, so move it away or delete it.")

    def run(self) -> Converted:
        report = Converted(self.name, self.options.to)
        try:
            with cache.scratch_dir() as scratch, self._staging() as staged:
                plan = self._plan(scratch, staged)
                origin, first = self._on_the_old_line(plan)
                report = replace(report, origin=origin)
                results = [first, *(self._check(x, plan) for x in (origin, self.options.to))]
                if not self.exists:
                    self._publish(staged, plan.mark)
        except JaxlockError as error:
            return replace(report, error=f"{str(error).rstrip('.')}. {error.tip}".strip())
        except OSError as error:
            return replace(report, error=f"its copy cannot be written: {error.strerror}.")
        notes = [*dict.fromkeys(note for each in results for note in each.notes)]
        report = replace(report, arrays=results[-1].arrays, notes=notes)
        return replace(report, converted=_shown(self.copy), written=not self.exists)

    @contextlib.contextmanager
    def _staging(self) -> Iterator[Path]:
        """Yield where the copy lies while it is checked, on the disk that it is meant for."""
        if self.exists:
            yield self.copy
            return
        near = next(filter(Path.is_dir, self.copy.parents))
        folder = Path(tempfile.mkdtemp(prefix=".jaxlock-", dir=near))
        try:
            yield folder / self.copy.name
        finally:
            files.remove(folder)

    def _plan(self, scratch: Path, staged: Path) -> Plan:
        contents, index = self.original.contents, line_index.load(self.options.to)
        lacking = [*pickles.lacking(contents, self.environments.versions(self.options.to))]
        moved = {}
        for name in lacking:
            module, _, last = index.renamed(name).rpartition(".")
            if module != contents.names[name] and name.endswith(f".{last}"):
                moved[name] = module
        return Plan(
            step="describe" if self.exists else "convert",
            original=str(self.path),
            copy=str(staged),
            description=str(scratch / "description.json"),
            result=str(scratch / "result.json"),
            mark=copies.mark_for(self.path),
            is_joblib=contents.is_joblib,
            needs_x64=contents.has_64_bits or self.path.is_dir(),
            folders=[str(each) for each in self.path.parents if each.is_relative_to(self.root)],
            lacking=lacking,
            moved=moved,
            old_numpy=any(each.startswith("numpy.core.") for each in contents.names),
        )

    def _on_the_old_line(self, plan: Plan) -> tuple[str, Result]:
        """Convert on the first line that loads the original."""
        named, failures = self.options.origin, []
        lines = [named] if named else self.environments.old_lines(self.original, self.options.to)
        for line in itertools.islice(lines, _MOST_LINES_TRIED):
            say(f"Loading {self.name} on line {line}")
            if not (result := self._trial(line, plan)).error:
                return line, result
            if not result.is_unloadable:
                raise JaxlockError(f"on line {line}, {result.error}", _LEAVE_IT_OUT)
            failures.append(f"it does not load on line {line}: {result.error}")
            if not self.exists:
                files.remove(Path(plan.copy))
        why = failures[0] if failures else f"no line before {self.options.to} has all that it names"
        raise JaxlockError(why, "Give the release that saved it with --from.")

    def _check(self, line: str, plan: Plan) -> Result:
        say(f"Checking the copy on line {line}")
        if (result := self._trial(line, replace(plan, step="check"))).error:
            tip = _LEAVE_IT_OUT
            if self.original.needs_other_modules:
                tip += " If your own modules fail there, run `jaxlock migrate --write` first."
            raise JaxlockError(f"its copy fails on line {line}: {result.error}", tip)
        return result

    def _trial(self, line: str, plan: Plan) -> Result:
        env, project = self.environments.get(line, self.original), self.environments.project
        outcome = Path(plan.result)
        outcome.unlink(missing_ok=True)
        files.write_text(path := outcome.with_name("plan.json"), json.dumps(asdict(plan)))
        allowed = [Path(plan.copy).parent] if plan.step == "convert" else []
        words = ["python", "-c", _PROGRAM, str(path)]
        trials = Trials(Command(words, self.root, self.options.timeout, allowed=allowed))
        variables = project.state.variables if project else {}
        run = trials.run(env, variables, keep_bytecode=True, writable=[outcome.parent])
        if run.timed_out:
            raise JaxlockError(f"line {line} did not finish in time", "Raise --timeout.")
        if run.status or not outcome.exists():
            return Result(short(str(run.failure), 400), is_unloadable=True)
        result = Result(**json.loads(outcome.read_bytes()))
        return replace(result, error=short(result.error, 400))

    def _publish(self, staged: Path, mark: str) -> None:
        if copies.mark_for(self.path) != mark:
            raise JaxlockError("it changed meanwhile", "Convert it when nothing writes to it.")
        if os.path.lexists(self.copy):
            raise JaxlockError(f"{_shown(self.copy)} appeared meanwhile", "Move it away.")
        if staged.is_file():
            shutil.copymode(self.path, staged)
        self.copy.parent.mkdir(exist_ok=True)
        staged.rename(self.copy)


def _shown(path: Path) -> str:
    return tree.shown(path, Path.cwd()) if path.is_relative_to(Path.cwd()) else str(path)
