"""Edits the arguments of a call, and writes a removed function's expression in its place."""

import ast
import itertools
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from jaxlock.api import guards
from jaxlock.api.signature import Signature
from jaxlock.rewrite.rules.kinds import Keyword, Positional
from jaxlock.rewrite.source import CannotEdit, Source
from jaxlock.rewrite.templates import ATOMS, Slot, Spell, Template

_NAME_AND_SIGN = re.compile(r"\w+\s*=[ \t]*")
_NO_EFFECT = (ast.Name, ast.Constant)
#: An argument may have brackets of its own, which its node leaves out.
_CLOSING = re.compile(r"(?:(?:\s|#.*)*\))*")
_BETWEEN = re.compile(r"(?:[\s)]|#.*)*,(?:\s|#.*)*")
_OPENING = re.compile(r"(?:[\s)]|#.*)*\((?:\s|#.*)*")


class Invocation(NamedTuple):
    """The arguments that a call gives to a function."""

    node: ast.Call
    skipped: int = 0
    """How many of the first are not for that function, as with `partial` or Flax's `apply`."""
    is_partial: bool = False
    not_passed: frozenset[str] = frozenset()
    """The keywords that are not for it."""

    @property
    def args(self) -> list[ast.expr]:
        return self.node.args[self.skipped :]

    @property
    def by_position(self) -> int:
        """How many it surely passes by position."""
        return sum(not isinstance(each, ast.Starred) for each in self.args)

    @property
    def keywords(self) -> list[str]:
        return [x.arg for x in self.node.keywords if x.arg and x.arg not in self.not_passed]

    @property
    def has_star(self) -> bool:
        return any(isinstance(each, ast.Starred) for each in self.node.args)

    @property
    def is_whole(self) -> bool:
        """Whether the function gets no other arguments than those that can be seen."""
        return not (self.is_partial or self.has_star) and all(x.arg for x in self.node.keywords)

    def misfit(self, signature: Signature) -> str | None:
        return signature.misfit(self.by_position, self.keywords, self.is_whole)

    def bound(self, signature: Signature) -> dict[str, ast.expr]:
        """Return the arguments by parameter, as far as the source shows them."""
        plain = itertools.takewhile(lambda x: not isinstance(x, ast.Starred), self.args)
        by_name = {each.arg: each.value for each in self.node.keywords if each.arg}
        return dict(zip(signature.positional, plain, strict=False)) | by_name


def is_partial(call: ast.Call) -> bool:
    return bool(call.args) and guards.last_name(call.func) in ("partial", "Partial")


def keywords(
    source: Source, call: ast.Call, failing: Mapping[str, Keyword], is_partial: bool
) -> dict[str, str | CannotEdit]:
    """Rewrite the failing keywords of a call, and return what each became or why it stays."""
    results: dict[str, str | CannotEdit] = {}
    dropped = []
    by_position = [] if is_partial else _by_position(call, failing)
    for each in (each for each in call.keywords if each.arg in failing):
        rule, start = failing[name := str(each.arg)], source.start(each)
        value, sign = source.text_of(each.value), _NAME_AND_SIGN.match(source.text, start)
        new = rule.values.get(value, rule.to)
        assert sign
        if each in by_position:
            source.replace(start, sign.end(), "")
            results[name] = "a positional argument"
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
    starred = any(isinstance(each, ast.Starred) for each in call.args)
    return leading if not starred and steps <= {1} else []


def name_arguments(source: Source, call: ast.Call, rule: Positional, absent: set[str]) -> str:
    """Add keywords to the arguments after the first and return them, if none is `absent`."""
    options = call.args[1:]
    literals = getattr(options[0], "elts", options[:1]) if options else []
    is_numbers = all(type(getattr(each, "value", None)) is int for each in literals)
    names = rule.names[rule.names.index(rule.for_numbers) :] if is_numbers else rule.names
    if not options or len(options) > len(names) or absent.intersection(names[: len(options)]):
        raise CannotEdit("Its arguments do not match the parameters on this line of JAX.")
    return name_last(source, call, names[: len(options)])


def name_last(source: Source, call: ast.Call, names: Sequence[str]) -> str:
    """Pass a call's last positional arguments by these names, and return what that adds."""
    for position, name in enumerate(names, len(call.args) - len(names)):
        previous, gap = (call.args[position - 1], _BETWEEN) if position else (call.func, _OPENING)
        found = gap.match(source.text, source.end(previous))
        start = found.end() if found else source.start(call.args[position])
        source.replace(start, start, f"{name}=")
    return ", ".join(f"{name}=" for name in names)


def append(source: Source, call: ast.Call, text: str) -> None:
    """Add an argument after a call's last."""
    closing = source.end(call) - 1
    end = max(map(source.end, (*call.args, *call.keywords)), default=None)
    if end is None:
        return source.replace(closing, closing, text)
    if not (brackets := _CLOSING.match(source.text, end, closing)) or end > closing:
        raise CannotEdit(f"Put its generator in brackets, and add {text}.")
    source.replace(brackets.end(), brackets.end(), f", {text}")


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
