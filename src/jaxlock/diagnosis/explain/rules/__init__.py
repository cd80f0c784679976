"""The rules of `explain`, a module for each kind of error."""

import functools

from jaxlock.diagnosis.explain.event import Rule, rules_in


@functools.cache
def in_order() -> list[Rule]:
    """Return every rule, the most specific first: a line gets the findings of only one."""
    from jaxlock.diagnosis.explain.rules import (
        behaviours,
        calls,
        clashes,
        conflicts,
        deprecations,
        devices,
        flags,
        imports,
        library_calls,
        library_names,
        members,
        memory,
        names,
        not_found,
        numerical,
        pythons,
        reported,
        versions,
    )

    every = rules_in(versions, flags, memory, devices, not_found, conflicts)
    every += [*reported.rules(of_skew=True), *pythons.rules(), *rules_in(pythons, imports)]
    every += rules_in(
        behaviours, numerical, names, members, deprecations, calls, library_names, library_calls
    )
    every += [*reported.rules(of_skew=False), *rules_in(clashes)]
    return sorted(
        every, key=lambda each: ("cause", "symptom", "notice", "fallback").index(each.role)
    )
