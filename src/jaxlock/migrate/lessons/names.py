"""Applies the rules to a name that came through `import *`, `getattr` or another module.

The error says which name it is. So the file gets an import of that name under a stand-in, the
rules rewrite it as they would any other, and the stand-in is taken out again.
"""

import ast
import re
from collections.abc import Iterator, Sequence

from jaxlock.api import guards, syntax
from jaxlock.api.bindings import Import
from jaxlock.api.edits import Edit, applied
from jaxlock.migrate.lessons.spot import Lesson, Spot, first_line_of_code
from jaxlock.rewrite import rules
from jaxlock.rewrite.rewriter import rewrite

_STAND_IN = "jaxlock_stand_in"


def _suspects(spot: Spot, name: str) -> list[str]:
    """Return the symbols that the error may be about, with this last name or keyword."""
    ends = f".{name}", f"({name}=)"
    found = (x.symbol for x in spot.failure.errors if x.symbol and x.symbol.endswith(ends))
    words = {*re.findall(r"\w+", spot.failure.raised)}
    # An error may give only the function's own name, or a short name for its module.
    named = (
        symbol
        for symbol in rules.BY_SYMBOL
        if symbol.endswith(ends) and re.findall(r"\w+", symbol)[-2] in words
    )
    return [*dict.fromkeys([*found, *named])]


def _rewritten(spot: Spot, dotted: str, written: str, uses: Sequence[Edit]) -> str:
    """Return the file as the rules leave it, if the stand-in in `uses` is `dotted`."""
    source, (module, _, last) = spot.source, dotted.rpartition(".")
    statement = f"from {module} import {last}" if module else f"import {last}"
    line = f"{statement} as {_STAND_IN}{source.newline}"
    first = min(each.start for each in uses)
    above = [x for x in source.tree.body if isinstance(x, Import) and source.end(x) < first]
    at = source.line_start((above[-1].end_lineno or 0) + 1) if above else first_line_of_code(source)
    text = applied(spot.text, sorted([Edit(at, at, line), *uses]))
    text = applied(text, rewrite(text, spot.index).edits).replace(line, "")
    syntax.parse(text := text.replace(_STAND_IN, written))
    return text


def _standing_in(spot: Spot, node: ast.expr) -> list[Edit]:
    """Return the edits that put the stand-in for each expression that is written like this one."""
    source, written = spot.source, spot.source.text_of(node)
    alike = (x for x in spot.everywhere(type(node)) if source.text_of(x) == written)
    read = (x for x in alike if isinstance(getattr(x, "ctx", ast.Load()), ast.Load))
    # Elsewhere, a variable that the file assigns to may be another thing.
    is_variable = source.is_assigned(guards.last_name(guards.chain(node)[-1]) or "_")
    chosen = (x for x in read if not is_variable or x.lineno == node.lineno)
    return [Edit(source.start(x), source.end(x), _STAND_IN) for x in chosen]


def _lesson(spot: Spot, symbol: str, dotted: str, node: ast.expr) -> Lesson:
    written = spot.source.text_of(node)
    text = _rewritten(spot, dotted, written, _standing_in(spot, node))
    return Lesson(f"`{written}` turned out to be {dotted}, so {symbol} is rewritten.", text)


def attribute(spot: Spot) -> Iterator[Lesson]:
    for node in spot.here(ast.Attribute) if spot.failure.kind == "AttributeError" else ():
        for symbol in _suspects(spot, node.attr) if spot.says(rf"\b{node.attr}\b") else ():
            yield _lesson(spot, symbol, symbol.rpartition(".")[0], node.value)


def by_getattr(spot: Spot) -> Iterator[Lesson]:
    source = spot.source
    for call in (x for x in spot.here(ast.Call) if guards.last_name(x.func) == "getattr"):
        name = guards.text(call.args[1]) if len(call.args) == 2 else None
        for symbol in _suspects(spot, name) if name and spot.says(rf"\b{name}\b") else ():
            use = Edit(source.start(call), source.end(call), f"{_STAND_IN}.{name}")
            text = _rewritten(spot, symbol.rpartition(".")[0], source.text_of(call.args[0]), [use])
            yield Lesson(f"getattr turned out to ask for {symbol}, so that is rewritten.", text)


def from_a_star(spot: Spot) -> Iterator[Lesson]:
    found = spot.says(r"NameError: name '(\w+)' is not defined")
    for node in (x for x in spot.here(ast.Name) if found and x.id == found[1]):
        for symbol in (f"{module}.{node.id}" for module in sorted(spot.stars)):
            if spot.index.match(symbol):
                yield _lesson(spot, symbol, symbol, node)


def imported_again(spot: Spot) -> Iterator[Lesson]:
    """Import from its new place a name that another of the user's modules got by a star."""
    found, source = spot.says(r"ImportError: cannot import name '(\w+)'"), spot.source
    for statement in spot.here(ast.ImportFrom):
        for alias in (x for x in statement.names if found and x.name == found[1]):
            for module in (x for x in sorted(spot.stars) if spot.index.match(f"{x}.{alias.name}")):
                dots = "." * statement.level
                others = ", ".join(ast.unparse(x) for x in statement.names if x is not alias)
                lines = [f"from {dots}{statement.module or ''} import {others}"] * bool(others)
                lines.append(f"from {module} import {ast.unparse(alias)}")
                indent = source.indent(statement)
                new = ("; " if indent is None else source.newline + indent).join(lines)
                edit = Edit(source.start(statement), source.end(statement), new)
                text = applied(spot.text, [edit])
                what = f"`{alias.name}` turned out to come from {module}, so it is rewritten."
                yield Lesson(what, applied(text, rewrite(text, spot.index).edits))


def keyword(spot: Spot) -> Iterator[Lesson]:
    for call in spot.here(ast.Call) if spot.failure.kind == "TypeError" else ():
        for name in (x.arg for x in call.keywords if x.arg and spot.says(rf"\b{x.arg}\b")):
            is_partial = guards.last_name(call.func) in ("partial", "Partial") and call.args
            for symbol in _suspects(spot, name):
                function = call.args[0] if is_partial else call.func
                yield _lesson(spot, symbol, symbol.partition("(")[0], function)


TEACHERS = attribute, by_getattr, from_a_star, imported_again, keyword
