"""Finds the oldest Python that has the syntax and standard library that a source file uses."""

import ast
import re
from collections.abc import Callable, Iterator

from jaxlock.api import syntax
from jaxlock.requirement import Requirement, parse

#: Signs of the syntax that each minor version brought. Only a file with one is looked at closely.
#: Each begins with plain text, which keeps it fast.
_SIGNS = (
    (15, r"lazy +(?:import|from) "),
    (15, r"\*(?<=[\[({]\*)\*?[\w.]+(?:\(\))? for "),
    (14, r"except +[\w.]+ *,"),
    *((14, rf"t{quote}(?<=[\s(\[{{,=]t{quote})[^{quote}\n]*\{{") for quote in "\"'"),
    (13, r"\n[ \t]*(?:async def|def|class|type) +\w+\[[^=()]{0,200}=[^=\n]{0,200}[,\]] *[(:=\n]"),
    (12, r"\n[ \t]*(?:type +\w+ *[\[=]|(?:async def|def|class) +\w+\[)"),
    *(
        (
            12,
            rf"f{quote}(?<![\w{quote}]f{quote})[^{quote}\n]*\{{(?<!\{{\{{)[^{{}}{quote}\\\n]*[{quote}\\\n]",
        )
        for quote in "\"'"
    ),
    (11, r"except *\*"),
    (11, r"\*(?:(?<=[\w\]]\[\*)|(?<=\w: \*)\w)"),
    (10, r"match(?<=\smatch)\b.{1,200}:[ \t]*\n\s*case\b"),
)
# Only at the start of a line: an indented import may have a fallback.
_IMPORTS = (
    (12, "a newer `typing`", r"\nfrom typing import .*\b(override|TypeAliasType)\b"),
    (11, "a newer `typing`", r"\nfrom typing import .*\b(Self|Never|NotRequired|Unpack)\b"),
    (11, "tomllib", r"\nimport tomllib\b"),
)


def floors(
    source: str, parsed: Callable[[], ast.Module], file: str, above: int
) -> Iterator[tuple[int, Requirement]]:
    """Yield each minor version `above` this one that the file needs, with that as a requirement.

    Raises SyntaxError for a file that seems to have new syntax, and does not parse.
    """
    text, needs = "\n" + source, list[tuple[int, str, int]]()
    if signs := {minor for minor, sign in _SIGNS if minor > above and re.search(sign, text)}:
        tree = parsed()
        for each in (
            sorted(syntax.features(source), key=lambda x: x.offset) if max(signs) > 10 else ()
        ):
            needs.append((each.minor, each.name, source.count("\n", 0, each.offset) + 1))
        matches = (x for x in ast.walk(tree) if isinstance(x, ast.Match)) if 10 in signs else ()
        needs += ((10, "a `match` statement", each.lineno) for each in matches)
    for minor, what, pattern in _IMPORTS:
        if minor > above and (found := re.search(pattern, text)):
            needs.append((minor, what, text.count("\n", 0, found.start() + 1)))
    for minor, what, line in (each for each in needs if each[0] > above):
        floor = parse(f"python>=3.{minor}", file, line)
        yield minor, floor.changed(f"The code has {what}, which is new in 3.{minor}.")
