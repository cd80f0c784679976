"""Applies the rules to one source text."""

import ast
import functools
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from jaxlock.api import Symbol, callables, guards
from jaxlock.api.bindings import Binding
from jaxlock.api.edits import Edit
from jaxlock.api.signature import Signature
from jaxlock.measured.changes import Behaviour
from jaxlock.rewrite import aliases, calls, parameters, rules, statics, templates, undoing
from jaxlock.rewrite.editing import Editing, Origin
from jaxlock.rewrite.finder import Finder, Site
from jaxlock.rewrite.imports import Imports, Place, Shared
from jaxlock.rewrite.line_index import PACKAGES, LineIndex, Match
from jaxlock.rewrite.rules.kinds import Definition, Keyword, Positional, Removal, Rule
from jaxlock.rewrite.source import CannotEdit, Source
from jaxlock.rewrite.templates import Template

_LIBRARIES = re.compile("|".join(PACKAGES))
#: `index[1:]` is only a way to write `1:`, which `.at[]` takes as it is.
_INDEXER = "jax.ops.index"
_BINDS_TIGHTLY = re.compile(r"\s*(\*\*|[.\[(])")


class UseResult(NamedTuple):
    """What was written in place of one use, or why the use remains."""

    offset: int
    symbol: Symbol
    text: str
    """What was written or, for a use that remains, any reason why its rule did not apply."""
    is_needed: bool = True
    """False if the code would run without the edit, which only keeps its result."""


@dataclass
class Rewritten:
    source: Source
    edits: list[Edit] = field(default_factory=list)
    done: list[UseResult] = field(default_factory=list)
    remaining: list[UseResult] = field(default_factory=list)
    names: set[str] = field(default_factory=set)
    """Every name of a library that it uses, whether that fails or not."""
    affected: dict[Behaviour, int] = field(default_factory=dict)
    """The offset of the first use that each change of behaviour concerns."""
    altered: dict[Behaviour, int] = field(default_factory=dict)
    """The same, for the uses whose result it may still change once the edits are made."""
    helpers: list[Template] = field(default_factory=list)
    """The functions and classes that the edits define or import."""
    has_readings: bool = False
    """Whether a call means different things in different releases of its library."""
    again: "Callable[[Origin | None, Shared], Rewritten] | None" = None
    """Rewrites the text anew, if the origin or a module of helpers may change the result."""

    def depends_on(self, origin: Origin) -> bool:
        """Whether this origin may give another result than none."""
        is_news = self.has_readings and replace(origin, undone=frozenset()) != Origin.unknown()
        return is_news or not origin.undone.isdisjoint(self.affected)

    def withdraw(self, why: str) -> None:
        """Make no edit, so that every use remains for this reason."""
        self.remaining += (each._replace(text=why) for each in self.done if each.is_needed)
        self.remaining.sort(key=lambda each: each.offset)
        undone = {x: at for x, at in self.affected.items() if x.undo}
        self.edits, self.done, self.helpers, self.altered = [], [], [], undone | self.altered


def rewrite(
    text: str, index: LineIndex, is_package: bool = False, origin: Origin | None = None
) -> Rewritten:
    """Return the edits that move a source text to a line, and the uses that need a person.

    With `is_package`, as for an `__init__.py`, the names that it imports stay importable from it.
    With no `origin`, the text may have been written for any line.
    Raises SyntaxError if the text does not parse.
    """
    source, finder = Source(text), Finder(index)
    if not _LIBRARIES.search(text):
        return Rewritten(source)
    finder.module(source.tree)
    return _rewritten(source, finder, is_package, origin, {})


def _rewritten(
    source: Source, finder: Finder, is_package: bool, origin: Origin | None, shared: Shared
) -> Rewritten:
    editing = Editing(source.unedited(), finder, origin, shared)
    source, result = editing.source, _Rewriter(editing, is_package).run()
    result.has_readings = editing.has_readings
    if editing.has_readings or result.helpers or any(each.undo for each in result.affected):
        result.again = functools.partial(_rewritten, source, finder, is_package)
    result.names = {*finder.mentions}
    is_only_jax = any(x.startswith("jax.") for x in result.names) and "torch" not in source.text
    for call, change in finder.method_calls if is_only_jax else ():
        method = replace(change.releases()[1], name=f"{change.symbol}()")
        if finder.index.fails(method) and ast.unparse(call.func) != f"self.{change.array_method}":
            result.remaining.append(UseResult(source.start(call), method, ""))
    try:
        if result.edits:
            source.require_valid(result.edits)
    except SyntaxError:
        result.withdraw("Rewriting this file would break its syntax, so none of it was changed.")
    for outcomes in (result.done, result.remaining):
        outcomes.sort(key=lambda each: each.offset)
    return result


class _Rewriter:
    def __init__(self, editing: Editing, is_package: bool) -> None:
        self.editing, self.is_package, self.result = editing, is_package, Rewritten(editing.source)
        self.source, self.finder, self.index = editing.source, editing.finder, editing.index
        self.removed_statements: list[ast.stmt] = []
        #: By variable, the names that are still reached through it, and those that were.
        self.still_used: dict[str, set[str]] = {}
        self.was_used: set[str] = set()
        self.misfits: set[ast.Call] = set()
        self.blocked: set[str] = set()
        """The variables whose import must stay, since a use does not fit what would replace it."""
        uses = (site for site in self.finder.sites if not isinstance(site.node, ast.alias))
        self.indexers = {x.node for x in uses if x.name == _INDEXER}
        self.needless: set[ast.expr] = set()

    @property
    def imports(self) -> Imports:
        return self.editing.imports

    def run(self) -> Rewritten:
        editing, result, start = self.editing, self.result, self.source.start
        for find in (statics.edits, parameters.edits, aliases.edits):
            for node, symbol, written in find(editing):
                outcomes = result.done if isinstance(written, str) else result.remaining
                outcomes.append(UseResult(start(node), symbol, str(written)))
        self.changes_of_behaviour()
        if self.finder.sites:
            self.failing_uses()
        if editing.has_imports:
            self.imports.finish()
            self.source.remove_statements([*self.removed_statements, *self.imports.emptied])
            result.helpers = [each for each in self.imports.defined if not each.is_value]
        else:
            self.source.remove_statements(self.removed_statements)
        result.edits = self.source.edits()
        return result

    def changes_of_behaviour(self) -> None:
        result, start = self.result, self.source.start
        for change, node in self.finder.affected.items():
            result.affected[change] = start(node)
            first = undoing.first_operand(self.editing, change) if change.only_as_operand else node
            result.altered |= {change: start(first)} if first else {}
        for use in sorted(undoing.uses(self.editing), key=lambda each: start(each.node)):
            result.affected.setdefault(use.change, start(use.node))
            if use.written:
                result.done.append(UseResult(start(use.node), use.symbol, use.written, False))
            else:
                result.altered.setdefault(use.change, start(use.node))

    def failing_uses(self) -> None:
        distinct = {(id(site.node), site.symbol.name): site for site in self.finder.sites}
        sites = sorted(distinct.values(), key=lambda x: (x.node.lineno, x.node.col_offset))
        by_call: dict[ast.Call, list[Site]] = {}
        for site in sites:
            if isinstance(site.node, ast.Call):
                by_call.setdefault(site.node, []).append(site)
            elif not isinstance(site.node, ast.alias) and not self.attempt(site, self.name):
                self.note_use(site)
        for call, own in by_call.items():
            if call not in self.misfits:
                self.arguments(call, own)
        for site in self.finder.guarded:
            self.note_use(site)
        for site in (site for site in sites if isinstance(site.node, ast.alias)):
            self.attempt(site, self.imported)

    def attempt(self, site: Site, action: Callable[[Site], str | None]) -> bool:
        """Note what an action writes for a use. Returns False if it writes nothing or cannot."""
        try:
            written: str | CannotEdit | None = action(site)
        except CannotEdit as problem:
            written = problem
        if written is not None:
            self.note(site, site.node, written)
        return isinstance(written, str)

    def note(self, site: Site, node: ast.AST, written: str | CannotEdit) -> None:
        outcome = UseResult(self.source.start(node), site.symbol, str(written))
        if isinstance(written, str):
            self.result.done.append(outcome)
        elif site.runs:
            moved = None if outcome.text else self.index.behind(site.name)
            symbol = self.index.known(moved) if moved else site.symbol
            is_gone = self.index.fails(symbol)
            self.result.remaining.append(outcome._replace(symbol=symbol) if is_gone else outcome)

    def note_use(self, site: Site) -> None:
        if site.runs:
            self.still_used.setdefault(guards.chain(site.node)[-1].id, set()).add(site.name)

    def name(self, site: Site) -> str | None:
        """Rewrite a name or attribute. Returns None if it is its import that has to change."""
        if not (match := self.index.match(site.name)):
            raise CannotEdit
        chain = guards.chain(site.node)
        variable, depth = chain[-1].id, len(chain) - 1
        if len(match.rest) > depth:
            return None
        node, path = chain[len(match.rest)], site.name.rsplit(".", depth)[0]
        place = self.imports.place(variable, path, node.lineno)
        self.was_used.add(variable)
        if node in self.needless:
            return "a plain index"
        self.source.require_placed(node)
        if isinstance(match.rule, Definition):
            return self.expression(node, match.rule, place)
        if isinstance(match.rule, Removal):
            return self.remove_call(self.finder.calls.get(id(node)))
        new = ".".join([match.new, *match.rest])
        self.require_fit(site.node, self.index.signature(new), new)
        if isinstance(node, ast.Name):
            return None
        self.editing.put(node, self.imports.spell(match.new, place))
        return match.new.removeprefix("builtins.")

    def require_fit(self, node: ast.expr, signature: Signature | None, new: str) -> None:
        """Raise unless the arguments that a use is given, if any, bind to its replacement."""
        if not signature or new.partition(".")[0] in callables.BY_MODULE:
            return  # `parameters` judges the calls of those libraries
        problem = None
        if given := self.finder.invocation(node):
            mended = {x for x in given.keywords if f"{new}({x}=)" in rules.BY_SYMBOL}
            keywords = [each for each in given.keywords if each not in mended]
            problem = signature.misfit(given.by_position, keywords, given.is_whole and not mended)
        elif node in self.finder.decorated:
            problem = signature.misfit(1, ())
        if problem:
            self.misfits.update([given.node] if given else [])
            self.blocked.add(guards.chain(node)[-1].id)
            raise CannotEdit(f"The call does not fit {new}, which {problem}. Adapt its arguments.")

    def expression(self, node: ast.expr, rule: Definition, place: Place) -> str | None:
        template, call = templates.parse(rule.source), self.finder.calls.get(id(node))
        spell = functools.partial(self.imports.spell, place=place)
        if call and not template.is_value:
            needless = calls.inline(self.source, call, template, spell, self.indexers)
            if needless is not None:
                self.needless.update(needless)
                return rule.replacement
        template = templates.parse(rule.whole or rule.source)
        self.require_fit(node, template.signature, "its replacement")
        if isinstance(node, ast.Name):
            return None
        if not template.is_value:
            self.editing.put(node, name := self.imports.helper(template, place))
            return f"the helper {name}"
        text = template.text(spell, 0, len(rule.source))
        binds = self.editing.follows(node, _BINDS_TIGHTLY)
        loose = binds and not isinstance(template.expression, templates.ATOMS)
        self.editing.put(node, f"({text})" if loose else text)
        return rule.replacement

    def remove_call(self, call: ast.Call | None) -> str:
        if not call or not (statement := self.source.expression_statements.get(call)):
            raise CannotEdit("The call is part of a larger statement, so it cannot be deleted.")
        self.removed_statements.append(statement)
        return "nothing"

    def arguments(self, call: ast.Call, sites: list[Site]) -> None:
        """Rewrite a call's keywords, its count of arguments, or the option that it sets."""
        failing: dict[str, Keyword] = {}
        by_keyword = {x.name.rpartition("(")[2][:-2]: x for x in sites if x.name.endswith("=)")}
        for name, site in by_keyword.items():
            if isinstance(rule := rules.BY_SYMBOL.get(site.name), Keyword):
                failing[name] = rule
        try:
            self.source.require_placed(call.func)
            results = calls.keywords(self.source, call, failing, calls.is_partial(call))
        except CannotEdit as problem:
            results = dict.fromkeys(failing, problem)
        for name, site in by_keyword.items():
            self.note(site, call, results.get(name, CannotEdit()))
        # A keyword under its old name also counts as an argument that is missing.
        is_repaired = bool(results) and all(isinstance(each, str) for each in results.values())
        for site in (site for site in sites if not site.name.endswith("=)")):
            if site.name in rules.BY_SYMBOL or not is_repaired:
                self.attempt(site, self.whole_call)

    def whole_call(self, site: Site) -> str:
        rule, call = rules.BY_SYMBOL.get(site.name), site.node
        if isinstance(rule, Positional):
            self.source.require_placed(call.func)
            keywords = {x: self.index.keyword(rule.symbol[:-2], x) for x in rule.names}
            absent = {name for name, symbol in keywords.items() if self.index.fails(symbol)}
            return calls.name_arguments(self.source, call, rule, absent)
        if not isinstance(rule, Removal):
            raise CannotEdit
        value = getattr(call.args[-1], "value", call)
        if rule.value is not None and (len(call.args) != 2 or value != rule.value):
            raise CannotEdit(f"JAX now always behaves as if this option were {rule.value!r}.")
        return self.remove_call(call)

    def imported(self, site: Site) -> str:
        binding = self.imports.by_alias[site.node]
        is_star = binding.alias.name == "*"
        name = binding.imported.removesuffix(".*")
        match = self.index.match(name) or self.moved_module(binding)
        if isinstance(binding.statement, ast.Import) and not binding.alias.asname:
            through = (x for x in self.still_used.get(binding.name, ()) if x.startswith(name))
            if any(through):
                raise CannotEdit
            self.imports.remove(binding)  # each use has the import that it needs
            return match.new if match else "nothing"
        if binding.name in self.blocked:
            raise CannotEdit(
                "It stays until the calls that do not fit its replacement are adapted."
            )
        is_offered = self.is_offered(binding)
        is_spare = name == _INDEXER and not (is_offered or binding.name in self.still_used)
        if match and match.new and not is_spare:
            self.imports.rename(binding, new := ".".join([match.new, *match.rest, *"*" * is_star]))
            return new
        is_needed = is_star or binding.name in self.still_used or is_offered
        is_module = self.index.module(name).has and not match
        if not is_needed and (is_module or is_spare or binding.name in self.was_used):
            self.imports.remove(binding)
            return "nothing"
        if not match or not isinstance(match.rule, Definition) or match.rest:
            raise CannotEdit
        place = Place(len(self.source.starts), (binding.statement,))
        self.imports.define(
            templates.parse(match.rule.whole or match.rule.source), binding.name, place
        )
        self.imports.remove(binding)
        return f"the helper {binding.name}"

    def moved_module(self, binding: Binding) -> Match | None:
        """Match a name that is still an attribute, though no longer a module to import from."""
        if self.index.lacks(binding.imported.removesuffix(".*")):
            return None
        return Match(Rule(binding.imported, "", ""), binding.imported, ())

    def is_offered(self, binding: Binding) -> bool:
        """Whether other modules may import the name from this one."""
        return self.is_package or binding.name in self.listed_in_all

    @functools.cached_property
    def listed_in_all(self) -> set[str | None]:
        body = self.source.tree.body if "__all__" in self.source.text else []
        statements = (each for each in body if self.source.text_of(each).startswith("__all__"))
        return {guards.text(node) for each in statements for node in ast.walk(each)}
