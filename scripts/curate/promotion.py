"""Decides whether a new release of JAX may replace the current line, and keeps its recipe."""

from collections.abc import Collection, Iterator, Mapping

from packaging.version import Version

from jaxlock import platforms
from jaxlock.any_release import locking
from jaxlock.registry import releases, sources
from jaxlock.resolve.messages import Conflict
from scripts.pipeline.envs import Line
from scripts.pipeline.repository import Repository


def candidates(repository: Repository) -> list[str]:
    """Return the releases that are newer than the current line, newest first."""
    current = Version(next(iter(repository.envs.lines)))
    every = map(Version, reversed(releases.look_up("jax", sources.public())))
    return [str(each) for each in every if each > current and not each.is_postrelease]


def losses(
    repository: Repository, name: str, line: Line, refused: Mapping[str, Collection[str]]
) -> list[str]:
    """Return each target and passing test that users of the current line would lose to this one.

    A line that would not become the current one takes nothing away.
    """
    current = next(iter(repository.catalog.lines()), None)
    if not current or Version(name) <= Version(current):
        return []
    jobs, found = repository.with_line(name, line).envs.jobs(name), list[str]()
    for target, record in repository.read_line(current).records.items():
        if target in refused:
            found.append(
                f"{target} cannot be locked: the index refuses {', '.join(refused[target])}."
            )
        elif target not in jobs:
            found.append(f"It has no {target}. {_why_absent(line, target, None)}")
        else:
            lost = (p for p in record.platforms if p not in jobs[target].platforms)
            found += (f"It has no {target} on {p}. {_why_absent(line, target, p)}" for p in lost)
            found += new_failures(repository, target, line.defects_on(target))
    return [*dict.fromkeys(text.strip() for text in found)]


def new_failures(repository: Repository, target: str, defects: Mapping[str, str]) -> Iterator[str]:
    """Yield a sentence on each of these defects that the current line does not have."""
    known = repository.envs.lines[repository.catalog.lines()[0]].defects_on(target)
    return (f"{test} fails: {error}" for test, error in defects.items() if test not in known)


def _why_absent(line: Line, target: str, platform: str | None) -> str:
    fitting = (x for x in line.absent if x.target in (target, "cpu") and x.platform == platform)
    return next((each.reason for each in fitting), "")


def has_fresh_recipe(repository: Repository, name: str, draft: Line) -> bool:
    """Whether curating the recipe again would test the same versions with the same suite."""
    release, here = repository.catalog.find(name), platforms.current()
    recipe = release.recipe if release else None
    if not recipe or here not in recipe.proofs:
        return False
    # A hold on the CPU makes the requests differ: only a run can tell whether it is still needed.
    wanted = repository.with_line(name, draft).envs.jobs(name)
    if recipe.proofs[here].suite != repository.suite or recipe.request != wanted["cpu"].request:
        return False
    if wanted.keys() != recipe.targets.keys():
        return False
    if recipe.targets["cpu"].platforms.keys() != {*wanted["cpu"].platforms}:
        return False
    conda, index = repository.catalog.shelf.conda(recipe), releases.ReleaseCache(sources.public())
    try:
        today = locking.solve(recipe.request, here, conda[here], {}, index)
    except Conflict:
        return False
    return {wheel.name: wheel.version for wheel in today.wheels} == recipe.pins("cpu", here)
