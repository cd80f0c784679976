"""Turns `explain`'s fixes into commands for the environment on this machine that failed."""

import contextlib
from dataclasses import replace

from jaxlock import api
from jaxlock.diagnosis import advice
from jaxlock.diagnosis.doctor import libraries
from jaxlock.diagnosis.doctor.fixes import Remedies
from jaxlock.diagnosis.doctor.libraries import Library
from jaxlock.diagnosis.explain.installed import Installed
from jaxlock.diagnosis.finding import Finding
from jaxlock.diagnosis.fix import Fix, Install, Repair, RunDoctor, UseLine, use_line


def for_environment(finding: Finding, installed: Installed) -> Finding:
    stack, fix = installed.stack, finding.remedy
    plain = Remedies(stack, (), 0)
    if finding.blames_jax and finding.severity == "error" and "jax" in stack.versions:
        return _moving_jax_or_the_library(finding, installed).rendered()
    if isinstance(fix, Repair | RunDoctor):
        fix = replace(fix, python=plain.repair().python)
    elif isinstance(fix, Install) and fix == Install(fix.requirements):
        fix = plain.installing(fix.requirements)
    elif isinstance(fix, UseLine) and not fix.target:
        fix = plain.repair()
    return replace(finding, remedy=fix).rendered()


def _moving_jax_or_the_library(finding: Finding, installed: Installed) -> Finding:
    stack = installed.stack
    scanned = [*libraries.find(stack), _own_code(installed)]
    remedies, suitable = (
        Remedies(stack, scanned, api.load().bit(stack.jax)),
        advice.releases_for(finding),
    )
    swap = [finding.library_fix] if finding.library_fix else []
    why = remedies.why_jax_moves(suitable, [finding.package]) if swap else None
    needs = swap if swap and not why else remedies.move(suitable, [finding.package])
    held = (
        [f"jax=={stack.jax}"] if needs == swap and advice.is_published(f"jax=={stack.jax}") else []
    )
    fix: Fix | None = remedies.installing([*needs, *held]) if needs else None
    fix = fix or (remedies.repair() if finding.package else use_line(finding.line))
    return replace(finding, remedy=fix, requirements=(*needs,)).with_ways(why)


def _own_code(installed: Installed) -> Library:
    index = api.load()
    own = Library("your own code", "", index.every, True, {})
    for path in installed.own_files():
        with contextlib.suppress(OSError, SyntaxError):  # the scan only helps to choose a fix
            own.uses += api.scan(path.read_bytes(), index, path.name)
    return own
