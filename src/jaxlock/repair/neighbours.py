"""Works out what else must move when some packages do, so that their requirements still hold.

A resolver cannot do this. It takes the newest release of whatever has to move, and it also repairs
the conflicts that an environment had before. Here each package moves to the nearest release that
fits, and everything else stays.
"""

import contextlib
import itertools
from collections import deque
from collections.abc import Collection, Iterator, Mapping

from packaging.requirements import Requirement
from packaging.version import Version

from jaxlock.record import normalise
from jaxlock.registry.fetch import in_parallel
from jaxlock.registry.releases import Release
from jaxlock.repair.packages import PLUGIN, Packages, Unavailable, allows

_MOST_MOVES = 400
#: How many releases of one package have their metadata read, and how many at a time.
_MOST_READ, _BATCH = 96, 8
#: Of so many nearest releases that fit, the one that needs the fewest other changes is taken.
_COMPARED = 3


def with_neighbours(
    packages: Packages, moves: Mapping[str, str], loose: Collection[str] = ()
) -> dict[str, str]:
    """Return every version that then differs from the installed one. Raises Unavailable.

    A move to the installed release asks that its requirements be met, though they are not now. The
    `loose` moves give way to the requirements of the others.
    """
    versions = _Settling(packages, moves, loose).run()
    return {name: v for name, v in versions.items() if v != packages.versions.get(name)}


class _Settling:
    def __init__(
        self, packages: Packages, moves: Mapping[str, str], loose: Collection[str]
    ) -> None:
        self.packages, self.asked = packages, {x: v for x, v in moves.items() if x not in loose}
        self.versions = packages.versions | dict(moves)
        self.moved = dict.fromkeys(moves)
        self.extras: dict[str, set[str]] = {}
        self.waiting = deque(moves)

    def run(self) -> dict[str, str]:
        for _ in range(_MOST_MOVES):
            if not self.waiting:
                return self.versions
            name = self.waiting.popleft()
            self._meet_the_needs_of(name)
            self._move_the_users_of(name)
        raise Unavailable("too many other packages would have to move")

    def _needs(self, name: str, version: str) -> list[Requirement]:
        """Return a release's requirements, with those that keep JAX's parts and its GPU or TPU."""
        installed, extras = self.packages.versions, {*self.extras.get(name, ())}
        plugins = {x: found[1] for x in installed if (found := PLUGIN.fullmatch(x))}
        more = []
        if any(x.startswith("nvidia-cudnn") for x in installed) and name in ("jax", *plugins):
            extras |= {"with-cuda", *plugins.values()}
        if name == "jax" and "libtpu" in installed:
            extras.add("tpu")
        if name == "jax" and (release := self.packages.release(name, version)):
            more = [f"jaxlib=={x}" for x in filter(None, [self.packages.jaxlib_for(release)])]
        if name == "jaxlib":
            more = [f"{plugin}=={version}" for plugin in plugins]
        return [*map(Requirement, more), *self.packages.required(name, version, *sorted(extras))]

    def _was_unmet(self, user: str, name: str) -> bool:
        """Whether the installed environment already lacks what one package needs of another."""
        installed = self.packages.versions
        if user not in installed or self.asked.get(user) == installed[user]:
            return False
        needs = [
            x for x in self.packages.required(user, installed[user]) if normalise(x.name) == name
        ]
        return any(name not in installed or not allows(x, installed[name]) for x in needs)

    def _meet_the_needs_of(self, user: str) -> None:
        for need in self._needs(user, self.versions[user]):
            name = normalise(need.name)
            is_met = name in self.versions and allows(need, self.versions[name])
            if not is_met and (name in self.moved or not self._was_unmet(user, name)):
                self._move(name, f"{user} {self.versions[user]} needs {need.name}{need.specifier}")
            if name in self.versions and (new := need.extras - self.extras.get(name, set())):
                self.extras.setdefault(name, set()).update(new)
                self.waiting += [name] if name in self.moved else []

    def _move_the_users_of(self, name: str) -> None:
        for user in [x for x in self.versions if x != name]:
            needs = self.packages.required(user, self.versions[user])
            for need in (x for x in needs if normalise(x.name) == name):
                is_met = allows(need, self.versions[name])
                if not is_met and (user in self.moved or not self._was_unmet(user, name)):
                    why = f"{user} {self.versions[user]} needs {need.name}{need.specifier}"
                    has_moved = user in self.moved and name not in self.asked
                    is_free = not (user in self.asked or has_moved) and self.packages.releases(user)
                    self._move(user if is_free else name, why, also=need, follows=name)
                    break

    def _move(
        self, name: str, why: str, also: Requirement | None = None, follows: str | None = None
    ) -> None:
        """Move or add a package, so that it suits all that has moved so far."""
        if name in self.asked:
            raise Unavailable(why)
        others = [x for x in self.moved if x != name]
        needs = [*(x for user in others for x in self._needs(user, self.versions[user])), also]
        needs = [x for x in needs if x and normalise(x.name) == name]
        allowed = (
            x
            for x in self._in_order(name, follows)
            if all(allows(n, x.version) for n in needs if n)
        )
        is_new = name not in self.packages.versions  # then it had better move nothing at all
        fitting = self._accepting(name, allowed, [*self.versions] if is_new else others)
        nearest = itertools.islice(fitting, 1 if is_new else _COMPARED)
        if not (found := min(nearest, key=lambda x: len(self._unmet(name, x)), default=None)):
            stays = self.packages.why_it_stays(name)
            raise Unavailable(f"{why}, and {name} stays since {stays}" if stays else why)
        self.versions[name], self.moved[name] = found.version, None
        self.waiting.append(name)

    def _in_order(self, name: str, follows: str | None) -> list[Release]:
        packages, installed = self.packages, self.packages.versions
        if name not in installed:
            return packages.releases(name)[::-1]
        nearest = packages.nearest_first(name, installed[name])
        if follows not in installed or follows == name:
            return nearest
        is_up = Version(self.versions[follows]) > Version(installed[follows])
        return [x for x in nearest if (Version(x.version) > Version(installed[name])) == is_up]

    def _accepting(
        self, name: str, releases: Iterator[Release], others: list[str]
    ) -> Iterator[Release]:
        """Yield the releases that allow the packages which have moved, and those which cannot."""

        def accepts(release: Release) -> bool:
            with contextlib.suppress(Unavailable):
                present = (x for x in self._unmet(name, release) if x in self.versions)
                stays = self.packages.why_it_stays
                return not any(
                    x in others or (stays(x) and not self._was_unmet(name, x)) for x in present
                )
            return False

        # A release with no wheel would have to be built only to be read, so it is a last resort.
        first = [*itertools.islice(releases, _MOST_READ)]
        wheels = [x for x in first if x.wheels]
        for batch in (wheels[at : at + _BATCH] for at in range(0, len(wheels), _BATCH)):
            yield from itertools.compress(batch, in_parallel(accepts, batch))
        yield from filter(accepts, [] if wheels else first[:1])

    def _unmet(self, name: str, release: Release) -> list[str]:
        """Return the packages that a release would bring in or move."""
        needs = ((normalise(x.name), x) for x in self._needs(name, release.version))
        return [n for n, x in needs if n not in self.versions or not allows(x, self.versions[n])]
