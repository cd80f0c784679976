"""Where an environment keeps each kind of file."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

from jaxlock.record import normalise

SCRIPTS = "Scripts" if sys.platform == "win32" else "bin"


@dataclass(frozen=True)
class Layout:
    prefix: Path
    site_packages: Path
    written: tuple[str, ...]
    """The paths of the environment that an installer may have written into its files."""

    @staticmethod
    def at(prefix: Path, site_packages: Path, *other_paths: str) -> "Layout":
        paths = (str(prefix), str(prefix.resolve()), *other_paths)
        return Layout(prefix, site_packages, tuple(dict.fromkeys(paths)))

    @property
    def site(self) -> str:
        return self.relative(self.site_packages)

    def headers(self, name: str) -> str:
        """Return the folder of a wheel's C headers. Installers differ in its place and spelling."""
        places = (f"include/{below}*" for below in ("", "python*/", "site/python*/"))
        folders = (folder for place in places for folder in self.prefix.glob(place))
        found = [folder for folder in folders if normalise(folder.name) == name]
        return self.relative(found[-1]) if found else f"include/{name}"

    def relative(self, path: Path | str) -> str:
        """Return a path from the prefix, with forward slashes."""
        return os.path.relpath(path, self.prefix).replace(os.sep, "/")

    def is_script_folder(self, folder: str) -> bool:
        own = os.path.realpath(self.prefix / SCRIPTS)
        named = (os.path.join(path, SCRIPTS) for path in self.written)
        return folder in named or (os.path.isabs(folder) and os.path.realpath(folder) == own)
