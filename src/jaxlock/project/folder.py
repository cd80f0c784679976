"""A project's lock on disk: the folder jaxlock.d in its repository."""

import contextlib
import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from jaxlock import files, sealed
from jaxlock.catalog import TARGETS, full_target
from jaxlock.credentials import has_secret
from jaxlock.errors import UsageError
from jaxlock.project import logins
from jaxlock.project.terms import Terms
from jaxlock.project.tree import OURS
from jaxlock.project.wanted import Wanted
from jaxlock.record import Record, Word

STATE = "project.json"


@dataclass(frozen=True)
class State:
    terms: Terms
    targets: tuple[Word, ...]
    inputs: str
    """A digest of what `init` read and was told. While it is the same, `init` changes nothing."""
    target: Word | None = None
    """The one that the project's requirements ask for."""
    choices: dict[str, str] = field(default_factory=dict)
    lists: tuple[str, ...] = ()
    """The files that -r named."""
    added: tuple[str, ...] = ()
    """By `jaxlock add` or --with. A later `init` keeps them."""
    addresses: dict[Word, str] = field(default_factory=dict)
    """The packages that come from an address of their own, and so have no hash."""
    wanted: tuple[Wanted, ...] = ()
    """Each requirement that was read, and what became of it."""
    supplied: tuple[str, ...] = ()
    """The modules for which a check needed a package more. A later `init` keeps them."""
    tolerated: tuple[str, ...] = ()
    """The uses that fail on the line, and did not keep it from being taken."""


@dataclass(frozen=True)
class Project:
    state: State
    records: dict[str, Record]

    def record(self, target: str) -> Record:
        if (target := full_target(target)) not in self.records:
            raise UsageError(
                f"the project has no target {target!r}; it has {', '.join(self.records)}",
                "Choose one of those with --target.",
            )
        return self.records[target]


def exists(root: Path) -> bool:
    return (root / OURS / STATE).is_file()


def read(root: Path) -> Project:
    root = root.parent if root.name == OURS else root
    if not exists(root):
        raise UsageError(f"{root} has no {OURS}/{STATE}", "Run `jaxlock init` there first.")
    state = sealed.read(State, root / OURS / STATE)
    known = (target for target in TARGETS if target in state.targets)
    return Project(state, {t: Record.read(root / OURS / f"record-{t}.json") for t in known})


def with_secrets(project: Project, root: Path) -> Project:
    """Return the project ready to fetch its URLs, with the secrets in the user's own files."""
    root = root.parent if root.name == OURS else root
    return replace(project, state=logins.restored(project.state, project.state.wanted, root))


def lock_for(root: Path) -> contextlib.AbstractContextManager[int]:
    """One command at a time, with the lock outside the user's folder."""
    name = hashlib.sha256(bytes(root.resolve())).hexdigest()[:16]
    return files.locked(files.cache_dir() / "projects" / f"{name}.lock", str(root))


@contextlib.contextmanager
def claimed(root: Path) -> Iterator[None]:
    from jaxlock import swap

    with lock_for(root):
        swap.recover(root / OURS)
        if (root / OURS).is_symlink() or ((root / OURS).exists() and not exists(root)):
            raise UsageError(f"{root / OURS} is not one of ours", "Move it away, and try again.")
        yield


def write(root: Path, project: Project) -> None:
    """In one step. It writes no secret. Files that the user has put into the folder stay."""
    from jaxlock import swap
    from jaxlock.project import render

    project = replace(project, state=logins.removed(project.state))
    solved = root / OURS / "pixi.lock"  # pixi copies the manifest's URLs into it
    if solved.is_file() and has_secret(files.read_text(solved)):
        solved.unlink()
    old = swap.contents(root / OURS)
    theirs = {name: data for name, data in old.items() if not render.is_ours(name)}
    texts = {STATE: sealed.dumps(project.state), **render.files(project)}
    swap.replace(root / OURS, {**theirs, **texts})
