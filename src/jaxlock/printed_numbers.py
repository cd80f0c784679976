"""Compares the numbers that two runs of a command print, less its times, dates and versions."""

import math
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

_NUMBER = re.compile(
    r"(?<![\w.])(?:[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|-?\b(?:nan|inf)\b)", re.I
)
_DIGITS = r"\d[\d,]*(?:\.\d+)?(?:e[-+]?\d+)?"
#: What differs from one run or line to the next, and says nothing of the result.
_NOISE = re.compile(
    "|".join(
        (
            r"\x1b\[[\d;]*\w",  # colours
            r"^[IWEF]\d{4} [\d:.]+ +\d+ \S+\]",  # the start of a row of absl's log
            r"\d{4}-\d\d-\d\d(?:[ T_]\d[\d:.,-]*)?|\b\d+:\d\d(?::\d\d)?(?:[.,]\d+)?",
            r"\b(?:jax|jaxlib|flax|optax|numpy|python|version)\W{1,3}v?\d+(?:\.\d+)+\w*",
            r"\b\d+(?:\.\d+){2,}\w*|\b0x[\da-f]+",
            r"(?<!\S)[\w.~-]*/[a-z_.][^\s:]*/\S*|\S+\.py:\d+",  # paths
            rf"{_DIGITS} ?(?:[nuµm]?s|secs?|seconds?|mins?|minutes?|\w+/(?:s|sec|it)|warnings?)"
            r"\b(?![=:])",
            rf"(?<![a-z])(?:time|elapsed|took|duration|eta|[sf]ps|throughput|pid|\w*_per_sec\w*)"
            rf"(?: taken| elapsed| \(\w+\))?[ :='\"]{{1,4}}{_DIGITS}",
            r"\[ *\d+%\]| *\d+%\|[^|]*\| *\d+/\d+",  # progress
        )
    ),
    re.I,
)
_WARNINGS = re.compile(
    r"(?m)^=+ warnings summary =+\n(?:(?!=+ |\d+ passed).*\n)*|^.*\b\w*Warning: .*\n(?:  .*\n)?"
    r"|^(?:[WE]\d{4} |WARNING\b|.*(?:xla_bridge|nable to initialize backend)).*\n"
)
#: A number with so many digits may differ by one in the last, as rounding can cause.
_ROUNDED_FROM = 4


class Printed(NamedTuple):
    text: str
    line: str


def lines_of(output: str) -> list[str]:
    """Return the lines that are not blank and are no warnings."""
    lines = _WARNINGS.sub("", output + "\n").split("\n")
    # A progress bar overwrites its line, as often as time allows.
    return [x.rstrip("\r").rpartition("\r")[2] for x in lines if x.strip()]


def among(output: str) -> list[Printed]:
    lines = lines_of(output)
    return [Printed(x, line) for line in lines for x in _NUMBER.findall(_without_noise(line))]


def words_among(output: str) -> list[Printed]:
    """Return the rest of the text as words and signs, however it is spaced and wrapped."""
    texts = ((_NUMBER.sub(" # ", _without_noise(line)), line) for line in lines_of(output))
    return [Printed(x, line) for text, line in texts for x in re.findall(r"\w+|\S", text)]


def _without_noise(line: str) -> str:
    return _NOISE.sub(" ", line) if len(line) < 2000 else line


def differences(
    old: list[Printed], new: list[Printed], tolerance: float
) -> Iterator[tuple[Printed, Printed]]:
    """Yield the pairs that differ by more than a fraction, as far as both runs have numbers."""
    return (pair for pair in zip(old, new, strict=False) if not _agree(*pair, tolerance))


def _agree(old: Printed, new: Printed, tolerance: float) -> bool:
    before, after = float(old.text), float(new.text)
    if not (math.isfinite(before) and math.isfinite(after)):
        return str(before) == str(after)
    if not re.search("[.eE]", old.text + new.text):
        return Decimal(old.text) == Decimal(new.text)
    rounding = min(map(_last_place, (old.text, new.text)))
    return math.isclose(before, after, rel_tol=tolerance, abs_tol=max(tolerance / 100, rounding))


def _last_place(text: str) -> float:
    digits, _, exponent = text.lower().partition("e")
    if len(digits.replace(".", "").lstrip("-+0")) < _ROUNDED_FROM:
        return 0
    return float(f"1.01e{int(exponent or 0) - len(digits.partition('.')[2])}")
