"""Keeps the result of each run, so that a search that was cut short resumes."""

import contextlib
import hashlib
import itertools
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from jaxlock._util import cache, files, places, sealed
from jaxlock._util.console import say
from jaxlock.errors import UsageError, redact
from jaxlock.trial.result import Run
from jaxlock.trial.runner import Command, file_state
from jaxlock.trial.view import is_within

#: These differ between two logins or two jobs, and say nothing to a program about its work.
_OF_THE_LOGIN = re.compile(
    r"(?:SSH|TMUX|TERM|XDG_SESSION|DBUS|GPG|VSCODE|SLURM_JOB_(?:ID|START|END)|SLURM_(?:JOBID|TASK_PID)"
    r"|PYTEST_CURRENT)\w*|_|OLDPWD|SHLVL|DISPLAY|WINDOWID|STY|COLUMNS|LINES"
)
#: Python, jaxlock and an editor's git rewrite these by themselves, from the other files.
_DERIVED = re.compile(r"[/\\](?:__pycache__|\.jaxlock|\.git[/\\](?:index|FETCH_HEAD))$")
_MOST_FILES = 500_000


@dataclass(frozen=True)
class _Kept:
    runs: tuple[Run, ...]
    suspects: tuple[str, ...] = ()


class Journal:
    """The results of one search. They hold only while all that the command can read is the same."""

    def __init__(self, command: Command, question: object) -> None:
        settings = sorted(x for x in os.environ.items() if not _OF_THE_LOGIN.fullmatch(x[0]))
        self._command, self._settings = command, settings
        name = f"runs-{cache.name_for(command, question)}"
        self.folder = cache.cache_dir() / places.CACHED_BISECTIONS / name
        self.is_kept = False
        """Whether it stays for the next run, although the search has ended."""

    @contextlib.contextmanager
    def opened(self, restart: bool) -> Iterator[None]:
        """Keep it for the next run, unless the body ends by itself or calls `discard`."""
        with cache.folder_lock(self.folder):
            state = self.folder / f"state-{cache.name_for(self._settings, _digest(self._command))}"
            count = len([*self.folder.glob("*.json")])
            if restart or not (state.exists() and self._inputs_are_unchanged()):
                if count and not restart:
                    say("A file or a variable has changed, so the search starts again.")
                self.discard()
            elif count:
                say(f"Resuming, with {count} of its steps done. --restart does them again.")
            self.folder.mkdir(0o700, parents=True, exist_ok=True)  # the output may be private
            state.touch()
            yield
            if not self.is_kept:
                self.discard()

    def discard(self) -> None:
        files.remove(self.folder)

    def remembered(self, key: str, run: Callable[[], Sequence[Run]]) -> tuple[Run, ...]:
        path = self.folder / f"{key}.json"
        return sealed.remembered(_Kept, path, lambda: _Kept((*map(self._as_kept, run()),))).runs

    def suspects(self, key: str, find: Callable[[], Sequence[str]]) -> tuple[str, ...]:
        """Return the packages that a comparison suspects. If it finds none, it is tried again."""
        path = self.folder / f"{key}.json"
        kept = sealed.remembered(
            _Kept, path, lambda: _Kept((), (*find(),)), keep=lambda each: bool(each.suspects)
        )
        return kept.suspects

    def _as_kept(self, run: Run) -> Run:
        """Return it with no secrets, and without the inputs that the journal's state covers."""
        root = os.path.realpath(self._command.root)
        return replace(
            run,
            stdout=redact(run.stdout),
            stderr=redact(run.stderr),
            library_lines=tuple(map(redact, run.library_lines)),
            inputs={path: x for path, x in run.inputs.items() if not is_within(path, root)},
        )

    def _inputs_are_unchanged(self) -> bool:
        """This covers the files outside the repository that the runs so far have read."""
        try:
            runs = [x for path in self.folder.glob("*.json") for x in sealed.read(_Kept, path).runs]
        except UsageError:
            return False
        inputs = {each for run in runs for each in run.inputs.items()}
        return all(file_state(path) == state for path, state in inputs)


def _digest(command: Command) -> str:
    """Return a digest of the states of the repository's files, and of those that the command names.

    It follows links. It leaves out jaxlock's own log, and what the command is allowed to change.
    With too many files to look at, the digest is one that no later search can match.
    """
    digest, logs = hashlib.sha256(), set[str]()
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(OSError, AttributeError):
            logs.add(file_state(stream.fileno()))
    skipped = {os.path.realpath(each) for each in (cache.cache_dir(), *command.allowed)}
    named = (word.rpartition("=")[2] for word in command.text)
    pending = [os.path.realpath(command.root), *filter(os.path.isfile, named)]
    above = {str(each) for each in Path(pending[0]).parents}
    for count in itertools.count():
        if not pending:
            break
        if count > _MOST_FILES:
            say(f"The repository has over {_MOST_FILES:,} files, so this search cannot be resumed.")
            return os.urandom(16).hex()
        if (path := pending.pop()) in skipped or _DERIVED.search(path):
            continue
        if not os.path.isdir(path):
            if (state := file_state(path)) and state not in logs:
                digest.update(os.fsencode(f"{path}\0{state}\0"))
            continue
        skipped.add(path)
        digest.update(os.fsencode(f"{path}\0"))
        with contextlib.suppress(OSError), os.scandir(path) as entries:
            for entry in sorted(entries, key=lambda entry: entry.name):
                real = os.path.realpath(entry) if entry.is_symlink() else entry.path
                digest.update(os.fsencode(f"{entry.path}\0{real}\0" * (real != entry.path)))
                pending += [] if real in above else [real]
    return digest.hexdigest()
