"""What the readers of Python and of scripts find: flags, and the values that hold them."""

import itertools
import re
from collections.abc import Collection, Sequence
from typing import NamedTuple, Protocol

from jaxlock.api.edits import Edit

#: What a shell, make or a template fills in. A default value that has flags is read as text is.
REFERENCE = (
    r"\$\{(?![^{}]*--xla_)[^{}]*\}|\$\((?:[^()]|\([^()]*\))*\)|\$\w+"
    r"|\$?\{\{[^{}]*\}\}|\{(?![^{}]*--xla_)[^{}\n]*\}|%\w+%"
)
FLAG = re.compile(
    r"--(?:xla|legacy)_\w+(?![\w-])(?:=(?:"
    r"""(?P<quote>\\?["'])(?:[\w./$,+-]|\$\{\w+\})*(?P=quote)"""
    # A comma before a name in capitals separates variables, as in `sbatch --export`.
    rf"""|(?:{REFERENCE}|%\(\w+\)|,(?![A-Z_]+=|\s|\Z)|[^\s"'\\;,)\]}}&|`\0])*))?"""
)
#: A flag that is appended with no blank before it relies on the blank after an earlier one.
APPENDS_UNSPACED = re.compile(r"""(?:\+= *f?["']?|\$\{?XLA_FLAGS\}?["']*)--""")
_WORD = re.compile(r"[ \t]+[a-z_]+=")
_LINE_START = re.compile(r"[\r\n][ \t]*(?:- +)?\Z")
_LINE_REST = re.compile(r"[ \t]*(,)?[ \t]*(?:\\?(?:\r\n|\r|\n)|\Z)")


class Flag(NamedTuple):
    start: int
    end: int
    text: str
    is_whole: bool = True
    """False if its name or its value goes on in another string."""


class Value(Protocol):
    """What is assigned to a variable or a key, in one place."""

    owner: str
    """The name of that variable or key, if there is one."""
    names: set[str]
    """The variables that it is made from."""
    flags: list[Flag]
    start: int

    def removal(self, gone: Collection[Flag]) -> list[Edit] | None:
        """Return the edits that take these flags out, or None if that needs a person."""

    def stripping(self, gone: Collection[Flag], emptied: Collection[str]) -> list[Edit] | None:
        """Return the edits that keep it from being blank, or None if that needs a person.

        XLA takes a blank value for a file name, and aborts. `emptied` are the variables that may
        have become empty.
        """


def bares_a_word(text: str, flags: Sequence[Flag], gone: Collection[Flag]) -> bool:
    """Whether a value would begin with a word that is no flag, which XLA takes for a file name."""
    leading = [*itertools.takewhile(gone.__contains__, flags)]
    return any(_WORD.match(text, flag.end) for flag in leading)


def merged(edits: Sequence[Edit]) -> list[Edit]:
    """Return the edits in order, with those that overlap or touch made into one."""
    found: list[Edit] = []
    for edit in sorted(edits):
        if found and edit.start <= found[-1].end:
            last = found.pop()
            edit = Edit(last.start, max(last.end, edit.end), last.text + edit.text)
        found.append(edit)
    return found


def own_lines(text: str, start: int, end: int, has_commas: bool = True) -> Edit | None:
    """Return the removal of the lines of a list's item, if they have nothing else."""
    before = _LINE_START.search(text, max(start - 200, 0), start)
    after = _LINE_REST.match(text, end)
    if not before or not after or (after[1] and not has_commas):
        return None
    return Edit(before.start() + 1, after.end(), "")
