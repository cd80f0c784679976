"""Decides whether two results of a program differ by more than rounding, and says how."""

import math
import re
import statistics
from collections.abc import Iterator
from dataclasses import dataclass

from jaxlock.measured.change_table import Effect
from scripts.changes.programs import Program
from scripts.changes.running import Result

#: How far a value may move, as a fraction of its size, by the coarsest type that is involved.
_TOLERANCES = {"bfloat16": 0.1, "float16": 0.02}
_TOLERANCE = 1e-3
#: The errors of our own limits, of a compiler's fault, and of a name or a parameter that is gone.
_NO_VERDICT = re.compile(
    r"absent|unimportable|crashed|TimeoutError|ImportError|ModuleNotFoundError|\w+: INTERNAL"
    r"|AttributeError: (module |.* was removed)"
    r"|TypeError: .*(unexpected keyword|missing \d+ required|positional argument|multiple values)"
)


@dataclass(frozen=True)
class Difference:
    effect: Effect
    words: str
    """What the function does now, to follow its name."""
    figures: str = ""
    """The first two values that differ, where `words` does not give them."""
    is_at_edge: bool = False
    """Whether every value that differs is NaN or infinite on one side."""


def has_verdict(result: Result) -> bool:
    return not _NO_VERDICT.match(result.get("error", ""))


def has_value(result: Result) -> bool:
    return "error" not in result


def is_same(program: Program, one: Result, other: Result) -> bool:
    if has_value(one) and has_value(other):
        return difference(program, one, other) is None
    return has_value(one) == has_value(other)


def difference(program: Program, old: Result, new: Result) -> Difference | None:
    """Return the weightiest way in which a result differs from an earlier one that is a value."""
    if not has_value(new):
        kind, _, message = new["error"].partition(": ")
        return Difference("error", f"raises {kind}", message)
    return next(_differences(program, old, new), None)


def _differences(program: Program, old: Result, new: Result) -> Iterator[Difference]:
    are_weights = any(word.endswith("_weights") for word in program.words)
    gives = "has weights of" if are_weights else "gives"
    if len(old["leaves"]) != len(new["leaves"]):
        counts = f"{len(new['leaves'])} arrays in place of {len(old['leaves'])}"
        yield Difference("types", f"{gives} {counts}")
        return
    pairs = [*zip(old["leaves"], new["leaves"], strict=True)]
    for a, b in pairs:
        if a["path"] != b["path"]:
            yield Difference("types", f"names an array {b['path']} in place of {a['path']}")
        if a["shape"] != b["shape"]:
            shapes = f"{tuple(b['shape'])} in place of {tuple(a['shape'])}"
            yield Difference("types", f"{gives} another shape", shapes)
    for a, b in pairs:
        if a["dtype"] != b["dtype"]:
            yield Difference(
                "types", f"{gives} {_type(b['dtype'])} in place of {_type(a['dtype'])}"
            )
    dtypes = [program.inputs, *re.findall(r"b?float16", program.text)]
    dtypes += (a["dtype"] for a, _ in pairs)
    tolerance = max(_TOLERANCES.get(each, _TOLERANCE) for each in dtypes)
    if apart := [x for a, b in pairs for x in _apart(program, a, b, tolerance)]:
        finite = [pair for pair in apart if all(map(math.isfinite, pair))]
        before, after = (finite or apart)[0]
        figures = f"{after:.6g} in place of {before:.6g}"
        if not finite:
            words = f"gives {_number(after)} in place of {_number(before)}"
            yield Difference("values", words, figures, is_at_edge=True)
        elif not program.draws:
            yield Difference("values", "gives other values", figures)
        elif are_weights:
            yield Difference("random", "gets other initial weights from the same key", figures)
        else:
            yield Difference("random", "draws other numbers from the same key", figures)
    if old["container"] != new["container"]:
        kinds = [f"a {x['container']}" if x["container"] else "an array" for x in (new, old)]
        yield Difference("types", f"gives {' in place of '.join(kinds)}")


def _apart(
    program: Program, old: Result, new: Result, tolerance: float
) -> list[tuple[float, float]]:
    """Return the elements of two arrays that rounding cannot have moved so far apart."""
    pairs = zip(old["values"], new["values"], strict=False)
    if not re.search("float|complex", old["dtype"]):
        return [(a, b) for a, b in pairs if a != b]
    # Where terms cancel, an element's error is as large as its neighbours' or the inputs' is.
    sizes = [abs(x) for x in old["values"] if x and math.isfinite(x)] or [0.0]
    least = max(statistics.median_low(sizes) / 4, 2e-4 if program.inputs == "small" else 1e-2)
    return [
        (a, b)
        for a, b in pairs
        if not (math.isnan(a) and math.isnan(b))
        if not math.isclose(a, b, rel_tol=tolerance, abs_tol=tolerance * least)
    ]


def _type(dtype: str) -> str:
    return f"a Python {dtype}" if dtype in ("int", "float") else dtype


def _number(value: float) -> str:
    return "a number" if math.isfinite(value) else "NaN" if math.isnan(value) else f"{value}"
