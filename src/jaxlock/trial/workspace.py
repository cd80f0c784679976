"""The place of one trial: the user's files as its command sees them, and what confines it there.

On Linux that is a `view` under a `supervisor`. Elsewhere it is a copy of the repository.
"""

import contextlib
import functools
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from jaxlock._util import cache, files, process, shell
from jaxlock.errors import UsageError
from jaxlock.trial import copies, landlock, system_calls
from jaxlock.trial.view import View, is_within

_SHARED_MEMORY = "/dev/shm"
#: The path of a socket has at most 107 bytes, and multiprocessing makes one in this folder.
_LONGEST_TEMPORARY_FOLDER = 70
#: These name folders of programs or of sockets, which stay the real ones.
_NOT_MOVED = re.compile(r"PATH$|^CONDA_|^XDG_RUNTIME_DIR$|^OLDPWD$")
_SELF_TEST = "import os, sys; os.chdir(sys.argv[1]); os.listdir().index('view.py'); open('view.py')"


class Workspace:
    """A copy of the repository, and the base of the workspace that has a view."""

    def __init__(self, root: Path, scratch: Path, allowed: Sequence[str]) -> None:
        """`allowed` are the resolved paths that the user lets the command change."""
        self.root, self.scratch, self.allowed = root, scratch, allowed
        self.real_root = os.path.realpath(root)
        self.read: set[str] = set()
        """The files that the command opened, as far as that is known."""
        self.read_directly: set[str] = set()
        """Those that it opened by their real paths."""
        self.refused: list[str] = []
        self.launcher: str | None = None
        """A program such as srun that the command needs, and for which the view will not do."""
        self._fill()

    def _fill(self) -> None:
        self._copy = self.scratch / "copy" / (self.root.name or "root")
        copies.copy_repository(self.root, self._copy, self.is_shared)

    def is_allowed(self, path: str) -> bool:
        """Whether the command may change a path. Allowing its parent excludes the repository."""
        inside = is_within(path, self.real_root)
        covering = (each for each in self.allowed if is_within(path, each))
        return any(not inside or is_within(each, self.real_root) for each in covering)

    def is_shared(self, path: str) -> bool:
        return bool(self.allowed) and self.is_allowed(path) and not is_within(self.real_root, path)

    def inside(self, path: Path) -> Path:
        """Return the place of an absolute path in the workspace."""
        roots = (x for x in (self.root, Path(self.real_root)) if path.is_relative_to(x))
        return next((self._copy / path.relative_to(root) for root in roots), path)

    def with_real_paths(self, text: str) -> str:
        return text.replace(str(self._copy), str(self.root))

    def with_own_paths(self, text: str, in_a_shell: bool = False) -> str:
        """Return a text in which each absolute path into the repository leads to the workspace."""
        roots = {str(self.root), self.real_root} - {self.root.anchor}
        for root in sorted(roots, key=len, reverse=True):
            own = str(self.inside(Path(root)))
            added = own.removesuffix(root)
            if not in_a_shell or shell.quote(added) == added:
                whole = rf"(?<![\w./\\~}}-]){re.escape(root)}(?![\w.+@-])"
                text = re.sub(whole, own.replace("\\", r"\\"), text)
        return text

    def put(self, path: Path, content: bytes) -> None:
        """Give a file of the repository another content, in the workspace alone."""
        place = self._own_file(path)
        if not place.resolve().is_relative_to(self.scratch):
            message = f"--allow-write covers {path}, which jaxlock has to edit for this run"
            raise UsageError(message, "Allow only the folder that the command writes to.")
        files.write_bytes(place, content, path.stat().st_mode if path.exists() else None)

    def _own_file(self, path: Path) -> Path:
        return self.inside(path)

    def variables(self, outer: Mapping[str, str], temporary: Path) -> dict[str, str]:
        """Return the variables with their paths in the workspace."""
        moved = {name: self.with_own_paths(value) for name, value in outer.items()}
        return moved | dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(temporary))

    @contextlib.contextmanager
    def confining(self, also: Sequence[str]) -> Iterator[list[Callable[[], None]]]:
        """Yield what a new process calls so that it writes only here, and `also` in these paths."""
        if not landlock.version():
            yield []
            return
        writable = [str(self.scratch), "/dev", "/proc", "/sys", *self.allowed, *also]
        with landlock.restriction(writable) as restrict:
            yield [restrict]

    def unprotected(self) -> str | None:
        """Return what a trial on this system does not guarantee."""
        copy = f"the command runs in a copy of {self.root}, without the folders around it"
        if landlock.version():
            return f"{copy}. It cannot write elsewhere, but it can change a file's mode or times."
        return (
            f"this system cannot confine programs, so {copy}. Relative paths lead into that "
            "copy, but the command can still change any file through an absolute path or `~`."
        )


class _Supervised(Workspace):
    def _fill(self) -> None:
        self.view = View(self.scratch, lambda x: x in ("/proc", "/sys") or self.is_shared(x))
        self._shared_memory: set[str] = set()

    def inside(self, path: Path) -> Path:
        return Path(self.view.inside(path))

    def with_real_paths(self, text: str) -> str:
        return text.replace(self.view.prefix, "")

    def _own_file(self, path: Path) -> Path:
        own = self.view.resolve(self.view.inside(path), follow=True)
        self.view.copy(own, with_content=False)
        return Path(own)

    def variables(self, outer: Mapping[str, str], temporary: Path) -> dict[str, str]:
        """HOME, and every other variable that names a folder, leads into the view too."""
        moved, home = super().variables(outer, temporary), outer.get("HOME") or "/home"
        for name, value in outer.items():
            is_a_place = os.path.isdir(value) or (is_within(value, home) and ":" not in value)
            if value.startswith("/") and is_a_place and not _NOT_MOVED.search(name):
                moved[name] = self.view.prefix + value
        usual = self.view.inside(tempfile.gettempdir())
        chosen = usual if len(usual) <= _LONGEST_TEMPORARY_FOLDER else str(temporary)
        return moved | dict.fromkeys(("TMPDIR", "TEMP", "TMP"), chosen)

    @contextlib.contextmanager
    def confining(self, also: Sequence[str]) -> Iterator[list[Callable[[], None]]]:
        from jaxlock.trial.supervisor import Supervisor  # its imports exist only on Unix

        own = [str(self.scratch), "/proc", "/sys", *also]

        def may_write(path: str) -> bool:
            is_own = any(is_within(path, each) for each in own) or path.startswith("/memfd:")
            return is_own or self.is_allowed(path) or self._is_own_shared_memory(path)

        supervisor = Supervisor(self.view, may_write)
        try:
            with super().confining(also) as steps, supervisor.listening() as join:
                yield [*steps, join]
        finally:
            for path in self._shared_memory:
                with contextlib.suppress(OSError):
                    files.remove(Path(path))
        self.read_directly, self.refused = supervisor.read, [*supervisor.refused]
        self.read, self.launcher = supervisor.read | supervisor.read_in_view, supervisor.launcher

    def _is_own_shared_memory(self, path: str) -> bool:
        """Whether the command created this entry of /dev/shm, as semaphores and NCCL do."""
        if not is_within(path, _SHARED_MEMORY):
            return False
        top = "/".join(path.removesuffix(" (deleted)").split("/")[:4])
        if not os.path.lexists(top):
            self._shared_memory.add(top)
        return top in self._shared_memory

    def unprotected(self) -> str | None:
        return None


@contextlib.contextmanager
def opened(root: Path, allowed: Sequence[str], as_copy: bool = False) -> Iterator[Workspace]:
    """Yield a new workspace, with a view if this system allows that."""
    kind = _Supervised if not as_copy and _can_supervise() else Workspace
    with cache.scratch_dir() as scratch:
        scratch.chmod(0o700)  # copies of the user's files come to lie there
        yield kind(root, scratch.resolve(), allowed)


@functools.cache
def _can_supervise() -> bool:
    """Test whether a view works here. Linux before 5.9, emulators and gVisor rule it out."""
    if not system_calls.ARCHITECTURE or not os.path.exists("/proc/self/mem"):
        return False
    with cache.scratch_dir() as scratch:
        workspace = _Supervised(Path(__file__).parent, scratch.resolve(), ())
        test = [sys.executable, "-IS", "-c", _SELF_TEST, str(workspace.inside(workspace.root))]
        try:
            with workspace.confining(()) as steps:
                return not process.run(test, check=False, timeout=60, before_start=steps).status
        except (OSError, UsageError, subprocess.SubprocessError):
            return False
