"""Edits the arguments of a call, and writes a removed function's expression in its place."""

import ast
import itertools
import re
from collections.abc import Mapping

from jaxlock.rewrite.rules.kinds import Keyword, Positional
from jaxlock.rewrite.source import CannotEdit, Source
from jaxlock.rewrite.templates import ATOMS, Slot, Spell, Template

_NAME_AND_SIGN = re.compile(r"\w+\s*=[ \t]*")
_NO_EFFECT = (ast.Name, ast.Constant)


def keywords(
    source: Source, call: ast.Call, failing: Mapping[str, Keyword], is_partial: bool
) -> dict[str, str | CannotEdit]:
    """Rewrite the failing keywords of a call, and return what each became or why it stays."""
    results: dict[str, str | CannotEdit] = {}
    dropped, count = [], len(call.args)
    by_position = [] if is_partial else _by_position(call, failing)
    for each in (each for each in call.keywords if each.arg in failing):
        rule, start = failing[name := str(each.arg)], source.start(each)
        value, sign = source.text_of(each.value), _NAME_AND_SIGN.match(source.text, start)
        new = rule.values.get(value, rule.to)
        assert sign
        if each in by_position and rule.position is not None:
            source.replace(start, sign.end(), "None, " * (rule.position - count))
            count, results[name] = rule.position + 1, "a positional argument"
        elif new is None:
            results[name] = CannotEdit(f"Its replacement depends on how {name}= is given.")
        elif not new:
            dropped.append(each)
            results[name] = "nothing"
        elif new.isidentifier():
            source.replace(start, start + len(name), new)
            results[name] = f"{new}="
        elif "{}" in new:
            before, after = new.split("{}")
            left, right = ("", "") if isinstance(each.value, ATOMS) else "()"
            source.replace(start, sign.end(), before + left)
            source.replace(source.end(each), source.end(each), right + after)
            results[name] = new.format(value)
        else:
            source.replace(start, source.end(each), new)
            results[name] = new
    if dropped:
        source.remove_items(call.keywords, dropped, bracketed=True)
    return results


def _by_position(call: ast.Call, failing: Mapping[str, Keyword]) -> list[ast.keyword]:
    """Return the keywords that can simply lose their names, which suits old releases too."""
    places = {name: rule.position for name, rule in failing.items() if rule.position is not None}
    leading = [*itertools.takewhile(lambda each: each.arg in places, call.keywords)]
    positions = [len(call.args) - 1, *(places[str(each.arg)] for each in leading)]
    steps = {after - before for before, after in itertools.pairwise(positions)}
    # A position that is passed over gets None, unless another keyword may be meant for it.
    may_skip = len(leading) == len(call.keywords) and bool(call.args or positions[1:2] == [0])
    starred = any(isinstance(each, ast.Starred) for each in call.args)
    return leading if not starred and steps <= ({1, 2} if may_skip else {1}) else []


def name_arguments(source: Source, call: ast.Call, rule: Positional, absent: set[str]) -> str:
    """Add keywords to the arguments after the first and return them, if none is `absent`."""
    options = call.args[1:]
    literals = getattr(options[0], "elts", options[:1]) if options else []
    is_numbers = all(type(getattr(each, "value", None)) is int for each in literals)
    names = rule.names[rule.names.index(rule.for_numbers) :] if is_numbers else rule.names
    if not options or len(options) > len(names) or absent.intersection(names[: len(options)]):
        raise CannotEdit("Its arguments do not match the parameters on this line of JAX.")
    starts = []
    for previous, each in itertools.pairwise(call.args):
        # The argument may have brackets of its own, which its node leaves out.
        gap = re.compile(r"(?:[\s)]|#.*)*,(?:\s|#.*)*").match(source.text, source.end(previous))
        starts.append(gap.end() if gap else source.start(each))
    for start, name in zip(starts, names, strict=False):
        source.replace(start, start, f"{name}=")
    return ", ".join(f"{name}=" for name in names[: len(options)])


def inline(
    source: Source, call: ast.Call, template: Template, spell: Spell, indexers: set[ast.expr]
) -> list[ast.expr] | None:
    """Write the template's expression around the call's arguments, which stay where they are.

    `indexers` are the file's uses of `jax.ops.index`. Returns those that it made needless, or None
    if the call needs a helper: to inline it would reorder its arguments or lose a comment.
    """
    if (given := _bound(call, template)) is None or not (expression := template.expression):
        return None
    slots = [slot for slot in template.slots if slot.name in given]
    unused = given.keys() - {slot.name for slot in slots}
    given = {n: x for n, x in given.items() if n not in unused or not isinstance(x, _NO_EFFECT)}
    if [slot.name for slot in slots] != [*given]:
        return None
    unwrapped = {
        slot.name: node.value
        for slot in slots
        if slot.within == "subscript" and isinstance(node := given[slot.name], ast.Subscript)
        if node.value in indexers
    }
    ends = [source.start(call)]
    for name, node in given.items():
        if name in unwrapped:
            ends += source.text.index("[", source.end(unwrapped[name])) + 1, source.end(node) - 1
        else:
            ends += source.start(node), source.end(node)
    ends.append(source.end(call))
    gaps = [*zip(ends[::2], ends[1::2], strict=True)]
    if any(source.comments(*gap) for gap in gaps):
        return None
    outer = ("", "") if isinstance(expression, ATOMS) else ("(", ")")
    texts, position = [outer[0]], template.source.start(expression)
    for slot in template.slots:
        texts[-1] += template.text(spell, position, slot.start)
        position = slot.end
        if slot.name in given:
            left, right = ("", "") if _needs_no_brackets(given[slot.name], slot) else "()"
            texts[-1:] = texts[-1] + left, right
        else:
            texts[-1] += str((template.parameters or {})[slot.name])
    texts[-1] += template.text(spell, position, template.source.end(expression)) + outer[1]
    for gap, text in zip(gaps, texts, strict=True):
        source.replace(*gap, text)
    return [*unwrapped.values()]


def _bound(call: ast.Call, template: Template) -> dict[str, ast.expr] | None:
    """Return the arguments by parameter, in the order of the source, if they are plain and fit."""
    if (parameters := template.parameters) is None:
        return None
    given = dict(zip(parameters, call.args, strict=False))
    given |= {str(each.arg): each.value for each in call.keywords}
    required = {name for name, default in parameters.items() if default is None}
    fits = required <= given.keys() <= parameters.keys()
    plain = not any(isinstance(each, ast.Starred | ast.GeneratorExp) for each in given.values())
    return given if fits and plain and len(given) == len(call.args) + len(call.keywords) else None


def _needs_no_brackets(node: ast.expr, slot: Slot) -> bool:
    if slot.within:
        return not isinstance(node, ast.NamedExpr | ast.Yield | ast.YieldFrom)
    return isinstance(node, ATOMS) and node.lineno == node.end_lineno
