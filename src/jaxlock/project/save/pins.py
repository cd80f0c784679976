"""Moves the version bounds in a requirement's text, in the syntax of pip, Poetry or conda."""

import re

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from jaxlock._util.versions import release_of

#: A package's name with any channel and extras. Its third group is what follows the name.
NAME = re.compile(r"([\w.-]+::)?[\w.-]+(\s*\[[\w, -]*\])?( = | )?")
#: An operator or none, and a version with any build string of conda's.
_CLAUSE = re.compile(r"(===?|[~!<>]=|[<>^~=]|(?<![\w.]))(\s*)(\d[\w.*+!]*)(=[\w*]+)?")


def move(text: str, version: str, *, is_upgrade: bool = False) -> str:
    """Return a requirement, or a bare specifier, with its bounds moved to admit a version.

    An upgrade raises every floor to the version and leaves the caps alone. Otherwise a floor or a
    cap moves only if it excludes the version. `==0.8.*` and `~=0.8` keep their number of parts,
    which says how far the user lets the package move.
    """

    def moved(clause: re.Match[str]) -> str:
        operator, space, number, _ = clause.groups()
        if operator == "!=" or (is_upgrade and operator.startswith("<")):
            return clause[0]
        if operator.startswith(("<", ">")):
            stays = not is_upgrade and version in SpecifierSet(f"{operator}{release_of(number)}")
            return clause[0] if stays else f"{operator[0]}={space}{version}"
        parts, count = [*version.split("."), "0", "0"], number.count(".") + 1
        if number.endswith(".*"):
            return f"{operator}{space}{'.'.join(parts[: count - 1])}.*"
        if operator == "~=" and not Version(version).is_prerelease:
            return f"~={space}{'.'.join(parts[:count])}"
        return f"{operator}{space}{version}"

    start = name.end() if (name := NAME.match(text)) else 0
    bounds, *rest = re.split(r"(;|\s+--?[a-z]|\s#)", text[start:], maxsplit=1)
    return text if "://" in bounds else "".join([text[:start], _CLAUSE.sub(moved, bounds), *rest])


def move_python(text: str, minor: str, floor: str = "", series: str = "") -> str:
    """Return a bound on Python that admits every release of a minor version.

    A floor below `floor` rises to it. A version with no operator ends in `series`.
    """
    following = f"3.{Version(minor).minor + 1}"

    def moved(clause: re.Match[str]) -> str:
        operator, space, number, _ = clause.groups()
        bound, parts = release_of(number), number.count(".") + 1
        if operator.startswith("<"):
            return clause[0] if bound >= Version(following) else f"<{space}{following}"
        if operator in (">", ">=", "^") or (operator == "~=" and parts == 2):
            is_low = floor and bound < Version(floor)
            return f"{operator.replace('>', '>=')[:2]}{space}{floor}" if is_low else clause[0]
        if operator == "!=" or bound.release[:2] == Version(minor).release:
            return clause[0]
        is_series = operator == "==" or number.endswith(".*")
        ending = ".*" if is_series else {"~=": ".0", "": series}.get(operator, "")
        return f"{operator}{space}{minor}{ending}"

    return _CLAUSE.sub(moved, text)
