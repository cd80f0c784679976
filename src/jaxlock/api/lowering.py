"""Rewrites the syntax of Python 3.11 to 3.15 in that of 3.10, so that `ast` can parse it.

The result is never run. It has every expression of the source, unchanged and in the same order.
"""

import itertools
import keyword
import re
from collections.abc import Sequence
from typing import NamedTuple

from jaxlock.api import tokens
from jaxlock.api.edits import Edit
from jaxlock.api.tokens import Token

#: An f-string or t-string becomes a call of this name, with its fields as the arguments.
STRING = "__jaxlock_string__"
#: Type parameters become a decorator that subscripts this name.
PARAMETERS = "__jaxlock_parameters__"
#: A `type` statement becomes a tuple that begins with this name.
ALIAS = "__jaxlock_alias__"

_STARS = ("*", "**")
_NOTHING = Token("", 0, 0)


class Feature(NamedTuple):
    minor: int
    """The version of Python 3 that brought it."""
    name: str
    offset: int


class Lowering:
    def __init__(self, source: str) -> None:
        """Lower a source, or raise `tokens.Unclosed`."""
        self.source, self.edits, self.features = source, list[Edit](), list[Feature]()
        every = tokens.split(source)
        self._expressions(every)
        for is_end, line in itertools.groupby(every, lambda token: token.text == "\n"):
            if not is_end:
                self._line([*line])
        self.edits.sort(key=lambda edit: edit[:2])

    def _replace(self, token: Token, text: str) -> None:
        self.edits.append(Edit(token.start, token.end, text))

    def _note(self, minor: int, name: str, token: Token) -> None:
        self.features.append(Feature(minor, name, token.start))

    def _line(self, line: list[Token]) -> None:
        """Lower the statements of one logical line."""
        words = [token.text for token in line]
        name = 2 if words[0] == "async" else 1
        if words[name - 1 : name] in (["def"], ["class"]) and words[name + 1 : name + 2] == ["["]:
            self._generic(line[:name], line[name], line[name + 1])
        elif words[0] == "except" and ":" in words:
            self._handler(line[1 : words.index(":")])
        for at in (at for at, word in enumerate(words) if word in ("type", "lazy")):
            if at and words[at - 1] not in (";", ":"):
                continue
            first, second, third, fourth = [*line[at : at + 4], *[_NOTHING] * 3][:4]
            if first.text == "lazy" and second.text in ("import", "from"):
                self._note(15, "a lazy import", first)
                self.edits.append(Edit(first.start, second.end, second.text))
            elif first.text == "type" and _is_name(second) and "=" in (third.text, fourth.text):
                self._note(12, "a `type` statement", first)
                self._replace(first, f"{ALIAS},")
                self._replace(fourth if third.text == "[" else third, ",")
                self._type_parameters(third)

    def _generic(self, keywords: list[Token], name: Token, parameters: Token) -> None:
        start = keywords[0].start
        self._note(12, "type parameters", name)
        line_start = max(self.source.rfind(end, 0, start) for end in "\r\n") + 1
        head = " ".join(token.text for token in (*keywords, name))
        self.edits.append(Edit(start, parameters.start, f"@{PARAMETERS}"))
        self._type_parameters(parameters)
        below = f"]\n{self.source[line_start:start]}{head}"
        self.edits.append(Edit(parameters.end - 1, parameters.end, below))

    def _type_parameters(self, bracket: Token) -> None:
        """Make a slice of each: `T: int = bool` becomes `T: int : bool`."""
        for token in (token for token in bracket.inner if token.text == "="):
            self._note(13, "a default for a type parameter", token)
            self._replace(token, ":")

    def _handler(self, caught: list[Token]) -> None:
        if caught and caught[0].text == "*":
            self._note(11, "`except*`", caught[0])
            self._replace(caught.pop(0), " ")
        if any(token.text == "," for token in caught):
            # In Python 2, `except OSError, error:` gave the exception a name.
            if not (caught[-2:][0].text == "," and caught[-1].text.islower()):
                self._note(14, "`except` with no brackets round its types", caught[0])
            start, end = caught[0].start, caught[-1].end
            self.edits += Edit(start, start, "("), Edit(end, end, ")")

    def _expressions(self, every: Sequence[Token]) -> None:
        for is_string, run in itertools.groupby(every, lambda token: token.is_string):
            if is_string:
                self._strings([*run])
        for at, token in enumerate(every):
            if token.is_string:
                for field in token.inner:
                    self._expressions(field.inner)
            elif token.inner:
                self._stars(token, token.text == "[" and _ends_a_value(every[max(at - 2, 0) : at]))
                self._expressions(token.inner)

    def _strings(self, adjacent: list[Token]) -> None:
        if not any({*string.prefix} & {"f", "t"} for string in adjacent):
            return
        position = adjacent[0].start
        touches_a_keyword = position and self.source[position - 1].isalpha()
        text = f" {STRING}(" if touches_a_keyword else f"{STRING}("
        for string in adjacent:
            if "t" in string.prefix:
                self._note(14, "a t-string", string)
            for field in string.inner:
                if _needs_3_12(self.source[field.start : field.end], string):
                    self._note(12, "an f-string with its own quotes or the like inside", field)
                self.edits.append(Edit(position, field.start, f"{text}("))
                position, text = field.end, "),"
        self.edits.append(Edit(position, adjacent[-1].end, f"{text})"))

    def _stars(self, bracket: Token, is_subscript: bool) -> None:
        """Turn each star that 3.10 refuses into `~`, which keeps its expression's extent."""
        inner = bracket.inner
        is_comprehension = any(token.text == "for" for token in inner)
        for before, token in itertools.pairwise([_NOTHING, *inner]):
            if token.text not in _STARS:
                continue
            if is_comprehension and before is _NOTHING:
                self._note(15, "unpacking in a comprehension", token)
            elif is_subscript and before.text in ("", ",", "="):
                self._note(11, "a star in a subscript", token)
            elif before.text == ":":
                self._note(11, "a star in an annotation", token)
            else:
                continue
            self._replace(token, "~")


def _is_name(token: Token) -> bool:
    return token.text.isidentifier() and not keyword.iskeyword(token.text)


def _ends_a_value(before: Sequence[Token]) -> bool:
    """Whether a square bracket after these tokens is a subscript, and no list or pattern."""
    *_, second_last, last = _NOTHING, _NOTHING, *before
    if last.text in ("case", "match") and second_last.text in ("", "\n"):
        return False
    return _is_name(last) or last.is_string or last.text in ("(", "[", "{")


def _needs_3_12(expression: str, string: Token) -> bool:
    """Whether a replacement field has what PEP 701 first allowed there."""
    quote = string.text[len(string.prefix) :]
    has_comment = "#" in expression and not re.search("['\"]", expression)
    has_line_end = len(quote) == 1 and bool(re.search(r"[\r\n]", expression))
    return quote in expression or "\\" in expression or has_comment or has_line_end
