"""The known changes of behaviour in JAX and its libraries.

A change of behaviour makes the same code give another result or an error, though no name was
removed. The API indexer, `explain`, `migrate` and `bisect` all take what they know of one from
its `Behaviour`. Some are written in changes.toml, whose keys that class describes. The others are
the rows of the measured table that no entry explains.
"""

import functools
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from jaxlock import api
from jaxlock._util import files, schema
from jaxlock._util.versions import release_of
from jaxlock.api import Symbol, release_sets
from jaxlock.measured import change_table
from jaxlock.measured.change_table import Effect, Row

PATH = Path(__file__).with_suffix(".toml")


@dataclass(frozen=True)
class Error:
    """An error that code gets if it relies on the old behaviour."""

    text: str
    """Plain text that is in every line with this error."""
    does: str
    r"""What the code did, to follow "The code". `\1` stands for a group of `pattern`."""
    pattern: str = ""
    """A regular expression that the line must match, where `text` is not enough."""
    example: str = ""
    """A log for the tests, where `text` alone does not meet the conditions."""
    near: str = ""
    """A regular expression that must match the log around the line."""
    not_near: str = ""
    """One that must not."""
    near_if_traceback: str = ""
    """One that must, unless the line was pasted without its traceback."""

    @property
    def regex(self) -> str:
        return self.pattern or re.escape(self.text)


@dataclass(frozen=True)
class Calls:
    """The calls that a change affects. With no key set, that is every call."""

    min_arguments: int = 0
    """They have at least this many positional arguments."""
    without: str = ""
    """They do not pass this keyword."""
    passing: str = ""
    """They pass this parameter, by keyword or at `position`."""
    position: int | None = None
    unless: str = ""
    """A regular expression for the source of that argument where the call is not affected."""


@dataclass(frozen=True)
class Undo:
    """An edit that gives a use its old result. One of `wrap`, `keyword`, `rename` and `helper`."""

    of: str = ""
    """The name that it is for, if not for all that the change concerns."""
    parameters: tuple[str, ...] = ()
    """Those whose arguments decide whether the change shows."""
    needless_for: Literal["", "floats", "positions"] = ""
    """What they plainly are where it does not: floats, or the positions that argsort gives."""
    wrap: str = ""
    """The call to put around each of those arguments, with {} in its place."""
    keyword: str = ""
    """An argument to add."""
    rename: str = ""
    """The function to use in its place."""
    helper: str = ""
    """The source of a function to use in its place."""


@dataclass(frozen=True, eq=False)
class Behaviour:
    """One change of behaviour."""

    summary: str
    """What is different now, as a sentence with no full stop."""
    stated_since: str = ""
    """The first release that has the change, given only where the API index cannot measure it."""
    concerns: tuple[str, ...] = ()
    """The names that `migrate` and `bisect` look for. A module stands for all that is in it."""
    probe: str | None = None
    """A program that succeeds only with the old behaviour. It is given `jax`, `jnp` and `np`.

    The indexer runs it on Python 3.7 and later, on one CPU device.
    """
    option: str | None = None
    """The config option that restores the old behaviour, as NAME=VALUE."""
    option_ends: str | None = None
    """The first release of JAX that still accepts the option, but ignores it."""
    option_is_variable: bool = False
    """Whether only the environment variable sets the option, so that no line of code can."""
    advice: str = ""
    """How to adapt the code, in whole sentences."""
    effect: Effect = "values"
    """What changes. By default, `migrate` sets no option that restores only a type or a layout."""
    package: str = "jax"
    only_calls: Calls | None = None
    """The calls of the names in `concerns` that are affected, if not every use is."""
    only_for: str = ""
    """The inputs that show it, such as "for booleans", if most uses are not affected.

    No scan can tell what a call is given, so `migrate` reports such a change briefly, and does not
    fail because of it.
    """
    only_as_operand: bool = False
    """Whether `migrate` fails because of it only where a call's result is used in arithmetic."""
    undo: tuple[Undo, ...] = ()
    """How `migrate` edits a use so that it gives what it gave before."""
    array_method: str = ""
    """A method of arrays that can no longer be called. `migrate` lists its calls."""
    errors: tuple[Error, ...] = ()
    """What `explain` recognises. The first that matches a line is used."""
    symbol: str | None = None
    """The name that a finding reports."""
    severity: Literal["error", "warning"] = "error"
    """A warning if a plain mistake often gives the same error."""
    in_saved_file: bool = False
    """Whether the old behaviour is needed by a file that the code loads, and not by the code."""
    name: str = ""
    """The name of its TOML table. The API index stores it, so it must never change."""
    row: Row | None = None
    """The row of the measured table that it comes from. It is never set in changes.toml."""

    @property
    def is_measured(self) -> bool:
        """Whether the API index finds its release, by running its probe."""
        return not self.stated_since

    @property
    def rests_on_table(self) -> bool:
        """Whether it is an entry for which the measured table is the only evidence."""
        return not (self.row or self.probe or self.errors or self.effect == "speed")

    @property
    def alters_results(self) -> bool:
        """Whether ordinary inputs give other numbers, with no error. `migrate` fails on those.

        A change of types counts if it has an `undo`, which is given to those that reach the
        numbers. The others change a container or a layout, and show by an error if at all.
        """
        return not self.only_for and (self.effect in ("values", "random") or bool(self.undo))

    def covers(self, name: str) -> bool:
        """Whether a name is one of those in `concerns`, or lies within one."""
        return any(f"{name}.".startswith(f"{each}.") for each in self.concerns)

    def explains(self, row: Row, function: str) -> bool:
        """Whether it is the change that a row of the measured table shows for this function."""
        if (self.package, self.effect) != (row.package, row.effect) or not self.covers(function):
            return False
        return release_of(row.last_old) < release_of(self.since) <= release_of(row.since)

    @functools.cached_property
    def since(self) -> str:
        """The first release of its package that has the change, or "" if no indexed one has."""
        if self.stated_since:
            return self.stated_since
        changed = api.load().among(self.releases()[1].lacks)
        return changed[0].version if changed else ""

    def releases(self) -> tuple[int, Symbol]:
        """Return the releases of JAX that old code was written for, and the behaviour as a symbol.

        The symbol's `lacks` has only later releases, since a probe may fail on earlier ones for
        another reason. Its `has` includes any that brought the old behaviour back.
        """
        index = api.load()
        if self.is_measured:
            found = index.listed("behaviours", self.name)
            has, lacks = found.has, found.lacks
            before = next(iter(index.stretches(found)), 0)
        else:
            first = release_of(self.stated_since)
            has = before = index.where(lambda each: release_of(each.version) < first)
            lacks = release_sets.without(index.every, has)
        return before, Symbol(self.symbol or "", has, release_sets.newer_than(lacks, before))

    def lies_between(self, old: Mapping[str, str], new: Mapping[str, str]) -> bool:
        """Whether an upgrade from the `old` versions of the packages to the `new` brings it."""
        first, last = (release_of(each.get(self.package, "0")) for each in (old, new))
        if not (row := self.row):
            return first < release_of(self.since) <= last
        starts_before = release_of(row.undoes or "0") <= first < release_of(row.since)
        is_undone = row.undone_in and last >= release_of(row.undone_in)
        # It may have come in any release after the last one that was seen without it.
        return starts_before and last > max(first, release_of(row.last_old)) and not is_undone

    @property
    def changes_every_draw(self) -> bool:
        """Whether it also changes the random numbers that a library draws for the code."""
        return self.effect == "random" and "jax.random" in self.concerns

    @property
    def variable(self) -> tuple[str, str]:
        """The name and value of the environment variable that sets its option."""
        name, _, value = (self.option or "").partition("=")
        return name.upper(), value

    @property
    def setting(self) -> str:
        """Its option as a user writes it."""
        return "=".join(self.variable) if self.option_is_variable else self.option or ""

    def _option_releases(self) -> Symbol:
        return api.load().listed("options", (self.option or "").partition("=")[0])

    def option_on(self, jax: str) -> str | None:
        """Return its option, if that restores the old behaviour on this release of JAX."""
        if not self.option or self._option_releases().lacks & api.load().bit(jax):
            return None
        is_ignored = self.option_ends and release_of(jax) >= release_of(self.option_ends)
        return None if is_ignored else self.option

    def option_limit(self) -> str:
        """Return until when its option works, such as "up to jax 0.9.2", or "" if it still does."""
        if self.option_ends:
            return f"before jax {self.option_ends}"
        last = api.load().span(self._option_releases())[1]
        return f"up to jax {last}" if last else ""

    def way_back(self, jax: str) -> str:
        """Return how a user of this release of JAX can get the old behaviour, or adapt to it."""
        if self.option_on(jax):
            return f"Setting {self.setting} restores the old behaviour. {self.advice}".strip()
        limit = self.option_limit()
        why = f": {self.setting} works only {limit}" if limit else ""
        return self.advice or f"There is no way back to the old behaviour{why}."


@functools.cache
def written() -> dict[str, Behaviour]:
    """Return the entries of changes.toml by name, in the order of the file."""
    tables = {name: {**table, "name": name} for name, table in files.read_toml(PATH).items()}
    return schema.load(dict[str, Behaviour], tables, PATH, "Install jaxlock again.")


def explanation(row: Row, function: str) -> Behaviour | None:
    """Return the entry that explains a measured change of a function, if one does."""
    return next((each for each in written().values() if each.explains(row, function)), None)


def _from_row(row: Row, function: str) -> Behaviour:
    when = " ".join(filter(None, [row.package, row.undoes, row.since, row.undone_in]))
    measured = f"This was measured between {row.package} {row.last_old} and {row.since}"
    return Behaviour(
        name=f"{function} {row.effect} {when}",
        summary=" ".join(filter(None, [function, row.now, row.only_for])),
        package=row.package,
        stated_since=row.since,
        concerns=(function, *row.aliases.get(function, ())),
        effect=row.effect,
        only_for=row.only_for,
        advice=f"{measured}, and no way back is known.",
        row=row,
    )


@functools.cache
def load() -> dict[str, Behaviour]:
    """Return every change by its name: the entries, and then the measured ones that they lack."""
    measured = ((row, function) for row in change_table.read() for function in row.functions)
    unexplained = (_from_row(*each) for each in measured if not explanation(*each))
    return written() | {each.name: each for each in unexplained}


@functools.cache
def array_methods() -> dict[str, Behaviour]:
    """Return the changes to a method of arrays, by the name of the method."""
    return {each.array_method: each for each in written().values() if each.array_method}


def between(old: Mapping[str, str], new: Mapping[str, str]) -> list[Behaviour]:
    """Return the changes that separate two sets of package versions, given in either order."""
    return [x for x in load().values() if x.lies_between(old, new) or x.lies_between(new, old)]


def with_error(line: str) -> Iterator[tuple[Behaviour, Error, str]]:
    """Yield each change whose error is in a line, with that error and what the code did.

    The caller checks the error's conditions on the rest of the log.
    """
    for change in written().values():
        for error in change.errors:
            if error.text in line and (found := re.search(error.regex, line)):
                yield change, error, found.expand(error.does)
