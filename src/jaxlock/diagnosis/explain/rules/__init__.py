"""The rules of `explain`, a module for each kind of error."""

import functools

from jaxlock.diagnosis.explain.event import Rule, rules_in


@functools.cache
def in_order() -> list[Rule]:
    """Return every rule, the most specific first: a line gets the findings of only one."""
    from jaxlock.diagnosis.explain.rules import (
        behaviours,
        calls,
        conflicts,
        deprecations,
        devices,
        flags,
        imports,
        library_calls,
        library_names,
        members,
        names,
        not_found,
        numerical,
        own_files,
        pythons,
        reported,
        versions,
    )

    every = rules_in(versions, flags, devices, not_found, conflicts)
    every += [*reported.rules(of_skew=True), *pythons.rules(), *rules_in(pythons, imports)]
    every += rules_in(
        behaviours, numerical, names, members, deprecations, calls, library_names, library_calls
    )
    every += [*reported.rules(of_skew=False), *rules_in(own_files)]
    return sorted(
        every, key=lambda each: ("cause", "symptom", "notice", "fallback").index(each.role)
    )
