"""The oldest Python whose syntax and standard library a source file can do with."""

import ast
import re
import warnings
from collections.abc import Iterator

from jaxlock.api import syntax
from jaxlock.requirement import Requirement, parse

#: The minor version that brought each, what it is, and a pattern that shows it.
_SYNTAX = (
    (12, "a `type` statement", r"\n[ \t]*type +\w+ *(\[[^=]{0,200})?="),
    (12, "type parameters", r"\n[ \t]*(?:async def|def|class) +\w+\["),
    (11, "`except*`", r"\n[ \t]*except *\*"),
    (10, "a `match` statement", r"\n[ \t]*match\b.{1,200}:[ \t]*\n\s*case\b"),
)
# Only at the start of a line: an indented import may have a fallback.
_IMPORTS = (
    (12, "a newer `typing`", r"\nfrom typing import .*\b(override|TypeAliasType)\b"),
    (11, "a newer `typing`", r"\nfrom typing import .*\b(Self|Never|NotRequired|Unpack)\b"),
    (11, "tomllib", r"\nimport tomllib\b"),
)


def floors(source: str, file: str) -> Iterator[tuple[int, Requirement]]:
    """Yield each minor version that something in the file needs, with that as a requirement."""
    text = "\n" + source
    for minor, what, pattern in (*_SYNTAX, *_IMPORTS):
        if found := re.search(pattern, text):
            is_import = (minor, what, pattern) in _IMPORTS
            if is_import or _needs(source, minor):
                floor = parse(f"python>=3.{minor}", file, text.count("\n", 0, found.start() + 1))
                yield minor, floor.changed(f"The code has {what}, which is new in 3.{minor}.")


def _needs(source: str, minor: int) -> bool:
    """Whether it is Python, and the version before this one cannot parse it."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            syntax.parse(source)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return False
        try:
            ast.parse(source, feature_version=(3, minor - 1))
        except SyntaxError:
            return True
    return False
