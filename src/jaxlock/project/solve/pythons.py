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
        raise UsageError(f"line {base.line} does not support Python {chosen}", tip)
    if chosen:
        return chosen, "as asked"
    suitable = allowed(base, requirements)
    nearest = min(suitable, key=lambda x: abs(Version(x).minor - Version(own).minor), default=own)
    unmet = [bound for bound in bounds if not suits(bound, own)]
    return nearest, f"for {unmet[0].place}" if unmet else ""


def allowed(base: Record, requirements: Sequence[Requirement]) -> list[str]:
    """Return the versions that both the line and the project can have."""
    return [x for x in possible(base) if all(suits(bound, x) for bound in _bounds(requirements))]


def alternatives(base: Record, requirements: Sequence[Requirement], python: str) -> list[str]:
    """Return the others that the project allows, older ones first: wheels lag behind Python."""
    others = (each for each in allowed(base, requirements) if each != python)
    minor = Version(python).minor
    return sorted(others, key=lambda x: (Version(x).minor > minor, abs(Version(x).minor - minor)))


def _bounds(requirements: Sequence[Requirement]) -> list[Requirement]:
    return [each for each in requirements if each.name == "python" and each.role == "required"]
