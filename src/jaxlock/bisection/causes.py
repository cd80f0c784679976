"""Decides whether the searched package caused a change, or another that changed with it."""

import functools
import graphlib
import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from jaxlock.bisection import ends, search
from jaxlock.bisection.mixes import Mixer
from jaxlock.bisection.search import Verdict
from jaxlock.record import name_in, normalise
from jaxlock.requirement import is_lines_own
from jaxlock.stacks import Stack, Uninstallable

#: Makes a stack and judges it, under a title. The stack is None if it cannot be installed.
Trial = Callable[[str, Callable[[], Stack]], tuple[Stack | None, Verdict]]


@dataclass(frozen=True)
class Cause:
    package: str | None
    """None if the causes could not be separated."""
    good: Stack
    bad: Stack
    """The nearest two that were run."""
    evidence: str
    suspect: str | None = None
    """If they could not be separated, the package in which the values part."""


def moved(good: Stack, bad: Stack, subject: str) -> list[str]:
    """Return the other packages that both have at different versions, each after what it needs."""
    differing = {name for name, v in bad.versions.items() if good.versions.get(name, v) != v}
    needs = {
        wheel.name: sorted({normalise(name_in(each)) for each in wheel.requires} - {wheel.name})
        for wheel in bad.record.first.wheels
    }
    try:
        order = [*graphlib.TopologicalSorter(needs).static_order()]
    except graphlib.CycleError:
        order = []
    ordered = dict.fromkeys(["python", *order, *sorted(differing)])
    return [x for x in ordered if x in differing and x != subject and not is_lines_own(x)]


@dataclass(frozen=True)
class Separation:
    mixer: Mixer
    trial: Trial
    subject: str
    """The package whose releases were searched. `jax` stands for jaxlib and the plugins too."""
    suspects: Sequence[str] = ()
    """The packages in which the program's values part, in the order in which they do."""

    def cause(self, good: Stack, bad: Stack) -> Cause:
        """Try alone each library that is suspected before the subject, and then the subject."""
        for library in itertools.takewhile(self.subject.__ne__, self.suspects):
            if library in moved(good, bad, self.subject):
                good, bad, is_cause = self.alone(library, good, bad)
                if is_cause:
                    both = f"with {self.title(good)} on both sides it makes the difference"
                    return Cause(library, good, bad, f"The values part in {library}, and {both}.")
        found = self.apart_from_subject(good, bad)
        return found if found.package else self.with_suspect(found)

    def alone(self, library: str, good: Stack, bad: Stack) -> tuple[Stack, Stack, bool]:
        """Move only this library. Return the nearest two stacks, and whether it is the cause."""
        old, new = good.versions[library], bad.versions[library]
        mix, verdict = self.with_release(good, library, new)
        if mix and verdict.outcome != "skip":
            return (good, mix, True) if verdict.outcome == "bad" else (mix, bad, False)
        mix, verdict = self.with_release(bad, library, old)
        if mix and verdict.outcome != "skip":
            return (mix, bad, True) if verdict.outcome == "good" else (good, mix, False)
        # Neither end's release runs on the other side, but the change may lie in one that does.
        versions = ends.library_releases(library, old, new, good.system, self.mixer.index)
        start, last_good, first_bad = self.beside(good, 0, library, versions)
        if last_good and first_bad:
            return last_good, first_bad, True
        good, versions = last_good or good, versions[start:]
        _, last_good, first_bad = self.beside(bad, len(versions) - 1, library, versions)
        return last_good or good, first_bad or bad, bool(last_good)

    def beside(
        self, base: Stack, own: int, library: str, versions: Sequence[str]
    ) -> tuple[int, Stack | None, Stack | None]:
        """Search a library's releases with all else as in `base`, whose own release is at `own`.

        Return the position of the last good one, its stack and that of the first bad one. The end
        that does not run beside `base` has no stack.
        """
        stacks = {own: base}

        def judge(position: int) -> Verdict:
            stack, verdict = self.with_release(base, library, versions[position])
            stacks.update({position: stack} if stack else {})
            return verdict

        low, high = search.narrow(len(versions), judge)
        return low, stacks.get(low), stacks.get(high)

    def with_release(self, base: Stack, library: str, version: str) -> tuple[Stack | None, Verdict]:
        title = f"{self.title(base)} with {library} {version}"
        return self.trial(title, lambda: self.mix(base, base, {library: version}))

    def with_suspect(self, found: Cause) -> Cause:
        """Name the package in which the values part, if it is among those that are left."""
        good, bad, subject = found.good, found.bad, self.subject
        left = [subject] * (good.versions[subject] != bad.versions[subject])
        left += moved(good, bad, subject)
        if not (suspect := next((each for each in self.suspects if each in left), None)):
            return found
        evidence = (
            f"The values part in {suspect}, so it is the likely cause. That is not proved, since "
            f"{suspect} {good.versions[suspect]} and {bad.versions[suspect]} could not be run with "
            "all else the same."
        )
        return Cause(None, good, bad, evidence, suspect)

    def apart_from_subject(self, good: Stack, bad: Stack) -> Cause:
        subject = self.subject
        if not (others := moved(good, bad, subject)):
            return Cause(subject, good, bad, "No other package changed with it.")
        new, old = self.title(bad), self.title(good)
        mix, verdict = self.trial(f"{new} with the packages of {old}", lambda: self.mix(bad, good))
        if mix and verdict.outcome == "good":
            return self.among_others(mix, bad)
        if mix and verdict.outcome == "bad":
            if not (forced := moved(good, mix, subject)):
                return Cause(subject, good, mix, f"It is bad with only {subject} changed.")
            # What the new release demands may be the cause as well as the release itself.
            bad, others = mix, forced
        listed = ", ".join(others)
        mix, second = self.trial(f"{old} with the packages of {new}", lambda: self.mix(good, bad))
        if mix and second.outcome == "bad":
            return self.among_others(good, mix)
        if mix and second.outcome == "good":
            if not (rest := moved(mix, bad, subject)):
                return Cause(subject, mix, bad, f"It is bad with only {subject} changed.")
            listed = ", ".join(rest)
        why = f"{subject} cannot be tried apart from {listed}, so the cause is one of them."
        return Cause(None, good, bad, why)

    def title(self, stack: Stack) -> str:
        return f"{self.subject} {stack.versions[self.subject]}"

    def mix(self, own: Stack, rest: Stack, more: Mapping[str, str] = {}) -> Stack:
        """Return the subject as `own` has it, with the other packages of `rest`."""
        pinned = {} if self.subject == "jax" else {self.subject: own.versions[self.subject]}
        return self.mixer.mixed(own, rest, {**pinned, **more})

    def among_others(self, good: Stack, bad: Stack) -> Cause:
        """Move the other packages across one after another, and find the one that does it."""
        names = moved(good, bad, self.subject)
        stacks = {0: good, len(names): bad}

        def judge(count: int) -> Verdict:
            pinned = {name: bad.versions[name] for name in names[:count]}
            title = f"{self.title(bad)} with {count} of the {len(names)} other packages changed"
            stack, verdict = self.trial(title, functools.partial(self.step, good, bad, pinned))
            stacks.update({count: stack} if stack else {})
            return verdict

        first, last = search.narrow(len(names) + 1, judge) if names else (0, 0)
        good, bad, suspects = stacks[first] if names else good, stacks[last], names[first:last]
        if len(suspects) == 1:
            evidence = f"With {self.title(bad)} on both sides, {suspects[0]} makes the difference."
            return Cause(suspects[0], good, bad, evidence)
        among = f"one of {', '.join(suspects)}" if suspects else "a package that only one side has"
        return Cause(None, good, bad, f"It is not {self.subject} itself, but {among}.")

    def step(self, good: Stack, bad: Stack, pinned: Mapping[str, str]) -> Stack:
        stack = self.mix(bad, good, pinned)
        if any(stack.versions.get(name) != version for name, version in pinned.items()):
            raise Uninstallable("those versions cannot be installed together")
        return stack
