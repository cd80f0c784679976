"""Drafts a recipe for a release that came after this jaxlock, on the pattern of the nearest line.

Unlike `curate`, it searches for no holds: a smoke test that fails is listed, and that is all. It
does get the holds that the ledger of known faults asks for, since those need no test.
"""

import datetime
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from packaging.version import Version

from jaxlock import platforms
from jaxlock._util import cache, files
from jaxlock._util.console import say
from jaxlock.any_release import authoring, locking
from jaxlock.catalog import Catalog, NoSuchLine
from jaxlock.catalog.recipe import Shelf
from jaxlock.errors import JaxlockError, UsageError
from jaxlock.evidence import Proof
from jaxlock.install import temporary
from jaxlock.libraries import NUMERICAL
from jaxlock.record import PlatformLock, Record, name_in
from jaxlock.registry.fetch import in_parallel
from jaxlock.registry.http import Unreachable
from jaxlock.registry.releases import Release, ReleaseCache, Undated
from jaxlock.registry.sources import Sources
from jaxlock.resolve import dates
from jaxlock.resolve.messages import Conflict
from jaxlock.smoke import prepare, runner


def draft(jax: str, catalog: Catalog, sources: Sources, folder: Path, unknown: NoSuchLine) -> None:
    """Write the recipe into its folder. Raises `unknown` if the index has no such release."""
    index, older = ReleaseCache(sources), catalog.line_before(jax)
    try:
        every = index.all_releases("jax") if older else {}
    except Unreachable as error:
        raise UsageError(
            f"{unknown}, and the index cannot be reached: {error}", unknown.tip
        ) from None
    if not older or jax not in every:
        raise unknown
    if every[jax].is_yanked:
        raise catalog.cannot_be_installed(jax, "It was yanked.")
    with cache.folder_lock(folder):
        if Shelf(folder).releases():  # another run was quicker
            return
        say(f"jax {jax} is newer than this jaxlock, so its versions are chosen and tested here")
        bases = [catalog.record(line, "cpu") for line in dict.fromkeys([older, *catalog.lines()])]
        base, cpu = _on_the_cpu(jax, _cutoff(every[jax], every.values()), bases[:2], index)
        recipe, conda = authoring.recipe_of(cpu, _plans(jax, catalog, base), index)
        recipe = replace(recipe, proofs={platforms.current(): _smoked(cpu, sources)})
        files.remove(folder)
        files.remove_staged(folder)
        with files.staged(folder) as temporary:
            for name, text in Shelf.texts([(recipe, conda)], {}).items():
                files.write_text(temporary / name, text)


def _cutoff(release: Release, every: Iterable[Release]) -> str | None:
    """Return the last day before the next release. The newest has none, as the current line."""
    final = (x for x in every if not (x.is_yanked or Version(x.version).is_prerelease))
    later = [x for x in final if Version(x.version) > Version(release.version)]
    try:
        following = min((x.day for x in later if x.day > release.day), default=None)
    except Undated as error:
        say(
            f"warning: {error}, so jax {release.version} gets no cutoff, and takes the newest "
            f"libraries. For those of its time, use {dates.OTHER_INDEX}."
        )
        return None
    return str(following - datetime.timedelta(days=1)) if following else None


def _for_release(requirements: Iterable[str], line: str, jax: str) -> tuple[str, ...]:
    """Return a line's requirements for another JAX, less any exact pin that was for its own."""
    moved = (each.replace(f"=={line}", f"=={jax}") for each in requirements)
    return tuple(each for each in moved if "==" not in each or name_in(each).startswith("jax"))


def _on_the_cpu(
    jax: str, cutoff: str | None, bases: list[Record], index: ReleaseCache
) -> tuple[Record, Record]:
    """Return the first line whose Python suits the release, and the record that it leads to."""
    here, conflicts = platforms.current(), []
    for base in (each for each in bases if here in each.platforms):
        # The line's holds were for its own JAX, and jax itself says which jaxlib it takes.
        names = [name for name in map(name_in, base.request.pypi) if name != "jax"]
        # The smoke tests need these two, whether or not this JAX still brings them.
        names += (name for name in NUMERICAL if name in base.on(here).versions)
        pypi = tuple(dict.fromkeys([f"jax=={jax}", *names]))
        request = replace(base.request, pypi=pypi, cutoff=cutoff, from_source=())
        try:
            first = locking.solve(request, here, base.on(here).conda, {}, index)
        except Conflict as conflict:
            conflicts.append(conflict.cause)
            continue
        return base, _everywhere(replace(base, line=jax, request=request), here, first, index)
    reason = next(iter(conflicts), "no line has that platform")
    raise JaxlockError(
        f"jax {jax} cannot be resolved for {here}: {reason}",
        "It may need a newer Python or system than this jaxlock knows. Upgrade jaxlock.",
    )


def _everywhere(base: Record, here: str, first: PlatformLock, index: ReleaseCache) -> Record:
    """Return the record with each platform that can have the versions of this one."""
    versions = first.wheel_versions

    def lock(platform: str) -> PlatformLock | None:
        try:
            return locking.solve(base.request, platform, base.on(platform).conda, versions, index)
        except Conflict:
            return None

    others = [platform for platform in base.platforms if platform != here]
    locks = {here: first} | dict(zip(others, in_parallel(lock, others), strict=True))
    return replace(base, platforms={p: found for p in base.platforms if (found := locks[p])})


def _plans(jax: str, catalog: Catalog, cpu: Record) -> dict[str, authoring.Plan]:
    plans = {}
    for target in catalog.targets(cpu.line)[1:]:
        base = catalog.record(cpu.line, target)
        own = _for_release(
            (x for x in base.request.pypi if x not in cpu.request.pypi), cpu.line, jax
        )
        unbounded = tuple(each for each in own if "<" not in each)
        ways = [*dict.fromkeys([own, unbounded])]
        plans[target] = authoring.Plan(ways, [*base.platforms], base.request.glibc, base.driver)
    return plans


def _smoked(cpu: Record, sources: Sources) -> Proof:
    with temporary.installed(cpu, {}, sources) as env:
        report = prepare.run(env, lambda: sources, runner.Options())
    failed = {result.test: result.error for result in report.with_outcome("failed")}
    passed = len(report.with_outcome("passed"))
    say(f"Smoke tests on jax {cpu.line}: {passed} passed, {len(failed)} failed")
    return Proof(report.level or "locked", report.suite, passed=passed, defects=failed)
