"""Keeps what an installer is about to change, so that it can be put back after a failure or a kill.

The files are kept as hard links in the environment's own folder. Installers replace a file and
never write into it, so that takes no space and needs no network.
"""

import contextlib
import json
import os
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from jaxlock._util import files, locks
from jaxlock._util.console import say
from jaxlock.environment import Environment

FOLDER = ".jaxlock-repair"
#: While this file exists, the change is unfinished. It lists the paths that were kept.
_UNFINISHED = "unfinished.json"


@contextlib.contextmanager
def _claimed(env: Environment) -> Iterator[int]:
    """The installer inherits the lock, so the next command waits for one that outlives this one."""
    (env.prefix / FOLDER).mkdir(exist_ok=True)
    with locks.file_lock(env.prefix / FOLDER / "lock", str(env.prefix)) as descriptor:
        try:
            yield descriptor
        finally:
            if not (env.prefix / FOLDER / _UNFINISHED).exists():
                files.remove(env.prefix / FOLDER)


def recover(env: Environment) -> None:
    """Take back the change of a `doctor --fix` that was killed."""
    if (env.prefix / FOLDER).exists() and os.access(env.prefix / FOLDER, os.W_OK):
        with _claimed(env):
            if _restore(env):
                say("An earlier `doctor --fix` did not finish, so its change was taken back.")


class Change:
    def __init__(self, env: Environment, descriptor: int) -> None:
        self._env, self.inherited = env, [] if os.name == "nt" else [descriptor]

    def keep(self) -> None:
        (self._env.prefix / FOLDER / _UNFINISHED).unlink()


@contextlib.contextmanager
def undone_unless_kept(env: Environment, paths: Iterable[Path]) -> Iterator[Change]:
    """Let the block change these files and folders, which need not exist yet."""
    folder, every = env.prefix / FOLDER, {Path(os.path.normpath(path)) for path in paths}
    inside = (x for x in every if x.is_relative_to(env.prefix) and every.isdisjoint(x.parents))
    names = sorted(str(path.relative_to(env.prefix)) for path in inside)
    with _claimed(env) as descriptor:
        _restore(env)
        files.remove(folder / "kept")
        for name in names:
            _link(env.prefix / name, folder / "kept" / name)
        stashes = [x.name for x in env.site_packages.glob("~*")]
        files.write_text(folder / _UNFINISHED, json.dumps({"paths": names, "stashes": stashes}))
        try:
            yield Change(env, descriptor)
        finally:
            _restore(env)


def _restore(env: Environment) -> bool:
    """Put back what was kept, if a change is unfinished. A kill lets this be done again."""
    folder = env.prefix / FOLDER
    if not (folder / _UNFINISHED).exists():
        return False
    noted = json.loads(files.read_text(folder / _UNFINISHED))
    for name in noted["paths"]:
        files.remove(env.prefix / name)
        _link(folder / "kept" / name, env.prefix / name)
    # pip moves what it uninstalls to a name that starts with a tilde, until it has finished.
    for stash in (x for x in env.site_packages.glob("~*") if x.name not in noted["stashes"]):
        files.remove(stash)
    (folder / _UNFINISHED).unlink()
    return True


def _link(source: Path, target: Path) -> None:
    if not os.path.lexists(source):
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_symlink():
        target.symlink_to(source.readlink())
    elif source.is_dir():
        shutil.copytree(source, target, symlinks=True, copy_function=os.link)
    else:
        os.link(source, target)
