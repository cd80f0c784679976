"""A project's patch to one release of a dependency, and the wheels that are built with it.

`diff` reads and writes the patch's text, and `wheel` builds a wheel from the original and that.
"""

import hashlib
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

from packaging.version import Version

from jaxlock.errors import UsageError
from jaxlock.record import PatchedFrom, Record, Sha256, Wheel

#: A pattern for the name of a patch's file. Its groups are the package, its version and the line.
FILE_NAME = r"([a-z0-9][a-z0-9-]*)-(\d[\w.+!]*)-jax(\d[\w.]*)\.patch"


class PatchError(UsageError):
    """A patch is missing, or cannot be used as it is. The rest of the lock may be whole."""


@dataclass(frozen=True)
class Built:
    """The wheel that a patch makes of one original. A project's lock stores these fields."""

    original: Sha256
    sha256: Sha256
    size: int


@dataclass(frozen=True)
class Patch:
    name: str
    version: str
    """That of the release on the index."""
    line: str
    """The line that it was made for."""
    diff: str
    """With LF at the end of each line, however its file was saved."""
    built: tuple[Built, ...] = ()
    """One for each wheel of the release in the lock. It is empty until the patch is locked."""

    @staticmethod
    def from_file(filename: str, diff: str) -> "Patch | None":
        named = re.fullmatch(FILE_NAME, filename)
        return Patch(named[1], named[2], named[3], diff) if named else None

    @property
    def filename(self) -> str:
        return f"{self.name}-{self.version}-jax{self.line}.patch"

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.diff.encode()).hexdigest()

    @property
    def local_version(self) -> str:
        """The version of the patched wheel. No index can have it, since its local part is ours."""
        separator = "." if "+" in self.version else "+"
        return str(Version(f"{self.version}{separator}jaxlock.{self.sha256[:8]}"))

    def originals(self, records: Iterable[Record]) -> list[Wheel]:
        """Return each file of its release in these records, once."""
        wheels = (x for record in records for own in record.platforms.values() for x in own.wheels)
        return [*{x.sha256: x for x in wheels if self._is_for(x)}.values()]

    def _is_for(self, wheel: Wheel) -> bool:
        return (wheel.name, wheel.version) == (self.name, self.version)

    def applied_to(self, wheel: Wheel) -> Wheel:
        """Return the patched wheel if this one is of the patch's release, and else this one."""
        if not self._is_for(wheel):
            return wheel
        if not (built := next((x for x in self.built if x.original == wheel.sha256), None)):
            raise PatchError(f"the lock has no patched {wheel.filename}", "Run `jaxlock init`.")
        distribution, _, tags = wheel.filename.split("-", 2)
        return Wheel(
            self.name,
            self.local_version,
            f"{distribution}-{self.local_version}-{tags}",
            built.sha256,
            built.size,
            requires=wheel.requires,
            patched_from=PatchedFrom(
                wheel.version, wheel.filename, wheel.sha256, wheel.size, self.diff
            ),
        )


def applied(record: Record, patches: Collection[Patch]) -> Record:
    """Return a record with the patched wheels in place of their originals."""
    for patch in (each for each in patches if each.originals([record])):
        locks = {
            platform: replace(lock, wheels=(*map(patch.applied_to, lock.wheels),))
            for platform, lock in record.platforms.items()
        }
        record = replace(record, platforms=locks)
    return record


def require_none(record: Record, what: str) -> None:
    """Raise if a record has a patched wheel, which `what` could only take from an index."""
    wheels = (wheel for lock in record.platforms.values() for wheel in lock.wheels)
    refuse({wheel.name for wheel in wheels if wheel.patched_from}, what)


def refuse(names: Collection[str], what: str, tip: str = "") -> None:
    """Raise if there are any `names` of patched packages, since `what` would lose their patches."""
    if names:
        raise UsageError(
            f"the project patches {', '.join(sorted(names))}, and {what} cannot carry a patch",
            tip or "Use `jaxlock install`, or export the format bundle or sif.",
        )
