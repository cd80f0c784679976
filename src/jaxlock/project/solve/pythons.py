"""Which minor versions of Python a line can have, and which of them a project gets."""

from collections.abc import Sequence

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from jaxlock import api
from jaxlock.errors import UsageError
from jaxlock.record import Record, numbers
from jaxlock.requirement import Requirement

_OLDEST = Version("3.9")  # the syntax of the smoke tests


def possible(base: Record) -> list[str]:
    """Return the versions that a line can have, its own first."""
    own, release = base.request.python, api.load().release(base.line)
    built = release.wheel_pythons if release and not base.request.from_conda else ()
    return [own, *(each for each in built if Version(each) >= _OLDEST and each != own)]


def suits(requirement: Requirement, python: str) -> bool:
    """Whether a requirement on Python allows this minor version, in any patch release."""
    pins = (each.version for each in SpecifierSet(requirement.specifier) if each.operator == "==")
    same = any(numbers(pin)[:2] == numbers(python) for pin in pins)
    return same or any(requirement.allows(f"{python}.{patch}") for patch in (0, 99))


def choose(
    base: Record, requirements: Sequence[Requirement], chosen: str | None
) -> tuple[str, str]:
    """Return the version nearest to the line's own that the project allows, and the reason."""
    own, options, bounds = base.request.python, possible(base), _bounds(requirements)
    if chosen and chosen not in options:
        tip = f"Its jaxlib is built for {', '.join(sorted(options, key=Version))}."
        raise UsageError(f"line {base.line} cannot have Python {chosen}", tip)
    if chosen:
        return chosen, "as asked"
    allowed = (each for each in options if all(suits(bound, each) for bound in bounds))
    nearest = min(
        allowed, key=lambda each: abs(Version(each).minor - Version(own).minor), default=own
    )
    return nearest, f"for {bounds[0].place}" if bounds else ""


def alternatives(base: Record, requirements: Sequence[Requirement], python: str) -> list[str]:
    """Return the others that the project allows, older ones first: wheels lag behind Python."""
    others = (each for each in possible(base) if each != python)
    allowed = (each for each in others if all(suits(x, each) for x in _bounds(requirements)))
    minor = Version(python).minor
    return sorted(allowed, key=lambda x: (Version(x).minor > minor, abs(Version(x).minor - minor)))


def _bounds(requirements: Sequence[Requirement]) -> list[Requirement]:
    return [each for each in requirements if each.name == "python" and each.role == "required"]
