"""Tells a repository's examples, demos, notebooks and experimental folders from the rest."""

import re
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath

from jaxlock.api.paths import is_peripheral

_SIDE_FOLDER = re.compile(
    r"(?i)(^|/)([^/]*[-_. ])?(examples?|demos?|notebooks?|tutorials?|colabs?|experimental)"
    r"([-_. ][^/]*)?/|(^|/)(docs?|benchmarks?|contrib|deprecated|legacy|playground|sandbox)/"
)
_FROM = re.compile(r"(?m)^[ \t]*from +(\.*)([\w.]*) +import *(\([^)]*|(?:.*\\\n)*.*)")
_PLAIN = re.compile(r"(?m)^[ \t]*import +([\w., ]+)")
_BY_NAME = re.compile(r"""(?:import_module|__import__)\(\s*["']([\w.]+)""")


def find(sources: Mapping[str, str]) -> set[str]:
    """Return the files of those kinds that the rest does not import, directly or through others."""
    side = {
        file for file in sources if file.lower().endswith(".ipynb") or _SIDE_FOLDER.search(file)
    }
    # Any folder above the first one of those may be on the path, so a file has several names.
    by_name: dict[str, list[str]] = {}
    for file in (file for file in side if file.endswith(".py")):
        parts = file.removesuffix(".py").removesuffix("/__init__").split("/")
        for start in range(len(parts)):
            by_name.setdefault(".".join(parts[start:]), []).append(file)
    # A name with no package finds a file beside the importer first, as `import utils` does.
    own = {PurePosixPath(file).stem for file in sources.keys() - side}
    reading = [file for file in sources if file not in side and not is_peripheral(file)]
    for importer in reading if side else ():
        for name in imported(sources[importer], importer):
            for file in by_name.get(name, ()):
                beside = PurePosixPath(file).parent == PurePosixPath(importer).parent
                named = _SIDE_FOLDER.search(name.replace(".", "/") + "/")
                on_path = "sys.path" in sources[importer] and name not in own
                if file in side and (beside or named or on_path):
                    side.remove(file)
                    reading.append(file)
    return side


def imported(source: str, file: str) -> Iterator[str]:
    """Yield the dotted names that may be modules which a file imports, with their packages."""
    names = _BY_NAME.findall(source)
    names += (
        x.split()[0] for listed in _PLAIN.findall(source) for x in listed.split(",") if x.strip()
    )
    for dots, module, listed in _FROM.findall(source):
        above = file.split("/")[: -len(dots)] if dots else []
        package = ".".join(filter(None, [*above, module]))
        names += (package, *(f"{package}.{x}".lstrip(".") for x in re.findall(r"\w+", listed)))
    for name in dict.fromkeys(names):
        parts = name.split(".")[:20]
        yield from (".".join(parts[:end]) for end in range(1, len(parts) + 1))
