"""A script that declares its own dependencies (PEP 723) is locked as a project of one file."""

import hashlib
import os
from collections.abc import Collection
from pathlib import Path

from jaxlock import hardware, platforms
from jaxlock._util import cache, files, places
from jaxlock._util.console import printable
from jaxlock.any_release import ReleaseCatalog
from jaxlock.errors import JaxlockError, redact
from jaxlock.project.read import tree
from jaxlock.project.read.declared import script
from jaxlock.project.settle import Choices
from jaxlock.project.store.state import Project
from jaxlock.registry.sources import Sources
from jaxlock.requirement import Requirement


def _header(path: Path) -> list[Requirement]:
    return script.read(tree.source(path), path.name) or []


def is_met_by(path: Path, project: Project, sets: Collection[str]) -> bool:
    """Whether a project's lock has all that the header asks for."""
    here, state = platforms.current(), project.state
    versions = project.record("cpu", sets).on(here).versions
    extras = {(each.name, x) for each in state.wanted if each.goes_to_resolver for x in each.extras}

    def is_met(each: Requirement) -> bool:
        if each.address:
            return each.name in state.urls(sets)
        has_extras = each.is_lines_own or all((each.name, x) in extras for x in each.extras)
        return each.name in versions and each.allows(versions[each.package]) and has_extras

    asked = (each for each in _header(path) if each.applies(here, state.terms.python))
    return all(is_met(each) for each in asked if not each.left_out)


def lock(
    path: Path, line: str | None, target: str | None, sources: Sources
) -> tuple[Path, list[str]]:
    """Return the folder of the script's project, in the cache, and what differs from the header."""
    from jaxlock.project import init

    _header(path)  # raises if it cannot be read
    line = line and ReleaseCatalog.using(sources).find_or_draft(line).version
    machine = hardware.detect()
    if target in (None, "auto"):
        target = None if machine.seems_accelerated else "cpu"
    key = hashlib.sha256(os.fsencode(f"{path} {line} {target}")).hexdigest()[:12]
    root = cache.cache_dir() / places.CACHED_ENVIRONMENTS / f"script-{key}"
    name = path.name if path.suffix == ".py" and path.name != "setup.py" else f"{path.name}.py"
    with files.staged(root / name) as copy:
        try:
            copy.symlink_to(path.absolute())  # a copy would keep any password that the script has
        except OSError:  # Windows lets few users make links
            copy.touch(0o600)
            copy.write_bytes(path.read_bytes())
    outcome = init.init(root, init.Options(Choices(line, target)), sources)
    if not outcome.found:
        reasons = "".join(f"\n  {printable(reason.message)}" for reason in outcome.reasons)
        tip = f"The nearest is --line {outcome.fit.line}."
        raise JaxlockError(f"no line fits {path.name}:{reasons}", tip)
    return root, [redact(printable(x.with_note)) for x in outcome.settlement.wanted if x.note]
