"""Reads versions that may not follow PEP 440: a driver's, conda's, or one that a user pasted."""

import re

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import InvalidVersion, Version


def release_of(text: str) -> Version:
    """Return the first release number in a text, or 0: 0.5.0 for 0.5.0rc1 or for >=0.5.0."""
    number = re.search(r"\d+(\.\d+)*", text, re.ASCII)
    return Version(number[0] if number else "0")


def series_of(text: str) -> tuple[int, ...]:
    """Return the major and minor number of that release."""
    return release_of(text).release[:2]


def allows(specifier: SpecifierSet | str, version: str) -> bool:
    """Whether a version meets a specifier, ignoring its suffix. True if either is invalid."""
    try:
        return SpecifierSet(str(specifier)).contains(Version(version).base_version)
    except (InvalidSpecifier, InvalidVersion):
        return True
