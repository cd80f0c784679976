"""Turns a recipe's versions into a record's files, from the user's own index."""

import contextlib
import datetime
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from jaxlock import platforms
from jaxlock._util import cache, files, sealed
from jaxlock._util.console import say, short
from jaxlock.catalog import NotOnTheIndex
from jaxlock.catalog.recipe import Recipe, digest_of
from jaxlock.errors import JaxlockError, UsageError
from jaxlock.record import CondaPackage, PlatformLock, Record, Request, Wheel, importable, name_in
from jaxlock.registry import releases
from jaxlock.registry.fetch import in_parallel
from jaxlock.registry.releases import ReleaseCache, System
from jaxlock.registry.sources import Sources
from jaxlock.resolve import dates
from jaxlock.resolve.messages import Conflict
from jaxlock.resolve.resolver import Resolver, pins


def solve(
    request: Request,
    platform: str,
    conda: tuple[CondaPackage, ...],
    versions: Mapping[str, str],
    index: ReleaseCache,
    *,
    complete: bool = False,
) -> PlatformLock:
    """Return the files of a request with these versions. The cutoff decides any other package.

    If the versions are `complete`, no date matters, so an index that gives none will do.
    """
    system, sources = System(request.python, platform, request.glibc, request.macos), index.sources
    resolver = Resolver(
        system,
        sources,
        constraints=pins(versions),
        excluded=[name for name in importable(conda) if name not in versions],
        from_source=request.from_source,
    )
    if request.cutoff and not complete:
        exact = (name_in(each) for each in request.pypi if "==" in each)
        cutoff = datetime.date.fromisoformat(request.cutoff)
        resolver = replace(resolver, cutoff=cutoff, undated={*versions, *exact}, index=index)
    known = resolver.resolve_offline(request.pypi) if complete else None
    resolution = known or resolver.resolve(request.pypi)
    if complete and (more := sorted(resolution.versions.keys() - versions.keys())):
        raise Conflict(f"its files also need {', '.join(more)}")

    def wheel(name: str) -> Wheel:
        version = resolution.versions[name]
        release = index.all_releases(name).get(version)
        is_source = name in request.from_source
        if not (link := release and (release.source if is_source else release.wheel_for(system))):
            raise Conflict(f"{name} {version} has no wheel for {platform}")
        found = releases.locked(name, version, link, sources)
        return replace(found, requires=tuple(resolution.needs.get(name, ())))

    return PlatformLock(conda, tuple(in_parallel(wheel, sorted(resolution.versions))))


def record(
    recipe: Recipe, outline: Record, sources: Callable[[], Sources], folder: Path, only: str | None
) -> Record:
    """Return a recipe's record, and keep each platform's lock in `folder` for the next time.

    Another machine's platform is left out, with a warning, if the index cannot supply it.
    """
    if only:
        outline = replace(outline, platforms={only: outline.on(only)})
    stem = f"{recipe.jax}-{outline.target}"
    ours = {
        name: folder / f"{stem}-{cache.name_for(recipe, name)}.json" for name in outline.platforms
    }
    locks = {name: lock for name, path in ours.items() if (lock := _kept(path))}
    if missing := [name for name in outline.platforms if name not in locks]:
        index = ReleaseCache(sources())
        made = in_parallel(lambda x: _attempt(recipe, outline, x, index, ours[x]), missing)
        outcomes = dict(zip(missing, made, strict=True))
        locks |= {name: x for name, x in outcomes.items() if isinstance(x, PlatformLock)}
        failed = {name: x for name, x in outcomes.items() if isinstance(x, JaxlockError)}
        if failed and (platforms.current() in failed or not locks):
            raise failed.get(platforms.current()) or next(iter(failed.values()))
        for error in [*failed.values()][:1]:
            _warn(f"{outline.title} goes without {', '.join(failed)}: {short(str(error), 300)}")
    return replace(outline, platforms={x: locks[x] for x in outline.platforms if x in locks})


def _attempt(
    recipe: Recipe, outline: Record, platform: str, index: ReleaseCache, path: Path
) -> PlatformLock | JaxlockError:
    target, sources = outline.target, index.sources
    expected = recipe.targets[target].platforms[platform].files
    # Other files than the recipe's must not reach a later run that uses another index.
    theirs = path.with_stem(f"{path.stem}-{cache.name_for(sources.indexes, sources.find_links)}")
    if not (lock := _kept(theirs)):
        _tell(f"Finding the files of jax {recipe.jax}, target {target}")
        conda, versions = outline.on(platform).conda, recipe.pins(target, platform)
        try:
            lock = solve(outline.request, platform, conda, versions, index, complete=bool(expected))
            chosen = dict(sorted(lock.wheel_versions.items() - versions.items()))
            notes = dates.notes(chosen, outline.request.cutoff, index)
        except Conflict as conflict:
            return _lacking(recipe, target, conflict)
        except JaxlockError as error:
            return error
        if notes:  # the lock is not kept, so that it lasts only as long as the dates are missing
            _warn(f"{outline.title}: {notes[0]}")
            return lock
    is_as_made = expected in (None, digest_of(lock.packages))
    if not is_as_made:
        _warn(
            f"your index has other files for {outline.title} on {platform} than the ones that "
            "jaxlock tested. The versions are the same, but its tests do not cover these files."
        )
    with contextlib.suppress(OSError):  # the cache may be read-only
        if not (place := path if is_as_made else theirs).exists():
            files.write_text(place, sealed.dumps(lock))
    return lock


def _lacking(recipe: Recipe, target: str, conflict: Conflict) -> JaxlockError:
    if conflict.must_build or {*conflict.without_wheels} & {*recipe.request.from_source}:
        message = f"jax {recipe.jax} has no wheel, and building is not allowed"
        return UsageError(message, "Drop --no-build, or take a release that has a wheel.")
    return NotOnTheIndex(
        f"the index cannot supply jax {recipe.jax}, target {target}: {conflict.cause}",
        "Name another index with --index-url, or take a release from `jaxlock list --releases`.",
    )


def _kept(path: Path) -> PlatformLock | None:
    try:
        return sealed.read_cached(PlatformLock, path) if path.exists() else None
    except UsageError:
        path.unlink(missing_ok=True)
        return None


_SAID: dict[str, object] = {}


def _tell(message: str) -> None:
    """Say it once, though a command asks for a record several times and in several threads."""
    if _SAID.setdefault(message, token := object()) is token:
        say(message)


def _warn(message: str) -> None:
    _tell(f"warning: {message}")
