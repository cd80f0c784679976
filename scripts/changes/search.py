"""Finds the release of JAX, or of a library, at which each program's result changes."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from packaging.version import Version

from scripts.changes import judging
from scripts.changes.programs import Program
from scripts.changes.running import LIBRARIES, Result, Runner, Stack

Results = Mapping[Program, Result]
Suspects = Mapping[tuple[str, str], Sequence[Program]]
"""By two releases, the programs whose results differ between them."""


@dataclass(frozen=True)
class Step:
    """A program's results on two releases, between which no other could be tried."""

    program: Program
    package: str
    last_old: str
    since: str
    old: Result
    new: Result
    position: tuple[Version, Version]
    """Orders one program's steps, whichever packages they are of."""
    undone_in: str = ""
    undoes: str = ""


def steps(runner: Runner, on_lines: Mapping[str, Results], releases: Sequence[str]) -> list[Step]:
    """Return every change of a value. Both the lines and the releases are oldest first."""
    suspects = _confirmed(runner, _suspects(on_lines))
    narrowed = _narrow(
        releases, suspects, lambda jax, some: runner.run(Stack(jax), some, jit=False)
    )
    found = [step for pair, some in narrowed.items() for step in _attributed(runner, *pair, some)]
    by_program: dict[Program, list[Step]] = {}
    for step in sorted(found, key=lambda each: each.position):
        by_program.setdefault(step.program, []).append(step)
    return [step for history in by_program.values() for step in _of_values(history)]


def _suspects(on_lines: Mapping[str, Results]) -> Suspects:
    """Return the programs that differ between two lines, where none between gives a verdict."""
    found: dict[tuple[str, str], list[Program]] = {}
    for program in sorted(next(iter(on_lines.values()))):
        results = ((line, own[program]) for line, own in on_lines.items() if program in own)
        judged = (pair for pair in results if judging.has_verdict(pair[1]))
        working = itertools.dropwhile(lambda pair: not judging.has_value(pair[1]), judged)
        for (first, old), (last, new) in itertools.pairwise(working):
            if _differs(program, old, new):
                found.setdefault((first, last), []).append(program)
    return found


def _confirmed(runner: Runner, suspects: Suspects) -> Suspects:
    """Return the programs that also differ with jit on, as it is for users.

    All other runs have it off, so that programs share their compiled operations.
    """
    results = {}
    for line in dict.fromkeys(itertools.chain(*suspects)):
        wanted = {program for pair, some in suspects.items() if line in pair for program in some}
        results[line] = runner.run(Stack(line), sorted(wanted), jit=True)
    return {
        (first, last): [x for x in some if _differs(x, results[first][x], results[last][x])]
        for (first, last), some in suspects.items()
    }


def _differs(program: Program, old: Result, new: Result) -> bool:
    are_judged = judging.has_verdict(old) and judging.has_verdict(new)
    return are_judged and not judging.is_same(program, old, new)


def _narrow(
    row: Sequence[str],
    suspects: Suspects,
    run: Callable[[str, Sequence[Program]], Results],
) -> dict[tuple[str, str], dict[Program, tuple[Result, Result]]]:
    """Bisect a row of releases for each program between its two ends, and return the last pairs.

    Starting a release costs more than running a program, so all the searches split at the same
    places. A release on which a program gives no verdict is passed over for that program.
    """
    spans = [(x, row.index(a), row.index(b)) for (a, b), some in suspects.items() for x in some]
    seen: dict[Program, dict[int, Result]] = {program: {} for program, _, _ in spans}

    def run_each(wanted: Iterable[tuple[int, Program]]) -> None:
        for at, pairs in itertools.groupby(sorted({*wanted}), key=lambda pair: pair[0]):
            for program, result in run(row[at], [program for _, program in pairs]).items():
                seen[program][at] = result

    def gaps() -> Iterator[tuple[Program, int, int]]:
        for program, first, last in spans:
            own = seen[program]
            judged = sorted(x for x in own if first <= x <= last and judging.has_verdict(own[x]))
            for low, high in itertools.pairwise(judged):
                if _differs(program, own[low], own[high]):
                    yield program, low, high

    def splits() -> Iterator[tuple[int, Program]]:
        for program, low, high in gaps():
            if untried := [at for at in range(low, high) if at not in seen[program]]:
                yield max(untried, key=_roundness), program

    run_each((at, program) for program, *ends in spans for at in ends)
    while wanted := [*splits()]:
        roundest = max(_roundness(at) for at, _ in wanted)
        run_each(pair for pair in wanted if _roundness(pair[0]) == roundest)
    found: dict[tuple[str, str], dict[Program, tuple[Result, Result]]] = {}
    for program, low, high in sorted(gaps(), key=lambda gap: gap[1:]):
        results = seen[program][low], seen[program][high]
        found.setdefault((row[low], row[high]), {})[program] = results
    return found


def _roundness(position: int) -> int:
    """Return the largest power of two that divides a number."""
    return position & -position


def _attributed(
    runner: Runner, before: str, after: str, changed: Mapping[Program, tuple[Result, Result]]
) -> Iterator[Step]:
    """Yield the steps between two releases of JAX, each of which has its own libraries."""
    left = dict(changed)
    for module, library in LIBRARIES.items():
        own = {x: pair for x, pair in changed.items() if x.function.startswith(f"{module}.")}
        for step in _of_library(runner, library, before, after, own):
            left.pop(step.program, None)
            yield step
    for program, (old, new) in left.items():
        yield Step(program, "jax", before, after, old, new, (Version(after), Version("0")))


def _of_library(
    runner: Runner,
    library: str,
    before: str,
    after: str,
    changed: Mapping[Program, tuple[Result, Result]],
) -> Iterator[Step]:
    """Yield a library's own changes: all but those that show while its release stays the same."""
    first, last = (runner.versions(jax).get(library) for jax in (before, after))
    if not (changed and first and last and Version(first) < Version(last)):
        return

    def run(version: str, programs: Sequence[Program]) -> Results:
        """Run a release on the newer JAX, or on the older where that gives no value."""
        if version in (first, last):
            return {x: changed[x][version == last] for x in programs}
        found = runner.run(Stack(after, library, version), programs, jit=False)
        failed = [x for x in programs if not judging.has_value(found[x])]
        again = runner.run(Stack(before, library, version), failed, jit=False)
        return found | {x: each for x, each in again.items() if judging.has_verdict(each)}

    on_new_jax = runner.run(Stack(after, library, first), [*changed], jit=False)
    unclear = [x for x in changed if not judging.has_value(on_new_jax[x])]
    on_old_jax = runner.run(Stack(before, library, last), unclear, jit=False)

    def is_inherited(program: Program) -> bool:
        old, new = changed[program]
        if judging.has_verdict(result := on_old_jax.get(program, {"error": "absent"})):
            return judging.is_same(program, old, result)
        result = on_new_jax[program]
        return judging.has_verdict(result) and judging.is_same(program, new, result)

    inner = (x for x in runner.releases_of(library) if Version(first) < Version(x) < Version(last))
    own = [program for program in changed if not is_inherited(program)]
    for (last_old, since), some in _narrow(
        [first, *inner, last], {(first, last): own}, run
    ).items():
        for program, (old, new) in some.items():
            yield Step(
                program, library, last_old, since, old, new, (Version(after), Version(since))
            )


def _of_values(history: Sequence[Step]) -> list[Step]:
    """Return the steps that change what a working program gets, and link any that cancel out.

    A program that starts to work breaks nothing, unless it once gave another value.
    """
    found: list[Step] = []
    for step in history:
        last = found[-1] if found else None
        if not judging.has_value(step.old) and not last:
            continue
        is_undoing = bool(last and judging.is_same(step.program, last.old, step.new))
        if last and is_undoing and last.package == step.package:
            found[-1] = replace(last, undone_in=step.since)
            step = replace(step, undoes=last.since)
        if judging.has_value(step.old):
            found.append(step)
        elif last and not is_undoing and judging.has_value(step.new):
            found.append(replace(step, old=last.old))
    return found
