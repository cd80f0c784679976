"""Turns the `A | B` of conda and Poetry into one specifier, since PEP 440 has no alternatives."""

from collections.abc import Sequence
from typing import NamedTuple

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import InvalidVersion, Version

PARTLY_READ = "Of its alternatives, only the newest that form one range are read."
_NO_FLOOR, _NO_CEILING = Version("0"), Version("9999!0")


class _Range(NamedTuple):
    floor: Version
    ceiling: Version
    lower: str
    upper: str
    exclusions: tuple[str, ...]


def joined(specifiers: Sequence[str]) -> tuple[str, bool]:
    """Return one specifier, and whether it allows all that the alternatives do.

    It never allows a version that none of them does.
    """
    if len(specifiers) == 1:
        return specifiers[0], True
    try:
        ranges = sorted((_range(each), each) for each in specifiers)
    except (InvalidSpecifier, InvalidVersion):
        return specifiers[-1], False
    (run, text), whole = ranges[0], True
    for following, own in ranges[1:]:
        touches = following.floor == run.ceiling and not following.lower[1:2].isdigit()
        if following.floor >= run.ceiling and not touches:
            run, text, whole = following, own, False
            continue
        last = max(run, following, key=lambda each: (each.ceiling, each.upper))
        exclusions = (*run.exclusions, *following.exclusions)
        run = _Range(run.floor, last.ceiling, run.lower, last.upper, exclusions)
        text = ",".join(filter(None, (run.lower, run.upper, *exclusions)))
    return text, whole


def _range(specifier: str) -> _Range:
    floors, ceilings, exclusions = [(_NO_FLOOR, "")], [(_NO_CEILING, "")], []
    for each in SpecifierSet(specifier):
        if each.operator == "!=":
            exclusions.append(str(each))
            continue
        version = Version(each.version.removesuffix(".*"))
        if each.operator in (">", ">="):
            floors.append((version, str(each)))
        elif each.operator in ("<", "<="):
            ceilings.append((version, str(each)))
        elif each.operator == "~=" or each.version.endswith(".*"):
            *fixed, last = version.release[:-1] if each.operator == "~=" else version.release
            after = Version(".".join(map(str, [*fixed, last + 1])))
            floors.append((version, f">={version}"))
            ceilings.append((after, f"<{after}"))
        else:
            floors.append((version, f">={version}"))
            ceilings.append((version, f"<={version}"))
    (floor, lower), (ceiling, upper) = max(floors), min(ceilings)
    return _Range(floor, ceiling, lower, upper, tuple(exclusions))
