"""A layer: a user's own packages, in a venv on top of a shared environment that stays as it is."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from jaxlock import environment
from jaxlock._util import cache, files, process
from jaxlock.environment import Distribution, Environment
from jaxlock.errors import UsageError

_CONSTRAINTS = "jaxlock-constraints.txt"
#: Stays after a kill, so that the next run makes the layer again.
_MAKING = ".jaxlock-making-layer"


def own_packages(env: Environment) -> list[Distribution]:
    return [*environment.distributions(env.site_packages)] if env.base else []


def hidden_packages(env: Environment) -> dict[str, Distribution]:
    """Return the shared environment's packages of which a layer has another version."""
    own = {each.name: each for each in own_packages(env)}
    below = environment.distributions(env.base.site_packages) if env.base else ()
    differing = (x for x in below if x.name in own and not own[x.name].is_version(x.version))
    return {x.name: x for x in differing if x.name not in ("pip", "setuptools")}


def find(folder: Path, shared: Environment | None) -> Environment | None:
    """Return the layer in a folder, or None if one can be made there."""
    if (folder / "pyvenv.cfg").is_file() and not (folder / _MAKING).exists():
        found = environment.inspect(folder)
        below = shared and (shared.base or shared).prefix
        if not found.base or (below and not os.path.samefile(found.base.prefix, below)):
            what = f"a layer over {found.base.prefix}" if found.base else "a venv but not a layer"
            raise UsageError(f"{folder} is {what}", "Choose a new folder for --layer.")
        return found
    is_free = folder.is_dir() and (not os.listdir(folder) or (folder / _MAKING).exists())
    if os.path.lexists(folder) and not is_free:
        raise UsageError(f"{folder} holds something else", "Choose a new folder for --layer.")
    return None


@contextlib.contextmanager
def making(folder: Path, shared: Environment) -> Iterator[Environment]:
    """Yield a new layer. It is removed if the block fails."""
    shared = shared.base or shared
    if not (shared.prefix / "conda-meta").is_dir():
        tip = "Give --python an environment that `jaxlock install` or pixi made."
        raise UsageError(f"{shared.prefix} has no Python of its own, which a layer needs", tip)
    before = set(os.listdir(folder)) if folder.exists() else None
    try:
        with cache.folder_lock(folder):
            _make(folder, shared)
        yield environment.inspect(folder)
    except BaseException:
        if before is None:
            files.remove(folder)
        for name in set(os.listdir(folder)) - before if before is not None else ():
            files.remove(folder / name)
        raise


def _make(folder: Path, shared: Environment) -> None:
    files.write_text(folder / _MAKING, "")
    command = ["-I", "-m", "venv", "--system-site-packages", "--without-pip", str(folder)]
    process.run([environment.python_in(shared.prefix), *command])
    # `python -m pip install` then adds to the layer too, and can hide no locked package.
    below = environment.distributions(shared.site_packages)
    files.write_text(folder / _CONSTRAINTS, "".join(f"{x.name}=={x.version}\n" for x in below))
    settings = f"[install]\nconstraint = {(folder / _CONSTRAINTS).as_uri()}\n"
    files.write_text(folder / ("pip.ini" if os.name == "nt" else "pip.conf"), settings)
    files.write_text(folder / ".gitignore", "*\n")
    (folder / _MAKING).unlink()
