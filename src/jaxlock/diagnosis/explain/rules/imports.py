"""Imports that fail for a reason which no API index shows."""

import re
from collections.abc import Iterator

from jaxlock.diagnosis.explain import frames
from jaxlock.diagnosis.explain.event import Event, owner, rule, whose
from jaxlock.diagnosis.finding import Finding
from jaxlock.diagnosis.fix import DOCTOR
from jaxlock.libraries import INDEXED

_STACK = {"jax", "jaxlib", *(each.module for each in INDEXED.values())}
_OWN_FILE = re.compile(r"['(]([^'()]{0,300}[/\\](\w+)\.py)[')]")


@rule(
    "partially initialized|is not a package|cannot import name|has no attribute",
    r"(?:partially initialized module|from|module|;) '([\w.]{1,200})'",
)
def shadowed(event: Event, found: re.Match[str]) -> Iterator[Finding]:
    root, hiding = found[1].partition(".")[0], None
    named = _OWN_FILE.search(event.line)
    if named and named[2] == root and "-packages" not in named[1]:
        hiding = root
    elif re.search("partially initialized|is not a package", event.line):
        own = [x for x in event.frames if not x.inside and not x.standard]
        stems = [(x, x.path.rpartition("/")[2].removesuffix(".py")) for x in own]
        # A module of the user's package may have such a name. A script may not.
        hiding = next((y for x, y in stems if y == root or x is event.frames[0]), None)
        if root in _STACK and not hiding and f"'{root}' is not a package" in event.line:
            message = f"Something else with the name {root} shadows the package."
            way = f"Rename any {root}.py of your own, or upgrade the library that adds one."
            yield Finding("warning", "broken_install", message, ways=(way,))
    if hiding in _STACK:
        message = (
            f"Your own file {hiding}.py shadows the package {hiding}, so Python imports it in its "
            "place. That is not version skew."
        )
        yield Finding("warning", "not_skew", message, ways=("Rename that file.",))


@rule(
    "partially initialized|(unknown location)",
    r"(?:partially initialized module|from) '((?:jax|jaxlib|flax|haiku|optax|chex|orbax)\b[\w.]*)'",
    role="symptom",
)
def half_imported(event: Event, found: re.Match[str]) -> Iterator[Finding]:
    root = found[1].partition(".")[0]
    message = (
        f"{found[1]} was only partially initialized, so the name that it lacks says nothing. An "
        f"earlier import failed, or another file or folder is named {root}."
    )
    ways = (
        f"Restart Python or the notebook's kernel, import {root} first, and read that error.",
        f"Rename any {root}.py of your own. If there is none, reinstall {root}.",
    )
    yield Finding("warning", "unknown", message, remedy=DOCTOR, ways=ways, cause="half imported")


@rule(
    "No module named|requires jaxlib to be installed",
    r"(?:No module named '?|jax requires )(\w{1,100})(?:'|\s*$| to be installed)",
    role="fallback",
)
def absent(event: Event, found: re.Match[str]) -> Iterator[Finding]:
    if found[1] in ("jax", "jaxlib"):
        message = f"{found[1]} is not installed for this Python. That is not version skew."
        way = "Install jax and jaxlib. If you did, that was into another environment or kernel."
        yield Finding("warning", "not_skew", message, ways=(way,)).fixed_by("jax", "jaxlib")
        return
    package = frames.distribution_of(found[1])
    message = f"{whose(event.caller)} imports {found[1]}, which is not installed for this Python."
    ways = [f"Install {package or found[1]} into the environment that runs the code."]
    if importer := owner(event.caller):
        ways.append(f"If {importer} does not declare it, a newer {importer} may.")
    finding = Finding("warning", "broken_install", message, importer, ways=tuple(ways))
    yield finding.fixed_by(package) if package else finding
