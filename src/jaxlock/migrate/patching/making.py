"""Makes the patch that moves one wheel to a line: its code is rewritten, and its bounds lifted."""

import codecs
import re
from collections.abc import Mapping
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet

from jaxlock.api.edits import applied
from jaxlock.api.paths import is_test_or_example
from jaxlock.patches import diff, wheel
from jaxlock.record import normalise
from jaxlock.rewrite.line_index import LineIndex
from jaxlock.rewrite.rewriter import rewrite

_HEADER = "# Made by `jaxlock migrate`. You may edit it: `jaxlock init` then locks it again.\n"


def make(
    original: Path,
    earlier: str,
    index: LineIndex,
    versions: Mapping[str, str],
    failure: str = "",
    edited: Mapping[str, bytes] = {},
) -> tuple[str, list[str]]:
    """Return the diff for a wheel, which may be empty, and the failing uses that it leaves.

    It builds on an `earlier` diff, so that edits by hand are kept. The bounds are lifted that rule
    out `versions`. Tests and examples are left alone, unless the text of a `failure` names them.
    `edited` has the files that are to be rewritten from another content than they have.
    """
    parts, left = list[str](), set[str]()
    with wheel.opened(original, earlier) as contents:
        for path in contents.paths:
            new = contents.changed.get(path)
            if path == contents.metadata:
                new = _with_bounds_lifted(contents.read(path), versions)
            elif path.endswith(".py") and (not is_test_or_example(path) or f"/{path}" in failure):
                new, remaining = _rewritten(edited.get(path) or contents.read(path), index, path)
                left |= remaining
            if new is not None and new != (old := contents.original(path)):
                parts.append(diff.between(path, old, new))
    return _HEADER + "".join(parts) if any(parts) else "", sorted(left)


def _rewritten(content: bytes, index: LineIndex, path: str) -> tuple[bytes, set[str]]:
    """Return a module with its edits, and what it still uses in vain.

    One that is not UTF-8 or does not parse stays as it is.
    """
    try:
        text = content.removeprefix(codecs.BOM_UTF8).decode()
        result = rewrite(text, index, is_package=path.endswith("/__init__.py"))
    except (SyntaxError, UnicodeError):
        return content, set()
    left = {each.symbol.name for each in result.remaining}
    return applied(text, result.edits).encode() if result.edits else content, left


def _with_bounds_lifted(metadata: bytes, versions: Mapping[str, str]) -> bytes:
    def lifted(row: re.Match[bytes]) -> bytes:
        try:
            need = Requirement(row[1].decode())
        except (InvalidRequirement, UnicodeError):
            return row[0]
        version = versions.get(normalise(need.name))
        if not version or need.specifier.contains(version, prereleases=True):
            return row[0]
        kept = (str(x) for x in need.specifier if x.contains(version, prereleases=True))
        need.specifier = SpecifierSet(",".join(kept))
        return f"Requires-Dist: {need}".encode()

    return re.sub(rb"(?m)^Requires-Dist:([^\r\n]*)", lifted, metadata)
