"""The environment that a traceback's paths lead to, where it is on this machine.

A log may be a stranger's, so files are only read: the Python that it points to is never run.
"""

import contextlib
import itertools
import os
import re
import shutil
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from jaxlock import platforms
from jaxlock.diagnosis import stack
from jaxlock.diagnosis.explain.frames import Frame
from jaxlock.diagnosis.stack import Stack
from jaxlock.environment import Environment, python_in

_MOST_OWN_FILES, _MOST_SEARCHED, _LARGEST = 300, 3_000, 2 * 10**6


@dataclass(frozen=True)
class Installed:
    stack: Stack
    frames: tuple[Frame, ...]

    @cached_property
    def _owners(self) -> dict[str, str]:
        distributions = self.stack.distributions.items()
        return {file: name for name, each in distributions for file in each.files()}

    def owner(self, file: str | None) -> str | None:
        """Return the distribution that lists a file, which is given by its path below the site."""
        return self._owners.get(file or "")

    def owner_of_module(self, module: str) -> str | None:
        """Return the distribution that has a dotted module, or the nearest package around it."""
        parts = module.split(".")
        paths = ("/".join(parts[:end]) for end in range(len(parts), 0, -1))
        files = (path + ending for path in paths for ending in ("/__init__.py", ".py"))
        return next(filter(None, map(self.owner, files)), None)

    def defining(self, name: str, among: Collection[str]) -> Iterator[tuple[str, str]]:
        """Yield those of these distributions that define a function or class, with the file."""
        pattern = re.compile(rf"(?m)^(?:def|class) {re.escape(name)}\b")
        sources = (x for x in self._owners.items() if x[1] in among and x[0].endswith(".py"))
        for file, package in itertools.islice(sources, _MOST_SEARCHED):
            text = _text(self.stack.distributions[package].info.parent / file)
            if name in text and pattern.search(text):
                yield package, file

    def mentions(self, frame: Frame, word: str) -> bool:
        """Whether a frame's file has this word."""
        return bool(re.search(rf"\b{re.escape(word)}\b", _text(_path(frame))))

    def own_files(self) -> list[Path]:
        """Return the user's files in the traceback, and the others of their packages."""
        found = [_path(each) for each in self.frames if each.is_own and _is_as_logged(each)]
        for file in found[:]:
            packages = [*itertools.takewhile(lambda x: (x / "__init__.py").exists(), file.parents)]
            found += (
                itertools.islice(packages[-1].rglob("*.py"), _MOST_OWN_FILES) if packages else ()
            )
        return [*dict.fromkeys(found)][:_MOST_OWN_FILES]


def find(frames: Sequence[Frame]) -> Installed | None:
    """Return the frames' environment, if its files have the lines that the traceback shows.

    The same path on another machine, or an environment that has changed since, gives None.
    """
    inside = [each for each in frames if each.inside and "-packages/" in each.path]
    if not inside or not all(map(_is_as_logged, inside)):
        return None
    sites = (_path(x).parents[(x.inside or "").count("/")] for x in reversed(inside))
    with contextlib.suppress(OSError, IndexError):
        if env := _environment([*dict.fromkeys(sites)]):
            return Installed(stack.of_environment(env), (*frames,))
    return None


def _environment(sites: list[Path]) -> Environment | None:
    """Return the environment of the first of these folders that has a Python beside it."""
    for site in sites:
        minor = re.fullmatch(r"python(3\.\d+)t?", site.parent.name)
        prefix = site.parents[2 if minor else 1]
        settings = dict(re.findall(r"(?m)^([\w-]+) *= *(.*)", _text(prefix / "pyvenv.cfg")))
        version = minor[1] if minor else settings.get("version") or settings.get("version_info")
        python = python_in(prefix)
        if not python.exists() and minor and prefix == Path.home() / ".local":
            python = Path(shutil.which(f"python{minor[1]}") or python)
        if not python.exists() or not version:
            continue
        base = Path(settings["home"]).parent if "home" in settings else prefix
        sees_base = settings.get("include-system-site-packages") == "true"
        below = [base / site.relative_to(prefix)] if sees_base else []
        folders = (*dict.fromkeys([*sites, *below]),)
        return Environment(python, prefix, platforms.current(), version, site, folders, base)
    return None


def _path(frame: Frame) -> Path:
    return Path(os.path.abspath(os.path.expanduser(frame.path)))


def _is_as_logged(frame: Frame) -> bool:
    if frame.path.startswith("//") or not os.path.isfile(_path(frame)):  # `//` is another host
        return False
    if not frame.line or not frame.source.strip() or len(frame.line) > 9:
        return True
    number = int(frame.line)
    lines = _text(_path(frame)).split("\n")[number - 1 : number]
    return bool(lines) and "".join(lines[0].split()) in "".join(frame.source.split())


def _text(path: Path) -> str:
    with contextlib.suppress(OSError):
        if path.is_file() and path.stat().st_size < _LARGEST:
            return path.read_text(encoding="utf-8", errors="replace")
    return ""
