"""Runs a user's command as a trial. Every `--check`, `bisect` and `compare` use this."""

import functools
import os
import re
import stat
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from jaxlock import cpu_fallback, hardware
from jaxlock._util import activation, cache, files, process, shell
from jaxlock._util.console import say
from jaxlock.environment import Environment, isolation
from jaxlock.errors import JaxlockError
from jaxlock.trial import landlock, observation, own_metadata, workspace
from jaxlock.trial.observation import Observed
from jaxlock.trial.result import ENVIRONMENT, MOST_KEPT, Run
from jaxlock.trial.view import is_within
from jaxlock.trial.workspace import Workspace

#: What the command reads here is not the user's, or differs at every reading.
_SYSTEM_FOLDERS = ("/proc", "/sys", "/dev", "/run", "/etc", "/var/run")
#: libtpu writes to these, whatever TMPDIR is.
_LIBTPU_PATHS = ("/tmp/libtpu_lockfile", "/tmp/tpu_logs")
_DENIED = re.compile(r"Permission denied: '([^']+)'|([^\s:'\"]+)'?: Permission denied")


class NoVerdict(JaxlockError):
    """A run shows nothing about the JAX that it was to try, and no other release would help."""


@dataclass(frozen=True)
class Command:
    text: str | Sequence[str]
    """A line for the shell, or a program and its arguments."""
    root: Path
    """The repository, whose packages are importable."""
    timeout: float
    folder: Path | None = None
    """Where it starts, if not in the root."""
    allowed: Sequence[Path] = ()
    """The real paths that it may change."""
    needs_jax: bool = True
    """If not, it still has to use the environment's Python."""
    is_in_users_environment: bool = False
    """Whether it runs as in the user's own shell: on any accelerator that the machine has, and
    with the repository importable only if the environment makes it so."""

    @property
    def runs_pytest(self) -> bool:
        """Whether the command runs pytest, which must then be installed in the environment."""
        line = self.text if isinstance(self.text, str) else " ".join(self.text)
        return bool(re.search(r"\bpy\.?test\b", line))


@dataclass
class Trials:
    """The trials of one command. Each starts from the same files."""

    command: Command
    _inputs: dict[str, str] = field(default_factory=dict)
    _warnings: set[str] = field(default_factory=set)
    _launcher: str | None = None

    def run(
        self,
        env: Environment,
        defaults: Mapping[str, str] = {},
        contents: Mapping[Path, bytes] = {},
        keep_bytecode: bool = False,
        writable: Sequence[Path] = (),
    ) -> Run:
        """Run it in a temporary environment. Raises NoVerdict if the run cannot be judged.

        `defaults` are variables that hold unless the user has set them, and `contents` the files
        that differ from the repository's. With `keep_bytecode`, a second run compiles nothing.
        `writable` are folders of jaxlock's own, in which the run may leave files.
        """
        allowed = [os.path.realpath(path) for path in self.command.allowed]
        variables = self._variables(env, defaults, keep_bytecode)
        if not self.command.is_in_users_environment:
            self._check_the_machine(env.target())
        with workspace.opened(self.command.root, allowed, bool(self._launcher)) as place:
            if self._launcher:
                self._warn(
                    f"programs that {self._launcher} starts cannot be confined, so the command "
                    f"runs in a copy of {place.root}. It can still change any file through an "
                    f"absolute path or `~`. To avoid that, start jaxlock under {self._launcher}."
                )
            elif unprotected := place.unprotected():
                self._warn(unprotected)
            for path, content in contents.items():
                place.put(path, content)
            run, observed = self._execute(env, place, variables, writable)
            if place.launcher:
                self._launcher = place.launcher
                return self.run(env, defaults, contents, keep_bytecode, writable)
            run = replace(run, inputs=_states(place, env))
            if observed.started or not self.command.is_in_users_environment:
                self._require_own_jax(env, place, run, observed)
            self._report_refusals(env, place, run)
            self._require_same_files(place, run, contents)
        if self.command.is_in_users_environment and not observed.started:
            raise NoVerdict(
                "the command never ran the Python of the copy, so no change could be tried"
                + "".join(f"\n  | {line}" for line in run.last_lines(3)),
                "Make it use the `python` on PATH: take out `uv run`, `conda run`, and anything "
                "that activates an environment or names its Python. Give that with --python.",
            )
        if not run.status:
            self._require_use(observed)
        return run

    def _check_the_machine(self, target: str) -> None:
        """A trial is on the CPU by design, unless a target was named. Then it must get that."""
        machine = hardware.detect()
        if target != "cpu":
            cpu_fallback.refuse(machine, target, "the trial", "Give another --target.")
        elif machine.accelerators and not machine.cpu_request:
            self._warn(f"the command runs on the CPU, and not on the {machine.accelerators}.")

    def _variables(
        self, env: Environment, defaults: Mapping[str, str], keep_bytecode: bool
    ) -> dict[str, str]:
        # With a seed for its hashes, Python prints a set in the same order each time.
        variables = {"PYTHONHASHSEED": "0", **defaults, **activation.variables(str(env.prefix))}
        variables |= {"PYTHONDONTWRITEBYTECODE": "" if keep_bytecode else "1"}
        if keep_bytecode:
            (bytecode := env.prefix / "bytecode").mkdir(exist_ok=True)
            variables["PYTHONPYCACHEPREFIX"] = str(bytecode)
        is_users = self.command.is_in_users_environment
        is_on_the_cpu = not hardware.detect().accelerators if is_users else env.target() == "cpu"
        return variables | (isolation.NO_HARDWARE if is_on_the_cpu else {})

    def _execute(
        self, env: Environment, place: Workspace, outer: dict[str, str], own: Sequence[Path]
    ) -> tuple[Run, Observed]:
        """Run the command in a workspace, and return its result and what the probe saw."""
        command, probe, prefix = self.command, place.scratch / "probe", str(env.prefix)
        importable = [metadata := place.scratch / "metadata"]
        if not command.is_in_users_environment:
            own_metadata.write(command.root, metadata, env.versions())
            importable[:0] = place.inside(command.root), place.inside(command.root / "src")
        with tempfile.TemporaryDirectory(prefix="jaxlock-", ignore_cleanup_errors=True) as made:
            temporary = os.path.realpath(made)
            variables = _in_workspace(outer, place, prefix, temporary, probe)
            writable = [temporary, *map(os.path.realpath, own)]
            writable += _LIBTPU_PATHS if env.target() == "tpu" else ()
            if not variables["PYTHONDONTWRITEBYTECODE"]:
                variables["PYTHONPYCACHEPREFIX"] = os.path.realpath(outer["PYTHONPYCACHEPREFIX"])
                writable.append(variables["PYTHONPYCACHEPREFIX"])
            folder = place.inside(command.folder or command.root)
            variables["PWD"] = str(folder)
            words = self._words(place, prefix, outer)
            with (
                observation.observing(env, probe, importable) as observed,
                place.confining(writable) as steps,
            ):
                start = time.perf_counter()
                finished, *streams = process.capture(
                    words, variables, folder, command.timeout, MOST_KEPT, steps
                )
                microseconds = round((time.perf_counter() - start) * 1e6)
        portable = functools.partial(_without_own_paths, place, prefix, temporary)
        stdout, stderr = (portable(each.decode(errors="replace")) for each in streams)
        run = Run(
            env.versions().get("jax", ""),
            finished.status,
            stdout,
            stderr,
            microseconds,
            finished.timed_out,
            cut=any(len(each) >= MOST_KEPT for each in streams),
            library_lines=tuple(sorted(map(portable, observed.library_lines))),
        )
        return run, observed

    def _words(self, place: Workspace, prefix: str, variables: dict[str, str]) -> str | list[str]:
        if isinstance(text := self.command.text, str):
            return place.with_own_paths(text, in_a_shell=True)
        program = activation.program_for(text[0], prefix, variables)
        program = program if is_within(program, prefix) else place.with_own_paths(program)
        return [program, *map(place.with_own_paths, text[1:])]

    def _require_own_jax(
        self, env: Environment, place: Workspace, run: Run, observed: Observed
    ) -> None:
        imported = map(place.with_real_paths, observed.imported)
        if other := observation.other_jax(env, imported, place.read):
            raise NoVerdict(
                f"the command used the JAX in {other}, and not the jax {run.jax} being tested",
                "Make it use the `python` on PATH: remove anything that activates another "
                "environment, names another Python or puts that folder on PYTHONPATH.",
            )

    def _require_use(self, observed: Observed) -> None:
        if not (observed.imported if self.command.needs_jax else observed.started):
            how = "imported JAX" if observed.started else "ran the Python being tested"
            raise NoVerdict(
                f"the command ended without an error, but it never {how}, so it tests nothing",
                "Give a command that runs your JAX code with the `python` on PATH.",
            )

    def _report_refusals(self, env: Environment, place: Workspace, run: Run) -> None:
        """Warn of blocked writes. Raise if one failed the command, or it read that file."""
        ending = "\n".join(run.last_lines(40)) if run.status else ""
        refused = place.refused
        if place.unprotected() and landlock.version():  # only the output names the path
            refused = [one or other for one, other in _DENIED.findall(ending)]
        prefix = os.path.realpath(env.prefix)
        for path in (each for each in refused if "__pycache__" not in each):
            is_fatal = "Permission denied" in ending or path in run.inputs
            if is_within(path, prefix):
                problem = "the command tried to change the environment being tested"
                tip = "Let jaxlock install it: use --with PACKAGE, or add it to your requirements."
                if is_fatal and os.path.basename(path) in ending:
                    raise NoVerdict(f"{problem}, at {path.removeprefix(prefix + os.sep)}", tip)
                continue
            problem = (
                f"the command may not change {path}, since jaxlock protects your files from it"
            )
            tip = (
                f"Use a relative path, or allow the change with --allow-write {shell.quote(path)}."
            )
            if is_fatal and (path == refused[-1] or path in ending or path in run.inputs):
                raise NoVerdict(problem, tip)
            self._warn(f"{problem}. {tip}")

    def _require_same_files(
        self, place: Workspace, run: Run, changed: Mapping[Path, bytes]
    ) -> None:
        originals = {os.path.realpath(path) for path in changed}
        sources = map(observation.source_of, place.read_directly if originals else ())
        if stale := originals.intersection(sources):
            raise NoVerdict(
                f"the command read {min(stale)} by its absolute path, so it missed jaxlock's edits",
                "Make it find the repository's files by relative paths, or from its own location.",
            )
        for path, state in run.inputs.items():
            if is_within(path, place.real_root) and self._inputs.setdefault(path, state) != state:
                message = f"{path} was changed between two runs, so they cannot be compared"
                raise NoVerdict(message, "Run this again, and edit no file while it runs.")

    def _warn(self, text: str) -> None:
        if text not in self._warnings:
            self._warnings.add(text)
            say(f"warning: {text}")


def _in_workspace(
    outer: Mapping[str, str], place: Workspace, prefix: str, temporary: str, probe: Path
) -> dict[str, str]:
    """Return the environment variables with their paths moved into the workspace."""
    variables = place.variables(outer, Path(temporary))
    # The environment's path stays the real one, even if the cache lies in the repository.
    variables |= {name: value for name, value in outer.items() if value == prefix}
    variables["PATH"] = variables["PATH"].replace(place.with_own_paths(prefix), prefix)
    if place.unprotected():  # then only the probe can see another Python's JAX
        paths = filter(None, [variables.get("PYTHONPATH"), str(probe)])
        variables["PYTHONPATH"] = os.pathsep.join(paths)
    return variables


def _without_own_paths(place: Workspace, prefix: str, temporary: str, text: str) -> str:
    """Return output with fixed names in place of the folders that differ at each trial."""
    prefixes = "|".join(map(re.escape, (os.path.realpath(prefix), prefix)))
    text = re.sub(prefixes, ENVIRONMENT, place.with_real_paths(text))
    return text.replace(temporary, tempfile.gettempdir()).replace("\r\n", "\n")


def file_state(path: str | int) -> str:
    """Return a text that changes with a file's content, or the empty text if there is no file."""
    try:
        found = os.stat(path)
    except OSError:
        return ""
    # A user's tool may restore the modification time after an edit, but not the change time.
    return f"{files.state(found)} {found.st_ctime_ns}" if stat.S_ISREG(found.st_mode) else ""


def _states(place: Workspace, env: Environment) -> dict[str, str]:
    """Return the state of each file that the command opened, but for the system's and our own."""

    def below(*folders: str | Path) -> tuple[str, ...]:
        return tuple(f"{each}/" for each in (*folders, *map(os.path.realpath, folders)))

    ours, others = below(env.prefix, place.scratch), below(*_SYSTEM_FOLDERS, cache.cache_dir())
    paths = (x for x in place.read if is_within(x, place.real_root) or not x.startswith(others))
    own = (x for x in paths if not x.startswith(ours) and not place.is_allowed(x))
    # Python opens only the bytecode of a module, which any other process may write again.
    sources = map(observation.source_of, own)
    return {path: state for path in sources if (state := file_state(path))}
