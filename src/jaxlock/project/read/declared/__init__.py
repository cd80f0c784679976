"""Finds the files in which a repository declares its dependencies, and reads them."""

import re
import shlex
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from jaxlock import requirement
from jaxlock.errors import UsageError
from jaxlock.project.read.declared import conda, listing, pyproject, setuptools
from jaxlock.requirement import Requirement

Reader = Callable[[Path, Path], Iterable[Requirement]]

_READERS: dict[str, Reader] = {
    r"pyproject\.toml": pyproject.read,
    r"setup\.cfg": setuptools.read_cfg,
    r"setup\.py": setuptools.read_py,
    r"[\w.-]*(environment|conda|\benv\b|_env|env_)[\w.-]*\.ya?ml": conda.read,
    r"[\w.-]*(requirements?|reqs|freeze|(pip|conda)[-_]?list)[\w.-]*\.(txt|in|md)": listing.read,
    r"requirements/[\w.-]+\.(txt|in)": listing.read,
}
_ON_THE_SIDE = re.compile(
    r"(^|[-_./])(dev|develop|tests?|testing|docs?|lint|ci|examples?|extras?|optional|benchmarks?)\b"
)
_DEEPEST = 2


def read(root: Path, paths: Sequence[Path], given: Sequence[Path] = ()) -> list[Requirement]:
    """Read the files that were given, or else those nearest to the top of the repository."""
    if given:
        if missing := [path for path in given if not path.is_file()]:
            raise UsageError(f"there is no file {missing[0]}", "Check the path after -r.")
        return _distinct(w for p in given for w in (_reader(p.name) or listing.read)(p, root))
    levels: dict[int, list[tuple[Path, str, Reader]]] = {}
    for path in paths:
        name = "/".join(path.relative_to(root).parts[-2:]).lower()
        name = name if name.startswith("requirements/") else path.name.lower()
        if reader := _reader(name):
            depth = len(path.relative_to(root).parts) - name.count("/") - 1
            levels.setdefault(depth, []).append((path, name, reader))
    for depth in sorted(depth for depth in levels if depth <= _DEEPEST):
        if found := _level(root, levels[depth]):
            return found
    return []


def _reader(name: str) -> Reader | None:
    return next((r for pattern, r in _READERS.items() if re.fullmatch(pattern, name.lower())), None)


def _level(root: Path, candidates: list[tuple[Path, str, Reader]]) -> list[Requirement]:
    def aside(path: Path) -> bool:
        name = path.relative_to(root).as_posix().lower().replace("_", "-")
        return bool(_ON_THE_SIDE.search(name))

    # Of several lists, such as one for each accelerator, the plainest is the project's own.
    lists = [x for x in candidates if x[2] in (listing.read, conda.read) and not aside(x[0])]
    plainest = {x[2]: x[0] for x in sorted(lists, key=_plainness)[::-1]}
    found: list[Requirement] = []
    for path, _, reader in candidates:
        optional = aside(path) or plainest.get(reader, path) != path
        for each in reader(path, root):
            demoted = optional and each.role == "required"
            found.append(replace(each, role="optional") if demoted else each)
    return _distinct(found)


def _plainness(candidate: tuple[Path, str, Reader]) -> tuple[bool, bool, int]:
    name = candidate[1]
    return not name.endswith((".txt", "ml")), not re.search(r"require|environ", name), len(name)


def _distinct(found: Iterable[Requirement]) -> list[Requirement]:
    """Drop the repeats from a file that another includes. Required wins over optional."""
    every = [*dict.fromkeys(found)]
    required = {replace(each, role="optional") for each in every if each.role == "required"}
    return [each for each in every if each not in required]


def from_notebooks(installs: Iterable[tuple[str, str]]) -> list[Requirement]:
    found = []
    for place, arguments in installs:
        try:
            words = shlex.split(re.split(r"&|\||\s\d?> ", arguments)[0], comments=True)
        except ValueError:
            words = [arguments]
        taking = ("-f", "-i", "-r", "-c", "--find-links", "--index-url", "--extra-index-url")
        for before, word in zip(["", *words], words, strict=False):
            if not word.startswith("-") and before not in taking:
                found.append(requirement.parse(word, place))
    return found
