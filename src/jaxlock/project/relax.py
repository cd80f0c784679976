"""Solves a project on a line, giving way as little as it can."""

import contextlib
import datetime
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from jaxlock.project import addresses, building, lookup
from jaxlock.project import terms as project_terms
from jaxlock.project.library import Registry
from jaxlock.project.settle import Choices, Settlement
from jaxlock.project.terms import Terms
from jaxlock.project.wanted import Wanted
from jaxlock.record import Record, name_in
from jaxlock.registry.refusal import Refused
from jaxlock.resolver import Conflict, Resolution, pins

_ROLES = ("required", "constraint", "override")
_FIRST_STEP = datetime.timedelta(days=180)
_MOST_STEPS = 4  # from one broken release to the next
_NEXT = "The next release that installs is taken."
_OF_THIS_PYTHON = re.compile(r"no usable wheels|no wheels with|on Python[<>=]|does not build")


def solve(
    found: Settlement,
    registry: Registry,
    choices: Choices,
    later: Mapping[str, str],
    preferred: Mapping[str, str],
    accelerated: Record | None = None,
) -> Resolution:
    """Give way one step at a time until the requirements solve. Raises Conflict if none helps.

    `accelerated` is the line's CUDA target, if the project asks for one.
    """
    return _Solving(found, registry, choices, later, preferred).run(accelerated)


class _Solving:
    def __init__(
        self,
        found: Settlement,
        registry: Registry,
        choices: Choices,
        later: Mapping[str, str],
        preferred: Mapping[str, str],
    ) -> None:
        self.found, self.registry, self.choices = found, registry, choices
        self.later, self.preferred = dict(later), {**later, **preferred}
        # With no floors, a resolver goes back by years sooner than report a conflict.
        self.floors = lookup.look_up(found, registry, choices, self.preferred)
        self.unbuilt: set[str] = set()
        self.steps = Counter[str]()
        undated = tuple(dict.fromkeys([*found.terms.undated, *later]))
        found.terms = replace(found.terms, undated=undated)
        self.asked, self.terms, self.notes = [*found.wanted], found.terms, [*found.notes]

    def run(self, accelerated: Record | None) -> Resolution:
        found = self.found
        while not found.resolution:
            try:
                found.resolution = self.resolve()
            except Conflict as conflict:
                self.give_way(conflict)
                continue
            self.take_back()
            self.keep_to_the_era()
            self.suit(accelerated)
            self.try_builds()
        self.report()
        return found.resolution

    def resolve(self, preferred: Mapping[str, str] | None = None) -> Resolution:
        found = self.found
        roles = {x: [w.requirement for _, w in found.active() if w.role == x] for x in _ROLES}
        found.terms = replace(
            found.terms,
            requirements=tuple(dict.fromkeys(roles["required"])),
            constraints=(*roles["constraint"], *pins(self.later)),
            overrides=tuple(roles["override"]),
        )
        return self.on(found.base, found.terms, preferred)

    def on(self, base: Record, terms: Terms, more: Mapping[str, str] | None = None) -> Resolution:
        floors = (f"{name}>={version}" for name, version in self.floors.items())
        return project_terms.resolve(
            replace(terms, constraints=(*terms.constraints, *floors)),
            base,
            self.found.platform if self.found.platform in base.platforms else "linux-64",
            self.registry.sources,
            {**(more or {}), **self.preferred},
            own_accelerator=base.target != "cpu",
        )

    def take_back(self) -> None:
        """Pin again what was unpinned to no purpose."""
        found = self.found
        for number, each in enumerate(self.asked):
            if (loose := found.wanted[number]) != each:
                terms, found.wanted[number] = found.terms, each
                try:
                    found.resolution = self.resolve()
                except Conflict:
                    found.terms, found.wanted[number] = terms, loose

    def keep_to_the_era(self) -> None:
        """A later cutoff for some requirements need not move the others."""
        found, own = self.found, self.found.base.request.cutoff
        if found.terms.cutoff != own and not self.choices.cutoff:
            others = tuple(r for r in found.terms.requirements if name_in(r) not in found.late)
            with contextlib.suppress(Conflict):
                era = self.on(found.base, replace(found.terms, cutoff=own, requirements=others))
                found.resolution = self.resolve(era.versions)
                self.preferred = era.versions | self.preferred

    def suit(self, accelerated: Record | None) -> None:
        """Take the release of torch, or the like, whose NVIDIA wheels JAX can share."""
        found = self.found
        versions = found.resolution.versions if found.resolution else {}
        if not accelerated or not any(name.startswith("nvidia") for name in versions):
            return
        floors, self.floors = self.floors, {}
        with contextlib.suppress(Conflict, Refused):
            there = self.on(accelerated, found.terms, versions).versions
            self.preferred |= there
            found.resolution = self.resolve()
            asked = {each.name for _, each in found.active()}
            if moved := [
                f"{n} {v}" for n, v in there.items() if n in asked and versions.get(n, v) != v
            ]:
                found.notes.append(f"To suit {accelerated.target}, it has {', '.join(moved)}.")
            return
        self.floors = floors

    def try_builds(self) -> None:
        found = self.found
        sourced = building.sourced(found, self.registry)
        if failed := {x[0] for x in sourced if not building.builds(*x, found, self.registry)}:
            self.unbuilt |= failed
            self.floors = {n: v for n, v in self.floors.items() if n not in failed}
            found.resolution = None
            found.terms, self.terms = (
                replace(x, from_source=tuple(n for n in x.from_source if n not in failed))
                for x in (found.terms, self.terms)
            )

    def give_way(self, conflict: Conflict) -> None:
        named = set(re.findall(r"[a-z0-9][a-z0-9.-]*[a-z0-9]", str(conflict)))
        if not (self.free_our_own(conflict, named) or self.loosen(conflict, named)):
            self.give_up(conflict, named)

    def free_our_own(self, conflict: Conflict, named: set[str]) -> bool:
        """The terms that are ours and not the project's."""
        found, terms = self.found, self.found.terms
        known = {*terms.from_source, *self.unbuilt}
        if sourced := self.registry.needing_source(str(conflict), terms.cutoff, known):
            found.terms = replace(terms, from_source=(*terms.from_source, *sourced))
        elif not terms.own_libraries:
            found.terms = replace(terms, own_libraries=True)
        elif not terms.own_conda and named & found.from_conda().keys() - {"jaxlib"}:
            found.terms = replace(terms, own_conda=True)
        elif named & {*self.later, *self.floors}:
            found.lacks_wheels |= bool(_OF_THIS_PYTHON.search(str(conflict)))
            self.later = {n: v for n, v in self.later.items() if n not in named}
            self.floors = {n: v for n, v in self.floors.items() if n not in named}
        else:
            return False
        return True

    def loosen(self, conflict: Conflict, named: set[str]) -> bool:
        found, cutoff, blamed = self.found, self.found.terms.cutoff, self.blamed(conflict, named)
        found.lacks_wheels |= bool(_OF_THIS_PYTHON.search(str(conflict)))
        first = [found.wanted[number] for number in blamed[:1]]
        # The head of a branch has moved on, while the pins are of the project's own day.
        if any(each.address or (each.extras and named & self.unbuilt) for each in first):
            return False
        for number in blamed:
            if (each := found.wanted[number]).specifier:
                found.wanted[number] = self.unpinned(each, conflict, named)
                return True
        if not cutoff or self.choices.cutoff:
            return False
        day = datetime.date.fromisoformat(cutoff)
        so_far = day - datetime.date.fromisoformat(found.base.request.cutoff or cutoff)
        found.late.update(found.wanted[number].name for number in blamed)
        found.postpone(day + max(so_far, _FIRST_STEP), "since earlier ones do not solve")
        return True

    def unpinned(self, each: Wanted, conflict: Conflict, named: set[str]) -> Wanted:
        """Or, where a release is at fault in itself, pinned at the next one."""
        found, name, why = self.found, each.name or "", self.why(conflict, named)
        broken = rf"\b{re.escape(name)}\S* (has invalid metadata|does not build)"
        self.steps[name] += 1
        if re.search(broken, str(conflict)) and self.steps[name] <= _MOST_STEPS:
            allowed, day = self.registry.releases(each), found.terms.cutoff or "9"
            tried = [r for r in allowed if str(r.day) <= day] or allowed
            if later := lookup.after(self.registry.releases(replace(each, specifier="")), tried):
                if not self.choices.cutoff:
                    found.late.add(name)
                    found.postpone(later.day, f"for {name} {later.version}")
                pinned = replace(each, specifier=f"=={later.version}")
                return pinned if _NEXT in each.note else pinned.changed(f"{why} {_NEXT}")
        return replace(each, note=each.note.removesuffix(_NEXT).strip()).changed(why, "")

    def give_up(self, conflict: Conflict, named: set[str]) -> None:
        """An address, an extra or a whole requirement. What gave way for its sake comes back."""
        found, why = self.found, self.why(conflict, named)
        own = found.base.on(found.platform).versions
        for number in self.blamed(conflict, named):
            if (each := self.asked[number]).address:
                self.asked[number] = addresses.without_address(each, why)
            elif each.extras:
                self.asked[number] = replace(each, extras=()).changed(
                    f"{why} Its extras are left out."
                )
            elif each.name not in own:
                self.asked[number] = each.without(why)
            else:
                continue
            found.wanted, found.terms, found.notes = [*self.asked], self.terms, [*self.notes]
            self.steps.clear()
            return
        raise conflict

    def blamed(self, conflict: Conflict, named: set[str]) -> list[int]:
        """The last that is named is the project's end of the chain. JAX's libraries come last."""
        blamed = [
            (not each.address, "jax" in each.name, -str(conflict).rfind(each.name), number)
            for number, each in self.found.active()
            if each.name and each.name in named
        ]
        return [number for *_, number in sorted(blamed)]

    def why(self, conflict: Conflict, named: set[str]) -> str:
        if unbuilt := ", ".join(sorted(named & self.unbuilt)):
            return f"The source of {unbuilt} does not build here."
        return f"It does not solve here: {conflict.cause}."

    def report(self) -> None:
        found = self.found
        notes = found.notes
        notes += (f"{n} {v}: its era's release fails on this JAX." for n, v in self.later.items())
        if built := ", ".join(name for name, _ in building.sourced(found, self.registry)):
            notes.append(f"Built from source: {built}.")
        moved = (
            f"{n} {now} (not {old})" for n, (old, now) in found.moved().items() if n != "python"
        )
        if listed := ", ".join(moved):
            notes.append(f"The project needs other releases than the line's: {listed}.")
