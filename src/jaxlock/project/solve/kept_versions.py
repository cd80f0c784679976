"""Keeps the versions that a project has already, in its jaxlock.d or in uv.lock or the like."""

import datetime
from collections.abc import Mapping
from dataclasses import replace

from jaxlock.project.settle import Choices, Settlement
from jaxlock.project.solve import patching
from jaxlock.project.store.state import Project
from jaxlock.record import INSTALLERS


def apply(
    plan: Settlement, other_lock: Mapping[str, str], old: Project | None, choices: Choices
) -> tuple[Settlement, dict[str, str], set[str]]:
    """Return a settlement that allows those versions, the versions, and which ran with this JAX.

    `old` is the project if it is on the same line. A version that a requirement now excludes is
    not kept, so its package falls under the cutoff again.
    """
    in_line = plan.base.on(plan.platform).versions
    bounds = [x for _, x in plan.active() if x.applies(plan.platform, plan.terms.python)]

    def allowed(versions: Mapping[str, str]) -> dict[str, str]:
        excluded = {
            x.name for x in bounds if x.name in versions and not x.allows(versions[x.package])
        }
        return {n: v for n, v in versions.items() if n not in excluded and n not in INSTALLERS}

    theirs = allowed({name: v for name, v in other_lock.items() if name not in in_line})
    ours = allowed(old.versions(plan.platform)) if old else {}
    terms, undated = plan.terms, [] if choices.cutoff else [*theirs]
    if old:
        before = old.state.terms
        plan = replace(plan, patches=old.patches, repaired=patching.repaired(old))
        if choices.cutoff == old.state.choices.get("cutoff"):  # a new one is for every package
            undated += (name for name in before.undated if name in ours)
        moved = any(in_line.get(name, version) != version for name, version in ours.items())
        terms = replace(
            terms,
            own_libraries=terms.own_libraries or moved,
            own_conda=before.own_conda,
            patched=tuple(each for each in before.patched if each.name in ours),
            from_source=tuple(name for name in before.from_source if name in ours),
        )
    plan = replace(
        plan, terms=replace(terms, undated=(*dict.fromkeys(undated),) if terms.cutoff else ())
    )
    if old and not choices.cutoff:
        plan = plan.postponed(
            old.state.terms.cutoff_day or datetime.date.today(), "as in the existing lock"
        )
    same_jax = other_lock.get("jax") == plan.base.line
    return plan, theirs | ours, {*ours, *(theirs if same_jax else ())}


def departures(plan: Settlement, other_lock: Mapping[str, str]) -> list[str]:
    """Return a note on the packages that have another version than in uv.lock or the like."""
    versions = plan.versions
    direct = {each.name for _, each in plan.active()}
    differing = (
        name for name in versions if other_lock.get(name, versions[name]) != versions[name]
    )
    names = sorted(differing, key=lambda name: name not in direct)
    most = max(10, len(direct.intersection(names)))
    shown = [f"{name} {versions[name]} (not {other_lock[name]})" for name in names[:most]]
    rest = f", and {len(names) - most} more" if names[most:] else ""
    note = f"These differ from the project's own lock file: {', '.join(shown)}{rest}."
    return [note] if shown else []
