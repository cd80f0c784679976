"""Turns what was seen of one release into the index's facts, and its requirements into a record."""

import collections.abc
import dataclasses
import functools
import re
import typing
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement

from jaxlock.api import Release
from jaxlock.record import name_in, normalise, numbers
from scripts.api_index import releases
from scripts.api_index.reading import Source
from scripts.api_index.releases import Published
from scripts.api_index.survey import Survey

Fact = tuple[str, str]
"""A section, and a line in it."""

_DEMANDED = ("jaxlib", "numpy", "scipy", "ml-dtypes")
STANDARD = {x for m in (typing, collections.abc, functools, dataclasses) for x in dir(m)}
STANDARD |= {"annotations", "contextmanager", "defaultdict", "namedtuple", "print_function"}
# No library builds on the insides of these, and they would be a third of the index.
_KERNELS = re.compile(r"jax\.(_src\.(pallas|cudnn)|experimental\.(mosaic\.gpu|pallas\.ops))\.")
_ADVICE = re.compile(r"(?i)\b(?:use|using|moved to|renamed to|replaced? (?:by|with)|import)\b(.*)")
_DOTTED = re.compile(r"(?<![\w/.])(?:jax|jnp|numpy|np|scipy|math)(?:\.\w+)+")


def replacement(name: str, message: str) -> str | None:
    """Return the first other name that JAX's message tells people to use."""
    message = " ".join(re.sub(r"\w+://\S+", "", message).split())
    message = re.sub(r"from ([\w.]+) import (\w+)", r"\1.\2", message)
    advice = _ADVICE.search(message) or re.search(r"([\w.]+) (?:can be used|instead)", message)
    for found in _DOTTED.findall(advice[1] if advice else ""):
        full = re.sub(r"^np\.", "numpy.", re.sub(r"^jnp\.", "jax.numpy.", found))
        if not f"{name}.".startswith(f"{full}."):
            return full
    return None


def _entry(module: str, name: str, entry: dict[str, Any]) -> Iterator[str]:
    full = module if name == "." else f"{module}.{name}"
    if better := replacement(full, entry.get("gone") or entry.get("warns") or ""):
        yield f"{name}>{better}"
    if "gone" in entry:
        return
    home, private = entry.get("home", ""), "._src" in module and "._src.lib" not in module
    ours = home.partition(".")[0] in ("jax", "jaxlib")
    if private and ((entry.get("module") and home != full) or (name in STANDARD and not ours)):
        return
    if "warns" in entry:
        yield f"{name}!"
    parameters = entry.get("parameters", entry.get("constructor"))
    if entry.get("module") and ours and home != full:
        yield f"{name}={home}"
    elif parameters is not None and (not private or (home == module and name[0] != "_")):
        yield f"{name}({parameters})"
    else:
        yield name


def _modules(modules: dict[str, Any], source: Source | None) -> Iterator[Fact]:
    for module, found in modules.items():
        yield from ((module, x) for x in _entry(module, ".", found))
        if "gone" in found:
            continue
        names = found.get("names")
        if names is None:
            names = source.names(module) if source and module in source.modules else {"*": {}}
        for name, entry in ({"*": {}} if _KERNELS.match(module) else names).items():
            yield from ((module, fact) for fact in _entry(module, name, entry))


def read_library(survey: Survey) -> Iterator[Fact]:
    """Yield the public names of a release of NumPy or SciPy."""
    opened = {k: v for k, v in survey["modules"].items() if len(v.get("names", ())) > 1}
    for module, fact in _modules(opened, None):
        if (
            module.count(".") < 2
            and not re.search(r"\._|\btests?\b", module)
            and fact[0] not in "_*"
        ):
            yield module, fact


def read_jax(survey: Survey | None, folder: Path) -> Iterator[Fact]:
    source = Source(folder)
    yield from (("uses", name) for name in source.numerical_names())
    if not survey:
        yield from _modules({name: {} for name in source.modules}, source)
        yield "jax.config", "*"  # an object, whose attributes only a run shows
        return
    yield from _modules(survey["modules"], source)
    for name, entry in survey["config"].items():
        yield from (("jax.config", fact) for fact in _entry("jax.config", name, entry))
    for section in ("options", "behaviours"):
        yield from ((section, name) for name in (".", *survey[section]))
    for name, attributes in survey["classes"].items():
        yield from ((f"class {name}", each) for each in attributes if each.isidentifier())


def described(release: Published, survey: Survey | None, folder: Path | None) -> Release:
    seen = survey["beside"] if survey else {}
    beside = {name: seen[name] for name in ("python", *_DEMANDED) if name in seen}
    basic = Release(release.version, release.date, bool(survey), release.yanked, beside=beside)
    if not folder:
        return basic
    python, declared = releases.requirements(folder)
    requires, extras = {"python": python} if python else {}, set()
    for text in declared:
        name, extra = normalise(name_in(text)), re.search(r"extra *== *.([\w-]+)", text)
        if extra and extra[1] in ("cuda12", "cuda13", "tpu") and re.search("plugin|libtpu$", name):
            extras.add(extra[1])
        # Where the bound depends on the Python, the first is the lowest.
        if name == "libtpu" or (name in _DEMANDED and not extra):
            requires.setdefault(name, str(Requirement(text).specifier))
    plugin_needs = releases.plugin_requirements(beside.get("jaxlib", ""))
    for text in (*plugin_needs, *declared):
        if re.fullmatch(r"nvidia-cudnn-cu\d+", name := normalise(name_in(text))):
            requires.setdefault(name, str(Requirement(text).specifier))
    if oldest := releases.oldest_jaxlib(folder):
        # Later releases also refuse a jaxlib that is newer than themselves.
        capped = "newer than" in (text := _version_check(folder)) and "jax version" in text
        requires["jaxlib"] = f">={oldest}" + f",<={release.version}" * capped
    jaxlib = releases.published("jaxlib").get(beside.get("jaxlib", ""))
    names = " ".join(link.filename for link in jaxlib.links) if jaxlib else ""
    pythons = sorted({f"3.{minor}" for minor in re.findall(r"-cp3(\d+)-", names)}, key=numbers)
    return dataclasses.replace(
        basic, requires=requires, wheel_pythons=tuple(pythons), extras=tuple(sorted(extras))
    )


def _version_check(folder: Path) -> str:
    path = folder / "jax" / "_src" / "lib" / "__init__.py"
    return path.read_text("utf-8") if path.exists() else ""
