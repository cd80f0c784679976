"""A throwaway copy of an environment, in which some packages are replaced by other releases.

It is a venv of the same Python, whose site-packages holds links to the user's packages and to the
unpacked releases. So it is quick to make whatever its size, and it works whoever made the original.
A trial cannot write through the links.
"""

import os
import re
import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from jaxlock import environment
from jaxlock._util import files, process, shell
from jaxlock.environment import Distribution, Environment
from jaxlock.repair.packages import site_folders

#: Beside an unpacked release, uv puts the files that belong in the environment's own folder here.
OUTSIDE_SITE_PACKAGES = ("bin", "Scripts", "etc", "include", "share", ".lock")
#: How pip and uv start a script. The second form is for a path that a shebang cannot hold.
_SHEBANG = re.compile(rb"""#!(?:/bin/sh\n'''exec' ["']?(.*?)["']? "\$0".*\n' '''|(\S+).*)\n""")


class Copy:
    def __init__(
        self, original: Environment, folder: Path, base: Environment | None = None
    ) -> None:
        """With a `base`, the copy has that one's Python, and its packages before the original's."""
        self.original, self._replaced = original, set[str]()
        self._folders = [*(site_folders(base) if base else ()), *site_folders(original)]
        process.run([(base or original).python, "-I", "-B", "-m", "venv", "--without-pip", folder])
        self.env = environment.inspect(folder)
        self._scripts = dict(self._scripts_in(original.python.parent))
        self._written: list[Path] = []
        for name in ("etc", "share"):
            if (original.prefix / name).is_dir() and not (folder / name).exists():
                _link(original.prefix / name, folder / name)

    def _scripts_in(self, folder: Path) -> Iterator[tuple[str, bytes]]:
        """Yield the Python programs in a folder, such as pytest, made to run on the copy."""
        start = f"#!/bin/sh\n'''exec' {shell.quote(self.env.python)} \"$0\" \"$@\"\n' '''\n"
        for path in folder.iterdir() if os.name != "nt" and folder.is_dir() else ():
            if not (path.is_file() and os.access(path, os.R_OK)):
                continue
            with path.open("rb") as file:
                found = _SHEBANG.match(head := file.read(4096))
                if found and b"/python" in (found[1] or found[2] or b""):
                    yield path.name, os.fsencode(start) + head[found.end() :] + file.read()

    def _write_scripts(self, unpacked: Iterable[Path]) -> None:
        while self._written:
            self._written.pop().unlink()
        new = (pair for folder in unpacked for pair in self._scripts_in(folder / "bin"))
        for name, content in (self._scripts | dict(new)).items():
            if not os.path.lexists(path := self.env.python.with_name(name)):
                files.write_bytes(path, content, 0o755)
                self._written.append(path)

    def holding(
        self, new: Mapping[str, Distribution], first: Mapping[str, Distribution] = {}
    ) -> Environment:
        """Return the copy with these unpacked releases, in place of any that it had before.

        `first` are packages of the original that win over those of the base.
        """
        folders, kept, hidden = self._folders, dict(first), list[Distribution]()
        for dist in (
            x for folder in dict.fromkeys(folders) for x in environment.distributions(folder)
        ):
            if dist.name in new or kept.setdefault(dist.name, dist) != dist:
                hidden.append(dist)
        unpacked = [dist.info.parent for dist in new.values()]
        left_out = {*_own_paths(hidden, kept.values())}
        left_out |= {folder / name for folder in unpacked for name in OUTSIDE_SITE_PACKAGES}
        files.remove(self.env.site_packages)
        mixed = {parent for path in left_out for parent in path.parents}
        _merge([*unpacked, *folders], self.env.site_packages, left_out, mixed)
        self._write_scripts(unpacked)
        self._forget_bytecode([*new.values(), *hidden])
        return self.env

    def _forget_bytecode(self, replaced: Iterable[Distribution]) -> None:
        """Python would take another release's bytecode for a file of the same size and time."""
        site = self.env.site_packages
        cached = self.env.prefix / "bytecode" / site.relative_to(site.anchor)
        tops = {path.partition("/")[0] for dist in replaced for path in dist.files()} - {"..", ""}
        for top in tops | self._replaced:
            for path in (cached / top, *cached.glob(f"{top.removesuffix('.py')}.*.pyc")):
                files.remove(path)
        self._replaced = tops


def _own_paths(hidden: Collection[Distribution], kept: Iterable[Distribution]) -> Iterator[Path]:
    """Yield the outermost folders and the files that only these packages have."""
    own = [(dist.info.parent, x) for dist in hidden for x in dist.files() if x[:2] != ".."]
    tops = {path.partition("/")[0] for _, path in own}
    shared = {
        (dist.info.parent, start)
        for dist in (kept if own else ())
        for path in dist.files()
        if path.partition("/")[0] in tops
        for start in _starts(path)
    }
    yield from (dist.info for dist in hidden)
    for folder, path in own:
        if start := next((x for x in _starts(path) if (folder, x) not in shared), None):
            yield folder / start


def _starts(path: str) -> Iterator[str]:
    parts = path.split("/")
    return ("/".join(parts[:count]) for count in range(1, len(parts) + 1))


def _merge(folders: Sequence[Path], target: Path, left_out: set[Path], mixed: set[Path]) -> None:
    """Fill a folder with links to the entries of several, of which the first has precedence."""
    entries: dict[str, list[Path]] = {}
    for path in (x for folder in folders if folder.is_dir() for x in folder.iterdir()):
        if path not in left_out and path.name != "__pycache__":
            entries.setdefault(path.name, []).append(path)
    target.mkdir()
    for name, paths in entries.items():
        if paths[0].is_dir() and (len(paths) > 1 or paths[0] in mixed):
            _merge(paths, target / name, left_out, mixed)
        else:
            _link(paths[0], target / name)


def _link(source: Path, target: Path) -> None:
    if os.name != "nt":
        target.symlink_to(source)
    elif source.is_dir():  # Windows lets only privileged users make links
        shutil.copytree(source, target)
    else:
        shutil.copy2(source, target)
