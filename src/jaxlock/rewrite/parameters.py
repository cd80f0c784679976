"""Rewrites the calls of Flax, Optax, Haiku and Chex whose parameters have moved or changed.

A call is read with the parameters of each release that the code may have been written for. It is
edited only if all the readings that bind ask for the same edit.
"""

import ast
import functools
from collections.abc import Iterator
from typing import NamedTuple

from jaxlock.api import Index, callables, release_sets
from jaxlock.api.signature import Signature
from jaxlock.rewrite import callees, calls, rules, templates
from jaxlock.rewrite.callees import LibraryCall
from jaxlock.rewrite.editing import Editing, Origin, Outcome
from jaxlock.rewrite.line_index import LineIndex, Outdated
from jaxlock.rewrite.rules.kinds import Definition, Keyword
from jaxlock.rewrite.rules.library_calls import HINTS, NEWLY_REQUIRED, SUCCESSORS
from jaxlock.rewrite.source import CannotEdit


class _Plan(NamedTuple):
    """What a call needs so that it means what it meant. The empty plan leaves it as it is."""

    named: tuple[str, ...] = ()
    """The names for its last positional arguments."""
    renamed: tuple[str, ...] = ()
    """Its keywords that have a rule."""
    added: tuple[str, ...] = ()
    helper: str = ""
    """The source of a function to call in its place."""
    problem: str = ""


def edits(editing: Editing) -> Iterator[Outcome]:
    for call in callees.library_calls(editing, functools.partial(_has_changed, editing.index)):
        yield from _Call(editing, call).edits()


@functools.cache
def _has_changed(index: LineIndex, name: str) -> bool:
    """Whether some call that an earlier release took may fail or mean another thing on the line."""
    if not (new := index.signature(name)):
        return False
    return any(
        old.positional != new.positional[: len(old.positional)]
        or not (old.keywords <= new.keywords and new.required <= old.required)
        or any(_changed_default(each, old, new) for each in old.defaults)
        for old, _ in callables.history(name).signatures
    )


def _changed_default(name: str, old: Signature, new: Signature) -> str | None:
    """Return a parameter's old default, if it has another now or none.

    None stands for a value that the function works out, so a change from or to it tells nothing.
    """
    before, now = old.defaults.get(name, "None"), new.defaults.get(name, "None")
    if name in new.required:
        return old.defaults.get(name)
    if before == now or "None" in (before, now):
        return None
    return before if ast.literal_eval(before) != ast.literal_eval(now) else None


class _Call:
    def __init__(self, editing: Editing, call: LibraryCall) -> None:
        self.editing, self.name, self.given, self.is_direct = editing, *call
        self.package = callables.BY_MODULE[self.name.partition(".")[0]]
        self.library: Index = callables.load(self.package)
        self.here = editing.index.library_release(self.name)
        new = editing.index.signature(self.name)
        assert new
        self.new = new

    def edits(self) -> Iterator[Outcome]:
        plans = self._plans()
        if not any(map(any, plans)):
            return
        plan, releases = max(((x, r) for x, r in plans.items() if any(x)), key=lambda x: x[1])
        last, call = self.library.last_version(releases), self.given.node
        if len(plans) > 1:
            meant = plan.problem or f"it would need {self._in_words(plan)}."
            plan = _Plan(
                problem=f"If it was written for {self.package} {last} or earlier, {meant} Nothing "
                "says what it was written for, so name its line with --from."
            )
        elif plan.problem:
            hint = HINTS.get(self.name, f"It now takes ({self.new}).")
            plan = _Plan(problem=f"After {self.package} {last}, {plan.problem} {hint}")
        symbol = Outdated(self.name if plan.helper else f"{self.name}()", last=last)
        try:
            written: str | CannotEdit = self._apply(plan)
        except CannotEdit as problem:
            written = problem
        if written != "":
            yield Outcome(call, symbol, written)
        results = calls.keywords(
            self.editing.source, call, self._rules(plan), self.given.skipped > 0
        )
        for keyword, written in results.items():
            yield Outcome(call, Outdated(f"{self.name}({keyword}=)", last=last), written)

    def _plans(self) -> dict[_Plan, int]:
        """Return the plan for each reading of the call, with the releases that read it so."""
        so_far = self.library.up_to(self.library.last_version(self.here))
        plans: dict[_Plan, int] = {}
        for old, releases in callables.history(self.name).signatures:
            if releases & so_far and self._may_be_for(old):
                plan = self._plan(old)
                plans[plan] = plans.get(plan, 0) | releases & so_far
        if len(plans) < 2:
            return plans
        self.editing.has_readings = True
        origin = self.editing.origin or Origin.unknown()
        then = callables.release(self.package, origin.versions.get(self.package, "0"))
        possible = then if origin.is_certain else then | release_sets.newer_than(so_far, then)
        return {x: where for x, where in plans.items() if where & possible} or plans

    def _may_be_for(self, old: Signature) -> bool:
        """Whether the call binds, and gives no number to a parameter that takes a function."""
        functions = (x for name, x in self.given.bound(old).items() if name.endswith("_fn"))
        is_number = any(type(getattr(each, "value", None)) is int for each in functions)
        return not is_number and not self.given.misfit(old)

    def _plan(self, old: Signature) -> _Plan:
        given, new = self.given, self.new
        if old is new:
            return _Plan()
        if isinstance(rule := rules.BY_SYMBOL.get(self.name), Definition):
            return _Plan(helper=rule.source) if given.misfit(new) else _Plan()
        reached = old.positional if given.has_star else old.positional[: given.by_position]
        first = next((i for i, x in enumerate(reached) if self._has_moved(i, old)), len(reached))
        named = reached[first:]
        if given.has_star and named:
            if not {*old.positional[: first + 1]} & {*given.keywords}:
                return _Plan(problem=f"{named[0]} has moved, and `*` may pass it by position.")
            named = ()
        if named and given.by_position > len(old.positional):
            return _Plan(problem=f"{named[0]} has moved, and other arguments follow it.")
        unknown = (x for x in (*named, *given.keywords) if x in old.keywords - new.keywords)
        renamed = tuple(x for x in unknown if not new.any_keyword or self._rule(x))
        if gone := [x for x in renamed if x in named or not self._rule(x)]:
            return _Plan(problem=f"it has no parameter {gone[0]}.")
        passed = {
            *old.positional[: given.by_position],
            *new.positional[: min(first, given.by_position)],
        }
        passed |= {*given.keywords, *(str(getattr(self._rule(x), "to", "")) for x in renamed)}
        added = []
        for name in sorted(new.keywords - passed):
            value = _changed_default(name, old, new)
            if name in new.required and name not in old.required:
                value = value or NEWLY_REQUIRED.get(f"{self.name}({name}=)")
                if not value and given.is_whole:
                    return _Plan(problem=f"it needs the argument {name}.")
            added += [f"{name}={value}"] if value else []
        return self._adding(_Plan(named, renamed, tuple(added)))

    def _adding(self, plan: _Plan) -> _Plan:
        """Return the plan, less the arguments that cannot safely be added to this call."""
        given = self.given
        if not plan.added or given.is_whole:
            return plan
        if given.is_partial and not self.is_direct and not given.skipped:
            return plan._replace(added=())  # the `partial` itself gets them
        if given.is_partial and not given.has_star:
            return plan  # a keyword of the later call overrides it
        return _Plan(
            problem=f"it needs {' and '.join(plan.added)}, unless `*` or `**` passes that."
        )

    def _has_moved(self, position: int, old: Signature) -> bool:
        """Whether a position now means another parameter. One that was only renamed has not."""
        name, new = old.positional[position], self.new
        if position >= len(new.positional):
            return name in new.keywords or not new.any_positional
        now = new.positional[position]
        if now in (name, SUCCESSORS.get(f"{self.name}({name}=)")):
            return False
        return name in new.keywords or now in old.keywords

    def _rule(self, keyword: str) -> Keyword | None:
        rule = rules.BY_SYMBOL.get(f"{self.name}({keyword}=)")
        return rule if isinstance(rule, Keyword) else None

    def _rules(self, plan: _Plan) -> dict[str, Keyword]:
        return {name: rule for name in plan.renamed if (rule := self._rule(name))}

    def _in_words(self, plan: _Plan) -> str:
        words = [*(f"{x}=" for x in (*plan.named, *plan.renamed)), *plan.added]
        return " and ".join(words) or "a helper"

    def _apply(self, plan: _Plan) -> str:
        """Make all of a plan's edits but those of its keywords, and return what they write."""
        editing, call = self.editing, self.given.node
        if plan.problem:
            raise CannotEdit(plan.problem)
        if plan.helper:
            return self._call_helper(plan.helper)
        for argument in plan.added:
            calls.append(editing.source, call, argument)
        named = calls.name_last(editing.source, call, plan.named)
        return ", ".join(filter(None, [named, *plan.added]))

    def _call_helper(self, source: str) -> str:
        editing, call = self.editing, self.given.node
        function = call.args[0] if self.given.is_partial and self.given.skipped else call.func
        mentions = editing.finder.mentions
        anchor = (
            function
            if self.is_direct
            else next(mentions[x][0] for x in mentions if x.startswith("flax."))
        )
        place = editing.place(anchor, editing.finder.resolved[anchor])
        name = editing.imports.helper(templates.parse(source), place)
        editing.put(function, name)
        return f"the helper {name}"
