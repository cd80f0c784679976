"""Reads and writes a project's lock, which is a folder in its repository."""

import os

#: Not an identifier, so that no build tool takes it for a package.
FOLDER = "jaxlock.d"
STATE, PACKAGES, PYTHON = "project.json", "packages.toml", "python.toml"
#: The folder of the patches to dependencies, inside the lock's.
PATCHES = "patches"
#: The formats that a project can keep in step with its lock.
EXPORTS = ("pixi", "requirements")
#: The dependency group that `init` locks, and `run` installs, without being asked.
DEV = "group:dev"
#: A folder with one of these is a repository with dependencies of its own.
USUAL_LISTS = ("pyproject.toml", "requirements.txt", "setup.py", "setup.cfg", "environment.yml")


def find_root(start: str = ".") -> str | None:
    """Return the folder that has a lock: this one, or one above it in the same repository."""
    folder = os.path.abspath(start)
    while not os.path.isdir(os.path.join(folder, FOLDER)):
        above = os.path.dirname(folder)
        if above == folder or os.path.exists(os.path.join(folder, ".git")):
            return None
        folder = above
    return folder


def unlocked_repository() -> str | None:
    """Return a warning if the current folder has dependencies of its own, which no line has."""
    if name := next(filter(os.path.isfile, USUAL_LISTS), None):
        return (
            f"This folder has {name} but no {FOLDER}, so its dependencies are left out. "
            "`jaxlock init` locks them."
        )
    return None
