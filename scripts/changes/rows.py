"""Condenses the steps of single programs into the rows of the table."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from packaging.version import Version

from jaxlock.measured.change_table import Row
from scripts.changes import judging
from scripts.changes.judging import Difference
from scripts.changes.programs import Program
from scripts.changes.search import Step

#: The kinds of input in words, from the most common in real code to the least.
_INPUTS = {
    "float32": "some arguments",
    "int32": "integers",
    "bfloat16": "half precision",
    "float16": "half precision",
    "kink": "gradients at zeros, ties or bounds",
    "gradient": "gradients",
    "small": "inputs near zero",
    "special": "special values",
    "bool": "booleans",
    "complex64": "complex numbers",
}
_EFFECTS = ("random", "values", "types", "error")

_Finding = tuple[Step, Difference]


def condensed(
    steps: Iterable[Step], working: Iterable[Program], aliases: Mapping[str, str]
) -> list[Row]:
    """Return a row for each group of functions that changed alike in one release."""
    ordinary: dict[str, set[Program]] = {}
    for program in filter(_is_ordinary, working):
        ordinary.setdefault(program.function, set()).add(program)
    findings: dict[tuple[str, ...], list[_Finding]] = {}
    for x in steps:
        if found := judging.difference(x.program, x.old, x.new):
            when = x.package, x.last_old, x.since, x.undone_in, x.undoes
            findings.setdefault((x.program.function, found.effect, *when), []).append((x, found))
    rows: dict[tuple[str, str], Row] = {}
    for (function, *_), own in sorted(findings.items()):
        row = _row(sorted(own, key=_commonness), ordinary.get(function, set()))
        alike = function.partition(".")[0], repr(replace(row, functions=(), example=""))
        first = rows.setdefault(alike, replace(row, functions=()))
        others = tuple(alias for alias, original in aliases.items() if original == function)
        known = first.aliases | ({function: others} if others else {})
        rows[alike] = replace(first, functions=(*first.functions, function), aliases=known)
    return sorted(rows.values(), key=_order)


def _order(row: Row) -> tuple[object, ...]:
    weight = bool(row.only_for), _EFFECTS.index(row.effect)
    return row.package != "jax", row.package, Version(row.since), weight, row.functions


def _is_ordinary(program: Program) -> bool:
    return program.inputs == "float32" and not (program.option or "float16" in program.text)


def _commonness(finding: _Finding) -> tuple[object, ...]:
    step, found = finding
    program = step.program
    return not _is_ordinary(program), found.is_at_edge, [*_INPUTS].index(program.inputs), program


def _circumstance(finding: _Finding) -> str:
    step, found = finding
    if "float16" in step.program.text:
        return _INPUTS["float16"]
    if step.program.option:
        return f"calls with {step.program.option}="
    at_edge = found.is_at_edge and step.program.inputs == "float32"
    return _INPUTS["special" if at_edge else step.program.inputs]


def _row(findings: Sequence[_Finding], ordinary: set[Program]) -> Row:
    """Return one function's row, which the first of its findings describes."""
    step, found = findings[0]
    program, changed = step.program, {each.program for each, _ in findings}
    # A layer's weights and its output are two matters, and either may change for every call.
    is_general = not found.is_at_edge and _is_ordinary(program)
    is_general &= {x for x in ordinary if x.draws == program.draws} <= changed
    circumstances = dict.fromkeys(map(_circumstance, findings))
    if "some arguments" in circumstances:
        circumstances = {"some arguments": None}
    *others, last = circumstances
    listed = f"{', '.join(others)} and {last}" if others else last
    example = f"{program.text} [{program.inputs}]"
    return Row(
        step.package,
        step.last_old,
        step.since,
        (program.function,),
        found.effect,
        found.words,
        f"{example}: {found.figures}" if found.figures else example,
        "" if is_general else f"for {listed}",
        step.undone_in,
        step.undoes,
    )
