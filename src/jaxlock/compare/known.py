"""Names the known changes and faults that may be the cause of each difference."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from jaxlock import faults
from jaxlock._util.versions import release_of
from jaxlock.compare.report import CompareReport, Difference, Kind
from jaxlock.faults import plugin
from jaxlock.measured import changes
from jaxlock.measured.changes import Behaviour

Versions = Mapping[str, str]

#: The effects that can give each kind of difference. No change explains a kind that is not here.
_EFFECTS: dict[Kind, tuple[str, ...]] = {
    "random_draws": ("random",),
    "initial_weights": ("random",),
    "type_or_shape": ("types",),
    "mathematics": ("values",),
}
#: The ledger has no field for whether a fault needs jit, but its summary says so.
_OF_COMPILED_CODE = re.compile(r"\b(jit|compiled)\b")
#: The inputs that `only_for` may name, each with a pattern for the names of their types.
_TYPES = {"integers": "int", "booleans": "bool", "complex numbers": "complex"}
_TYPES |= {"half precision": "float16"}
_SPELLINGS = {"0": "false", "1": "true"}


def with_known_causes(
    report: CompareReport,
    old_versions: Versions,
    new_versions: Versions,
    variables: Mapping[str, str] = {},
) -> CompareReport:
    """Return the report with `known` filled in for each difference.

    `variables` are those of the new side. A change that one of them undoes is no cause.
    """
    jax = newer_jax(old_versions, new_versions)
    settings = {**variables, **os.environ}
    candidates = [
        each
        for each in changes.between(old_versions, new_versions)
        if each.package in old_versions and each.package in new_versions
        if not _is_undone(each, jax, settings)
    ]

    def known(difference: Difference) -> tuple[str, ...]:
        if difference.kind == "compiled":
            return (*_faults_of(new_versions),)
        return tuple(described(each, jax) for each in _causes(difference, candidates))

    return replace(report, differences=[replace(x, known=known(x)) for x in report.differences])


def newer_jax(one: Versions, other: Versions) -> str:
    """Return the later of two releases of JAX, on which a way back has to work."""
    return max((each.get("jax", "0") for each in (one, other)), key=release_of)


def described(change: Behaviour, jax: str) -> str:
    """Return a change and its way back on this release of JAX, in whole sentences."""
    opening = f"A known change in {change.package} {change.since}, which may be the cause"
    return f"{opening}: {change.summary}. {change.way_back(jax)}"


def _is_undone(change: Behaviour, jax: str, settings: Mapping[str, str]) -> bool:
    name, value = change.variable
    if not (change.option and name in settings and change.option_on(jax)):
        return False
    given, restoring = (_SPELLINGS.get(x, x).lower() for x in (settings[name], value))
    return given == restoring


def _causes(difference: Difference, candidates: list[Behaviour]) -> list[Behaviour]:
    """Return the changes that can give this difference, the most specific first."""
    if difference.kind == "error":
        return [
            change
            for change, error, _ in changes.with_error(difference.detail)
            if change in candidates and re.search(error.near, difference.detail)
            if not (error.not_near and re.search(error.not_near, difference.detail))
        ][:1]
    ranks = {each: min(_ranks(each, difference), default=None) for each in candidates}
    matching = {change: rank for change, rank in ranks.items() if rank}
    return sorted(matching, key=matching.__getitem__)


def _ranks(change: Behaviour, difference: Difference) -> Iterator[tuple[bool, int]]:
    """Yield a rank for each running function that a change concerns. The lowest is the best.

    A change that names the function comes before one that names its module, and an inner function
    before an outer one.
    """
    if change.effect not in _EFFECTS.get(difference.kind, ()) or _spares(change, difference):
        return
    is_own = difference.package in ("", change.package)
    if not (is_own or change.package == "jax"):  # every library is built on JAX
        return
    for depth, name in enumerate(difference.names or (difference.call,)):
        if depth and not (is_own or change.effect == "random"):
            break
        for concern in (x for x in change.concerns if f"{name}.".startswith(f"{x}.")):
            is_module = concern != name and not concern.rpartition(".")[2][0].isupper()
            # Other keys change every draw in a module. No other change touches all its arrays.
            if not is_module or change.effect == "random":
                yield is_module, depth


def _spares(change: Behaviour, difference: Difference) -> bool:
    """Whether a change affects only some calls of its functions, and this is not one of them."""
    if change.only_for and not _may_have(change.only_for, difference):
        return True
    if not (calls := change.only_calls):
        return False
    if calls.without and re.search(rf"\b{calls.without}\s*=(?!=)", difference.source):
        return True
    dtype = difference.old.dtype if difference.old else ""
    return calls.passing == "dtype" and bool(calls.unless and re.search(calls.unless, dtype))


def _may_have(inputs: str, difference: Difference) -> bool:
    """Whether a call may have had any of some inputs, given as "for integers and booleans"."""
    given = " ".join(each.dtype for each in difference.arguments)
    absent = [name for name, dtype in _TYPES.items() if given and dtype not in given]
    if "gradient" not in difference.part:
        absent.append("gradients(?: at zeros, ties or bounds)?")
    return bool(re.sub("|".join([*absent, r"^for |, | and "]), "", inputs))


def _faults_of(versions: Versions) -> Iterator[str]:
    """Yield the known faults that can make compiled code wrong, as these packages are set up."""
    cases = [
        case
        for case in faults.in_versions(versions)
        if case.fault.entry.kind == "wrong"
        if case.fault.backend != "cpu" or _OF_COMPILED_CODE.search(case.fault.entry.summary)
    ]
    jax, set_by_user = versions.get("jax", ""), faults.set_by_variables(cases)
    if not plugin.fixes_are_on():
        turned_off = [x.fault for x in cases if x.fix and x.fault.name not in set_by_user]
        if turned_off:
            yield (
                f"The fixes of known faults were off. Unset {plugin.FIXES_VARIABLE} to cure "
                f"{', '.join(fault.name for fault in turned_off)}."
            )
        for fault in turned_off:
            yield f"The known fault {fault.name} may be the cause: {fault.entry.summary}"
    if unfixed := ", ".join(case.fault.name for case in cases if not case.fix):
        yield (
            f"These known faults of jax {jax} have no fix, and may be the cause: {unfixed}. "
            f"`jaxlock list --faults --line {jax}` describes them and how to avoid them."
        )
