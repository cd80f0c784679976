"""Runs the command on a stack, and keeps each result so that a killed search resumes."""

import contextlib
import itertools
import os
import re
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from jaxlock import hardware, isolation, trial
from jaxlock._util import activation, cache, files, process, sealed
from jaxlock._util.console import say
from jaxlock.bisection.stacks import IN_CACHE, Stack, cannot_be_had
from jaxlock.environment import Environment
from jaxlock.errors import UsageError
from jaxlock.faults.plugin import FIXES_VARIABLE
from jaxlock.install import preflight
from jaxlock.project.read import tree
from jaxlock.registry.sources import Sources

#: Stands in the output for the folder of the environment, which differs at each step.
ENVIRONMENT = "/environment"
#: Of each stream, only so many characters at the end are kept.
MOST_KEPT = 2**22
_CODE = (".py", ".ipynb", ".sh")
_MOST_FILES = 20_000
_SETTINGS = ("JAX_", "XLA_", "FLAX_", FIXES_VARIABLE)


@dataclass(frozen=True)
class Ran:
    status: int
    stdout: str
    stderr: str
    microseconds: int
    timed_out: bool = False
    cut: bool = False
    """Whether the start of its output was dropped."""


@dataclass(frozen=True)
class _Kept:
    runs: tuple[Ran, ...]


@dataclass(frozen=True)
class Command:
    words: Sequence[str]
    root: Path
    """Its packages are importable."""
    timeout: float
    defaults: Mapping[str, str]
    """Variables that the project sets."""

    def code_files(self) -> list[Path]:
        """Return the files of code that the command names, and then those of the repository."""
        named = [Path(word) for word in self.words if word.endswith(_CODE) and os.path.isfile(word)]
        walked = itertools.islice(tree.walk(self.root), _MOST_FILES)
        return [*named, *(path for path in walked if path.suffix in _CODE)]


class Journal:
    """The results of one search. Another command, or an edit to the code, gives another journal."""

    def __init__(self, command: Command, question: object) -> None:
        code = [(str(path), files.sha256(path)) for path in command.code_files() if _is_small(path)]
        settings = sorted(x for x in os.environ.items() if x[0].startswith(_SETTINGS))
        key = cache.name_for(os.getcwd(), command, question, code, settings)
        self.folder = cache.cache_dir() / IN_CACHE / f"runs-{key}"

    @contextlib.contextmanager
    def opened(self, restart: bool) -> Iterator[None]:
        """Keep it for the next run, unless the body ends by itself or calls `discard`."""
        with cache.folder_lock(self.folder):
            if restart:
                self.discard()
            if count := len([*self.folder.glob("*.json")]):
                say(f"Resuming, with {count} of its steps done. --restart does them again.")
            self.folder.mkdir(0o700, parents=True, exist_ok=True)  # the output may be private
            yield
            self.discard()

    def discard(self) -> None:
        files.remove(self.folder)

    def remembered(self, key: str, run: Callable[[], Sequence[Ran]]) -> tuple[Ran, ...]:
        path = self.folder / f"{key}.json"
        with contextlib.suppress(UsageError):
            return sealed.read(_Kept, path).runs
        kept = _Kept(tuple(run()))
        files.write_text(path, sealed.dumps(kept))
        return kept.runs


def _is_small(path: Path) -> bool:
    return os.access(path, os.R_OK) and path.stat().st_size < 2**24


class Runner:
    def __init__(self, command: Command, sources: Sources) -> None:
        self.command, self.sources, self.machine = command, sources, hardware.detect()
        self._remover = ThreadPoolExecutor(1)

    def close(self) -> None:
        self._remover.shutdown()

    @contextlib.contextmanager
    def installed(self, stack: Stack) -> Iterator[Environment]:
        """Yield a temporary environment. Raises Uninstallable if the stack is at fault.

        It is deleted while the next one is installed.
        """
        with contextlib.ExitStack() as held:
            with cannot_be_had():
                preflight.require_system(stack.record, self.machine)
                env = held.enter_context(
                    trial.installed(stack.record, stack.addresses, self.sources)
                )
            yield env
            self._remover.submit(held.pop_all().close)

    def once(self, stack: Stack) -> Ran:
        with self.installed(stack) as env:
            return self.run(env)

    def run(self, env: Environment, keep_bytecode: bool = False) -> Ran:
        """With `keep_bytecode`, a second run compiles nothing. None lands in the repository."""
        command, root, prefix = self.command, self.command.root, str(env.prefix)
        variables = {
            **command.defaults,
            **activation.variables(prefix),
            "PYTHONDONTWRITEBYTECODE": "1",
        }
        folders = [str(each) for each in (root, root / "src") if each.is_dir()]
        outer = variables.get("PYTHONPATH")
        variables["PYTHONPATH"] = os.pathsep.join(filter(None, [outer, *folders]))
        variables.setdefault("PYTHONHASHSEED", "0")  # or a set would print in any order
        variables.setdefault(FIXES_VARIABLE, "0")  # or a fix would hide the release's own fault
        if keep_bytecode:
            del variables["PYTHONDONTWRITEBYTECODE"]
            variables["PYTHONPYCACHEPREFIX"] = str(env.prefix / "bytecode")
        if env.target() == "cpu":
            variables |= isolation.NO_HARDWARE
        words = [activation.program_for(command.words[0], prefix, variables), *command.words[1:]]
        self._remover.submit(int).result()  # no deletion may slow the command down
        with tempfile.TemporaryFile() as errors:
            start = time.perf_counter()
            ran = process.run(
                words,
                env=variables,
                check=False,
                timeout=command.timeout,
                group=True,
                stderr=errors,
            )
            microseconds = round((time.perf_counter() - start) * 1e6)
            errors.seek(max(0, errors.seek(0, os.SEEK_END) - MOST_KEPT))
            stderr = errors.read().decode(errors="replace")
        place = re.compile("|".join(map(re.escape, (os.path.realpath(prefix), prefix))))
        texts = ran.output[-MOST_KEPT:], stderr.replace("\r\n", "\n")
        out, err = (place.sub(ENVIRONMENT, text) for text in texts)
        cut = any(len(text) >= MOST_KEPT for text in (ran.output, stderr))
        return Ran(ran.status, out, err, microseconds, ran.timed_out, cut)
