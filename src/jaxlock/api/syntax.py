"""Parses source that may be written for a newer Python than the one that runs jaxlock."""

import ast
import re
import warnings

_BRACKETS = r"\[(?:[^\[\]]|\[(?:[^\[\]]|\[[^\[\]]*\])*\])*\]"
_GENERIC = re.compile(rf"(?m)^([ \t]*(?:async def|def|class|type) +\w+)({_BRACKETS})")
_ALIAS = re.compile(r"(?m)^([ \t]*)type +(\w+)((?:\\\n)*) *=")


def parse(source: str | bytes, file: str = "<source>") -> ast.Module:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return ast.parse(source, file)
        except SyntaxError:
            text = source if isinstance(source, str) else source.decode("utf-8-sig", "replace")
            # Type parameters and aliases (3.12) never run on their own.
            text = _GENERIC.sub(lambda found: found[1] + _blank(found[2]), text)
            return ast.parse(_ALIAS.sub(r"\1\2\3 = None and", text), file)


def _blank(text: str) -> str:
    """Return white space that keeps the lines and columns of what follows it."""
    return "\\\n".join(" " * len(line.encode()) for line in text.split("\n"))
