"""Examines an environment, or a list of its packages, and works out the smallest fix."""

from collections.abc import Iterator
from dataclasses import replace

from jaxlock import api
from jaxlock.diagnosis import accelerators, cuda, libraries, pairs, trial
from jaxlock.diagnosis.explain import explain
from jaxlock.diagnosis.faults import Review
from jaxlock.diagnosis.finding import DOCTOR, Finding, install, short
from jaxlock.diagnosis.pairs import Problem
from jaxlock.diagnosis.prescription import Report, prescribe
from jaxlock.diagnosis.remedy import Remedies
from jaxlock.diagnosis.stack import Stack
from jaxlock.diagnosis.trial import Outcome, Step
from jaxlock.environment import Environment
from jaxlock.hardware import Machine
from jaxlock.record import name_in, normalise

TIMEOUT = 60.0


def examine(stack: Stack, machine: Machine | None = None, timeout: float = TIMEOUT) -> Report:
    """Without an environment and its machine, only the versions can be judged."""
    report, env = Report(), stack.env
    review = Review(libraries.find(stack), stack.jax)
    problems = [*pairs.of_jax(stack)]
    source: list[Finding] = []
    if not review.indexed:
        newest = api.load().releases[-1].version
        report.unchecked.append(f"jax {stack.jax} is not in the index, which ends at {newest}.")
    if env and machine:
        checks: list[Step] = [("load", each.check) for each in problems]
        steps = list(dict.fromkeys([*trial.JAX, *checks, *review.steps()]))
        outcomes = trial.run(env, steps, timeout)
        starts = not any(outcomes.get(step, Outcome()).failed for step in trial.JAX)
        problems = [*_confirmed(problems, outcomes, starts), *accelerators.of_versions(stack)]
        problems += accelerators.of_machine(stack, machine)
        if starts:
            known = {(x.finding.package, x.finding.symbol) for x in problems if x.finding.symbol}
            source += (x for x in review.errors(outcomes) if (x.package, x.symbol) not in known)
            problems += _cuda(stack, env, machine, timeout, problems, report)
        else:
            problems[:0] = _does_not_start(stack, outcomes, problems)
            report.unchecked.append("JAX does not start, so no library was imported.")
        warnings, more = review.warnings(outcomes if starts else {})
        source += warnings
        report.unchecked += _gaps(review, stack, more)
    else:
        problems += accelerators.of_versions(stack)
        report.unchecked += _beyond_a_list(stack)
    blamed = {x.package for x in source if x.severity == "error"}
    blamed |= {name_in(need) for each in problems for need in each.needs}
    problems += (x for x in pairs.measured(stack) if x.finding.package not in blamed)
    prescribe(report, Remedies(stack, review.libraries, review.release), problems, source)
    return report


def _confirmed(
    problems: list[Problem], outcomes: dict[Step, Outcome], starts: bool
) -> Iterator[Problem]:
    """What the versions predict is an error only if the run failed too."""
    for each in problems:
        outcome = outcomes.get(("load", each.check), Outcome())
        failed = not starts or outcome.failed or "_ARRAY_API" in outcome.printed
        if not failed:
            message = f"{each.finding.message} `import {each.check}` works all the same."
            yield replace(each, finding=replace(each.finding, severity="warning", message=message))
        elif each.finding.severity == "error":
            yield each
        else:
            alone = all(other.finding.severity != "error" for other in problems)
            yield replace(each, finding=replace(each.finding, severity="error")) if alone else each


def _does_not_start(
    stack: Stack, outcomes: dict[Step, Outcome], known: list[Problem]
) -> Iterator[Problem]:
    if any(each.finding.severity == "error" for each in known):
        return
    step = next(step for step in trial.JAX if outcomes[step].failed)
    outcome = outcomes[step]
    what = "`import jax`" if step == trial.JAX[0] else "A first computation on the CPU"
    how = outcome.ended or f"fails with {short(outcome.error.strip().splitlines()[-1])}"
    found = explain(outcome.printed + outcome.error, stack.jax)[0]
    if found.severity == "error" and found.fix != DOCTOR:
        yield Problem(replace(found, message=f"{what} fails. {found.message}"))
        return
    message = f"{what} {how}. " + (
        found.message if found.severity == "error" else "The versions do not show why."
    )
    kind = found.kind if found.severity == "error" else "broken_install"
    release = api.load().release(stack.jax)
    seen = release.beside if release else {}
    if (name := normalise((found.symbol or "").partition(".")[0])) in seen.keys() - {"jaxlib"}:
        yield Problem(replace(found, message=message), (f"{name}=={seen[name]}",))
        return
    pins = [f"{x}=={stack.versions[x]}" for x in ("jax", "jaxlib") if x in stack.versions]
    again = install(pins, "pip install --force-reinstall --no-deps")
    way = f"If their files are damaged, `{again}` restores them."
    yield Problem(Finding("error", kind, message, "jax", ways=(way,)))


def _cuda(
    stack: Stack,
    env: Environment,
    machine: Machine,
    timeout: float,
    known: list[Problem],
    report: Report,
) -> list[Problem]:
    found: list[Problem] = []
    majors = accelerators.cuda_majors(stack)
    mismatched = any(x.finding.severity == "error" for x in known)
    for major in majors:
        if f"jax-cuda{major}-plugin" in stack.versions and not mismatched:
            found += cuda.loading(stack, env, major, timeout)
        found += cuda.architectures(env, major, machine.gpus) if machine.gpus else ()
    if majors and not machine.gpus:
        report.unchecked.append("There is no GPU here, so the driver and the GPU were not checked.")
    elif majors and not mismatched and all(x.finding.severity != "error" for x in found):
        found += cuda.on_the_gpu(stack, env, timeout)
    return found


def _gaps(review: Review, stack: Stack, more: list[str]) -> Iterator[str]:
    if more:
        yield f"Also used, and not in this JAX: {short(', '.join(more), 400)}."
    for library in review.libraries:
        if library.unread:
            yield f"{library.unread} files of {library.name} could not be read or parsed."
    if "libtpu" in stack.versions:
        yield "libtpu was judged by its version. `jaxlock smoke` runs it."


def _beyond_a_list(stack: Stack) -> Iterator[str]:
    yield (
        "A list shows only versions: nothing was run, and the libraries' source, torch's pins, the "
        "driver, the GPU and LD_LIBRARY_PATH were not checked. Run `jaxlock doctor` where it is."
    )
    if vague := sorted(
        x for x in stack.unversioned if x in ("jaxlib", "numpy", "scipy", "flax", "optax", "chex")
    ):
        yield f"The list gives no version for {', '.join(vague)}. `pip list` does."
