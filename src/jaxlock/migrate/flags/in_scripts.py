"""Finds the flags that a shell script, a job file, a Dockerfile or a YAML file assigns.

These languages write such a value alike: a name, a sign, and then flags and references to
variables among quotes, blanks and continuations. So one reader takes them all.
"""

import itertools
import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from jaxlock.api.edits import Edit
from jaxlock.migrate.flags.value import (
    APPENDS_UNSPACED,
    FLAG,
    REFERENCE,
    Flag,
    bares_a_word,
    merged,
    own_lines,
)

#: A quoted string, which has no comment in it, or else a comment that is no scheduler's directive.
_COMMENT = re.compile(
    r"""("[^"\r\n]*"|'[^'\r\n]*')"""
    r"|(?:(?<!\S)#(?!SBATCH|PBS|BSUB|\$ )|^[ \t]*(?:;|::|(?i:rem) ))[^\r\n]*",
    re.MULTILINE,
)
_ASSIGNMENT = re.compile(
    r"""\bname["']?: *["']?(?P<named>\w+)["']?[\s\0,]+["']?value["']?(?=:)"""
    r"|(?:\b(?:ENV|env|setenv|define|set -\w+)|%(?:set_)?env) +(?P<spaced>\w+)(?= +[^=:\s]|[\r\n])"
    r"""|\b(?P<plain>\w+)(?=["']?\]?[ \t]*(?:[:+?]*=|:))"""
)
_SIGN = re.compile(r"""["']?\]?[ \t]*(?:[:+?]*=|:-(?=--)|:)|""")
_TOKEN = re.compile(
    rf"(?P<flag>{FLAG.pattern})|(?P<reference>{REFERENCE})|(?P<mark>\\?[\"'])"
    r"|(?P<blank>(?:\s|\\(?=[\r\n]))+)|(?P<comment>\0+)"
    r"|(?P<item>[(\[]|- +|[>|][-+]?(?=\s))|(?P<other>\$\{\w+:?[-=+]|\}|,(?=[\s\"']))"
)
_OTHER_FLAG = re.compile(r"(?P<flag>--\w[^\s\"'\\]*)")


class _Token(NamedTuple):
    kind: str
    start: int
    end: int
    is_quoted: bool


def without_comments(text: str) -> str:
    """Return the text with a null for each character of a comment."""
    return _COMMENT.sub(lambda found: found[1] or "\0" * len(found[0]), text)


def values(text: str, start: int, end: int, language: str = "") -> Iterator["ScriptValue"]:
    """Yield the assignments in a part of a text. `language` is `make`, `shell` or unknown."""
    masked = " " * start + without_comments(text[start:end])
    while found := _ASSIGNMENT.search(masked, start):
        value = ScriptValue(masked, found, language)
        start = max(found.end(), value.end)
        if value.flags or value.names:
            yield value


class ScriptValue:
    def __init__(self, text: str, found: re.Match[str], language: str) -> None:
        self.text, self.language = text, language
        self.owner = found["named"] or found["spaced"] or found["plain"]
        sign = _SIGN.match(text, found.end())
        self.sign, self.start = (sign[0], sign.end()) if sign else ("", found.end())
        line = text[max(text.rfind("\n", 0, found.start()), 0) : found.end()].lstrip()
        self.is_magic = line.startswith("%") and "env " in line
        # In a shell, a blank ends the value. Elsewhere, the end of the line does.
        is_rule = language == "make" and line.startswith(("export", "override", self.owner))
        is_spaced = not self.sign.endswith("=") or self.sign[0] in " \t"
        self.is_word = not (is_spaced or self.is_magic or (is_rule and not self._is_recipe(found)))
        self.tokens = [*self._tokens()]
        self.end = self.tokens[-1].end if self.tokens else self.start
        self.flags = [self._flag(each) for each in self.tokens if each.kind == "flag"]
        references = (text[x.start : x.end] for x in self.tokens if x.kind in ("flag", "reference"))
        self.names = {*re.findall(r"[$%{][({ ]*(?:env\.)?(\w+)", " ".join(references))}

    def _is_recipe(self, found: re.Match[str]) -> bool:
        return self.text.startswith("\t", self.text.rfind("\n", 0, found.start()) + 1)

    def _tokens(self) -> Iterator[_Token]:
        """Yield the value's tokens. Outside quotes, only a flag or a list's item continues it."""
        position, quote, is_list = self.start, "", False
        waiting: list[_Token] = []
        while found := _TOKEN.match(self.text, position) or (
            _OTHER_FLAG.match(self.text, position) if quote else None
        ):
            kind, position = found.lastgroup or "", found.end()
            gap = "".join(self.text[x.start : x.end] for x in waiting)
            is_apart = bool(gap) and (self.is_word or bool(re.search(r"(?<![\\\r])[\r\n]", gap)))
            if kind in ("blank", "comment") and not quote:
                waiting.append(_Token(kind, *found.span(), False))
                continue
            is_first = found.start() == self.start + len(gap)
            goes_on = kind == "flag" or found[0].startswith("- ") or (is_first and not self.is_word)
            if is_apart and not (goes_on or is_list):
                return
            if kind == "mark" and quote in ("", found[0]):
                quote = "" if quote else found[0]
            is_list |= kind == "item" and found[0][0] != "-"
            yield from waiting
            waiting = []
            yield _Token(kind, *found.span(), bool(quote))

    def _flag(self, token: _Token) -> Flag:
        text = self.text[token.start : token.end]
        rest = self.text[token.end : token.end + 3]
        goes_on = re.match(
            r"""["']{0,2}[${`]""" if "=" not in text else r"""["']{0,2}[\w$`]""", rest
        )
        return Flag(token.start, token.end, text, not goes_on)

    def removal(self, gone: Collection[Flag]) -> list[Edit] | None:
        if not all(flag.is_whole for flag in gone) or bares_a_word(self.text, self.flags, gone):
            return None
        starts = {flag.start for flag in gone}
        runs: list[list[int]] = []
        for place, token in enumerate(self.tokens):
            if token.start in starts and token.kind == "flag":
                if runs and runs[-1][1] == place - 2 and self._kind(place - 1) == "blank":
                    runs[-1][1] = place
                else:
                    runs.append([place, place])
        is_left = len(gone) < len(self.flags)
        return merged([self._without(x[0], x[1], is_left or x is not runs[-1]) for x in runs])

    def _kind(self, place: int) -> str:
        return self.tokens[place].kind if 0 <= place < len(self.tokens) else ""

    def _without(self, first: int, last: int, has_others: bool) -> Edit:
        """Return the removal of a run of flags, with the blank on one side of it."""
        tokens, kind = self.tokens, self._kind
        start, end, is_quoted = tokens[first].start, tokens[last].end, tokens[first].is_quoted
        is_followed = has_others or bool(APPENDS_UNSPACED.search(self.text, end))
        before, after = first - (kind(first - 1) == "blank"), last + (kind(last + 1) == "blank")
        if after > last and kind(after + 1) in ("flag", "reference"):
            return Edit(start, tokens[after].end, "")
        if before < first and kind(before - 1) in ("flag", "reference"):
            is_tail = is_quoted and not is_followed and kind(after + 1) == "mark"
            return Edit(tokens[before].start, tokens[after].end if is_tail else end, "")
        is_in_list = any(token.kind == "item" for token in tokens[:first])
        if is_quoted:
            is_alone = kind(before - 1) == kind(after + 1) == "mark"
            if is_alone and is_in_list and (has_others or not self._is_dashed(before - 1)):
                return self._without_item(tokens[before - 1].start, tokens[after + 1].end)
            is_between = before < first and after > last and is_followed
            start = start if kind(before - 1) == "comment" else tokens[before].start
            return Edit(start, tokens[after].end, " " * is_between)
        if has_others or (is_in_list and not self._is_dashed(first)):
            return self._without_item(start, end)
        if self.is_magic and not self.sign:
            return Edit(self.start, end, "=")
        # With no `=`, a value must be written out to be empty: YAML would have a null.
        is_default = self.sign.endswith(("=", "-")) or kind(first - 1) == "other"
        if is_default or self.language == "make":
            return Edit(tokens[before].start if kind(before - 1) == "" else start, end, "")
        return Edit(start, end, '""')

    def _is_dashed(self, place: int) -> bool:
        """Whether a token begins an item of a list in YAML, which is null if it has no item."""
        return self._kind(place - 1) == "item" and self.text[self.tokens[place - 1].start] == "-"

    def _without_item(self, start: int, end: int) -> Edit:
        rest = re.compile(r",? *").match(self.text, end)
        return own_lines(self.text, start, end) or Edit(start, rest.end() if rest else end, "")

    def stripping(self, gone: Collection[Flag], emptied: Collection[str]) -> list[Edit] | None:
        if len(gone) < len(self.flags) or not (gone or self.names & {*emptied}):
            return []
        removed = self.removal(gone) or []
        kept = [
            token
            for token in self.tokens
            if not any(x.start <= token.start and token.end <= x.end for x in removed)
        ]
        references = [token for token in kept if token.kind == "reference"]
        if not references:
            return []
        blanks = [
            token
            for token in kept
            if token.kind == "blank"
            and (token.is_quoted or references[0].start < token.start < references[-1].start)
        ]
        if not blanks or APPENDS_UNSPACED.search(self.text, self.end):
            return []
        if self.language == "make" and not self.is_word:
            start, end = references[0].start, references[-1].end
            return [Edit(start, start, "$(strip "), Edit(end, end, ")")]
        edits = [Edit(token.start, token.end, "") for token in blanks]
        for one, other in itertools.pairwise(kept):
            if one in blanks and other.kind == "reference":
                reference = self.text[other.start : other.end]
                name = re.fullmatch(r"\$\{?(\w+)(?:\[[*@]\]|:?-)?\}?", reference)
                if self.language != "shell" or not name:
                    return None
                edits.append(Edit(other.start, other.end, f"${{{name[1]}:+ {reference}}}"))
        return edits
