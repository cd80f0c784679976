"""Adds packages to a project or to an environment, without moving a pin."""

import datetime
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from jaxlock import api, files, hardware, platforms, uv
from jaxlock.console import say
from jaxlock.credentials import without_secrets
from jaxlock.environment import Environment
from jaxlock.errors import JaxlockError, UsageError
from jaxlock.project import folder, logins, records, survey, trying
from jaxlock.project.library import Registry
from jaxlock.project.newest import Found, Search
from jaxlock.project.terms import libraries, python_packages, system_of
from jaxlock.project.wanted import Wanted
from jaxlock.record import numbers
from jaxlock.registry.releases import System
from jaxlock.registry.sources import Sources
from jaxlock.resolver import pins

#: In an environment, the packages that are being put in.
_ADDING = ".jaxlock-adding"


@dataclass(frozen=True)
class Added:
    jax: str
    found: list[Found]
    notes: list[str] = field(default_factory=list)

    @property
    def new(self) -> dict[str, str]:
        return {name: version for each in self.found for name, version in each.new.items()}


def _parsed(packages: Sequence[str]) -> list[Wanted]:
    return [survey.given(text, survey.COMMAND_LINE) for text in packages]


def _find(wanted: Sequence[Wanted], search: Search) -> Added:
    found = []
    for each in wanted:
        name = each.name or ""
        if (there := search.pins.get(name)) and not each.allows(there):
            raise JaxlockError(
                f"{name} is pinned at {there}, and `add` moves no pin",
                f"`jaxlock init --with '{each.requirement}'` solves a project again.",
            )
        if each.is_lines_own and (each.extras or not there):
            raise UsageError(f"{each.text} is part of a target", "Choose one with --target.")
        if there and not each.extras:
            found.append(Found(name, there, {}))
            continue
        say(f"Looking for the newest {name} that works with jax {search.pins['jax']}")
        found.append(search.newest(replace(each, specifier=f"=={there}") if there else each))
        search.pins |= found[-1].new
    return Added(search.pins["jax"], found)


def to_environment(
    env: Environment, packages: Sequence[str], sources: Sources, dry_run: bool = False
) -> Added:
    wanted = _parsed(packages)
    with folder.lock_for(env.prefix) as descriptor:
        if not dry_run:
            _undo(env, sources)
        # uv inherits the lock, so the next run waits for one that outlives us.
        return _to_environment(env, wanted, sources, dry_run, [descriptor] * (os.name != "nt"))


def _to_environment(
    env: Environment, wanted: list[Wanted], sources: Sources, dry_run: bool, claim: list[int]
) -> Added:
    unfinished = _unfinished(env)
    there = {n: dist.version for n, dist in env.importable().items() if n not in unfinished}
    if "jax" not in there:
        raise UsageError(f"{env.prefix} has no jax", "Make an environment with `jaxlock install`.")
    later = (r.date for r in api.load().releases if numbers(r.version) > numbers(there["jax"]))
    cutoff = min((datetime.date.fromisoformat(day) for day in later), default=None)
    python = ".".join(env.python_version.split(".")[:2])
    system = System(python, env.platform, hardware.detect().glibc)
    with files.scratch() as beside:
        era = cutoff and cutoff - datetime.timedelta(days=1)
        added = _find(wanted, Search(env, system, there, era, Registry(sources), beside))
    if added.new and not dry_run:
        files.write_text(env.prefix / _ADDING, "\n".join(added.new))
        try:
            command = ["pip", "install", "--no-deps", "--reinstall", f"--python={env.python}"]
            uv.run([*command, *pins(added.new)], sources, check=True, keep_open=claim)
            (env.prefix / _ADDING).unlink()
        finally:
            _undo(env, sources)
    return added


def _unfinished(env: Environment) -> list[str]:
    path = env.prefix / _ADDING
    return re.findall(r"(?m)^[a-z0-9][a-z0-9-]*$", files.read_text(path)) if path.exists() else []


def _undo(env: Environment, sources: Sources) -> None:
    """Take out what an `add` that failed or was killed has put in."""
    if names := _unfinished(env):
        uv.run(["pip", "uninstall", f"--python={env.python}", *names], sources)
        for name, dist in env.importable().items():
            if name in names:  # uv leaves a package whose list of files it had not written yet
                files.remove(dist.info)
        (env.prefix / _ADDING).unlink()


def to_project(
    root: Path, packages: Sequence[str], sources: Sources, dry_run: bool = False
) -> Added:
    wanted, registry, here = _parsed(packages), Registry(sources), platforms.current()
    with folder.claimed(root):
        stored = folder.read(root)
        project = folder.with_secrets(stored, root)
        secret_notes = logins.notes(wanted, was_stored=logins.held_by(stored.state))
        state, record = project.state, project.record("cpu")
        there = python_packages(record.on(here))
        cutoff = datetime.date.fromisoformat(state.terms.cutoff) if state.terms.cutoff else None
        with trying.installed(record, state.addresses, sources) as env, files.scratch() as beside:
            system = system_of(record, here, state.terms.python)
            added = _find(wanted, Search(env, system, dict(there), cutoff, registry, beside))
        if dry_run:
            return added
        if not added.new:
            if logins.held_by(stored.state):
                folder.write(root, stored)
            return replace(added, notes=secret_notes)
        terms = replace(
            state.terms,
            requirements=(*state.terms.requirements, *(each.requirement for each in wanted)),
            from_source=(
                *state.terms.from_source,
                *(n for f in added.found for n in f.from_source),
            ),
            undated=(*state.terms.undated, *added.new),
        )
        # The project's own records, since its line may have been relocked in a later jaxlock.
        bases = []
        for old in project.records.values():
            lines_own = tuple(r for r in old.request.pypi if r not in state.terms.requirements)
            bases.append(replace(old, request=replace(old.request, pypi=lines_own)))
        settled = libraries(record.on(here)) | added.new
        made, notes = records.everywhere(terms, bases, settled, registry, project.records)
        moved = records.moved(project.records, made)
        if moved or here not in (made["cpu"].platforms if "cpu" in made else ()):
            what = [f"{target} would need {', '.join(now)}." for target, now in moved.items()]
            raise JaxlockError(
                f"that would move a pin, so nothing was changed: {' '.join(what or notes)}",
                "`jaxlock init --with PACKAGE` solves the project again, and may move them.",
            )
        state = replace(
            state,
            terms=terms,
            targets=tuple(made),
            target=state.target if state.target in made else None,
            added=tuple(dict.fromkeys(map(without_secrets, [*state.added, *packages]))),
            wanted=(*state.wanted, *wanted),
        )
        folder.write(root, folder.Project(state, made))
    return replace(added, notes=[*notes, *secret_notes])
