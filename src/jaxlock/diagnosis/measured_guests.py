"""What the guests' tables add to a diagnosis: a release that works, or one that fails."""

import contextlib
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from packaging.version import InvalidVersion

from jaxlock import api, measured
from jaxlock.api import release_sets
from jaxlock.catalog import Catalog
from jaxlock.diagnosis import advice
from jaxlock.diagnosis.finding import Finding, Kind
from jaxlock.diagnosis.fix import use_line

#: The kinds of finding that another release of the library may cure.
SKEW: tuple[Kind, ...] = ("removed_api", "changed_signature", "library_too_new")


def informed(
    finding: Finding, stated: Mapping[str, str], on_import: bool, possible: int
) -> Finding:
    """Return the finding for a guest's failure, with what was measured on the user's JAX.

    Where the text names no JAX, one that is too new is taken to be the newest `possible` line.
    """
    name, jax = finding.package or "", stated.get("jax")
    is_too_new = finding.jax[1] and finding.kind != "library_too_new"
    later = release_sets.newer_than(possible, api.load().bit(finding.jax[1] or ""))
    guesses = (x for x in advice.lines() if is_too_new and api.load().bit(x) & later)
    line = jax or next(guesses, "")
    unstated = "" if jax else f"The log does not say which JAX you have. If it is {line}: "
    results = measured.unlocked(name, line)
    if not results:
        return finding
    if not results.best:
        if not results.broken:
            return finding
        finding = finding.without_ways("untested_release").with_ways(
            unstated + _none_works(name, line)
        )
        return _on_a_line_where_it_works(finding, name)
    if stated.get(name) == results.best:
        return finding  # its test does not reach this use
    works = f"{unstated}{name} {results.best} was measured to work on jax {line}"
    # The test shows that it imports. It shows more only if another release failed on this name.
    pin = f"{name}=={results.best}"
    if not (on_import or results.failed_on(finding.symbol) or finding.library_fix == pin):
        return finding.with_ways(f"{works}, by a test that may not reach this use.")
    finding = finding.without_ways("untested_release").with_ways(f"{works}.")
    return replace(finding, library_fix=pin) if jax else finding


def _none_works(name: str, line: str) -> str:
    others = measured.working_lines(name)
    working = (f" On line {other}, {version} does." for other, version in others)
    none = f"No release of {name} that was measured works on jax {line}.{next(working, '')}"
    return " ".join(filter(None, [none, measured.substitute(name, line)]))


def _on_a_line_where_it_works(finding: Finding, name: str) -> Finding:
    """The line that has the missing name may fail the guest in another way."""
    offered = measured.results(name, finding.line or "")
    if not offered or offered.best or finding.remedy != use_line(finding.line):
        return finding
    index, suitable = api.load(), advice.releases_for(finding)
    for line, _ in measured.working_lines(name):
        if index.bit(line) & suitable:
            return finding.on_line(line)
    return finding


def failing(jax: str, versions: Mapping[str, str], was_imported: bool) -> Iterator[Finding]:
    """Yield the guests whose release failed on this line, or on the lines on both sides of a JAX.

    Where the packages were imported, a failure to import is an error of its own already.
    """
    below, above = Catalog().line_before(jax) or "", Catalog().line_after(jax) or ""
    on_the_other = measured.others_on(above)
    for name, results in measured.others_on(below).items():
        if name not in versions or name not in on_the_other:
            continue
        with contextlib.suppress(InvalidVersion):
            if {x.verdict(versions[name]) for x in (results, on_the_other[name])} == {"broken"}:
                is_sure = below == above and not was_imported
                is_sure = is_sure and results.setup.agrees_with(versions)
                yield _finding(results, versions[name], above, is_sure)


def conflicting(jax: str, versions: Mapping[str, str]) -> Iterator[Finding]:
    """Yield the guests whose release could not be installed beside these very versions."""
    for name, results in measured.others_on(jax).items():
        with contextlib.suppress(InvalidVersion):
            failure = results.failure(versions[name]) if name in versions else None
            if not (failure and failure.is_conflict and results.setup.agrees_with(versions)):
                continue
            # A list may lack the package that stood in the way, and that may then be any version.
            words = {*re.findall(r"[a-z][\w-]*", failure.error)}
            if (named := words & results.setup.pins.keys()) and named <= versions.keys():
                yield _finding(results, versions[name], jax, is_sure=False)


def _finding(results: measured.Results, version: str, also_on: str, is_sure: bool) -> Finding:
    name, failure = results.package, results.failure(version)
    assert failure
    lines = " and ".join(dict.fromkeys([results.jax, also_on]))
    message = f"Measured on jax {lines}, {name} {version} {failure.describe()}"
    is_error = is_sure and failure.is_on_import
    kind: Kind = "library_too_new" if results.best else "third_party_skew"
    finding = Finding("error" if is_error else "warning", kind, message, name)
    if not results.best:
        return finding.with_ways(_none_works(name, results.jax))
    finding = finding.with_ways(f"{name} {results.best} was measured to work on jax {results.jax}.")
    return replace(finding, requirements=(f"{name}=={results.best}",))
