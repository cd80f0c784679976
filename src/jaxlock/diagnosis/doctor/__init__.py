"""Examines an environment, or a list of its packages, and works out the smallest fix."""

from collections.abc import Iterator
from dataclasses import replace

from jaxlock import api
from jaxlock._util.console import short
from jaxlock.catalog import Catalog
from jaxlock.diagnosis import known_failures, measured_guests
from jaxlock.diagnosis.doctor import (
    accelerators,
    cuda,
    flags,
    known_faults,
    layers,
    libraries,
    listed_libraries,
    probe_runner,
    versions,
)
from jaxlock.diagnosis.doctor.fixes import Remedies
from jaxlock.diagnosis.doctor.probe_runner import Step, StepResult
from jaxlock.diagnosis.doctor.report import Report, assemble
from jaxlock.diagnosis.doctor.source_checks import Review
from jaxlock.diagnosis.doctor.versions import Prediction
from jaxlock.diagnosis.explain import explain
from jaxlock.diagnosis.finding import Finding, has_error
from jaxlock.diagnosis.fix import DOCTOR, REPAIR, Install
from jaxlock.diagnosis.stack import Stack
from jaxlock.environment import Environment
from jaxlock.hardware import Machine
from jaxlock.libraries import INDEXED
from jaxlock.record import name_in, normalise

__all__ = ["Report", "examine"]

TIMEOUT = 60.0
_NO_GPU = "There is no GPU here, so the driver and the GPU were not checked."


def examine(stack: Stack, machine: Machine | None = None, timeout: float = TIMEOUT) -> Report:
    """Find the skew in a stack. With no environment or no machine, only versions are judged."""
    review, env = Review(libraries.find(stack), stack.jax), stack.env
    predictions = [*versions.predict(stack)]
    in_libraries: list[Finding] = []
    of_flags: list[Finding] = []
    unchecked = [] if review.indexed else api.load().not_knowing(stack.jax)
    if env and machine:
        checks: list[Step] = [("load", each.module) for each in predictions]
        steps = list(dict.fromkeys([*probe_runner.JAX, *checks, *review.steps()]))
        outcomes = probe_runner.run(env, steps, timeout)
        of_flags, variables = flags.refused(stack, outcomes)
        if of_flags:  # they would hide every other fault
            outcomes = probe_runner.run(env, steps, timeout, variables)
        starts = probe_runner.jax_starts(outcomes)
        findings = [*_confirmed(predictions, outcomes, starts), *accelerators.check_versions(stack)]
        findings += (*accelerators.check_machine(stack, machine), *layers.hiding(env))
        if starts:
            known = {(x.package, x.symbol) for x in findings if x.symbol}
            errors = review.errors(outcomes)
            in_libraries += (each for each in errors if (each.package, each.symbol) not in known)
            findings += _cuda(stack, env, machine, timeout, has_error([*findings, *of_flags]))
            if accelerators.cuda_majors(stack) and of_flags:
                unchecked.append("XLA_FLAGS aborts JAX, so the CUDA libraries were not loaded.")
            if accelerators.cuda_majors(stack) and not machine.gpus:
                unchecked.append(_NO_GPU)
        else:
            if not has_error(findings):
                findings.insert(0, _does_not_start(stack, outcomes))
            unchecked.append("JAX does not start, so no library was imported.")
        warnings, more = review.warnings(outcomes if starts else {})
        in_libraries += warnings
        unchecked += _gaps(review, stack, more)
    else:
        findings = [*(each.finding for each in predictions), *accelerators.check_versions(stack)]
        findings += (
            *accelerators.check_driver(stack, Machine("linux-64", driver=stack.driver)),
            *accelerators.check_named_gpu(stack),
        )
        unchecked += _beyond_a_list(stack)
    findings += (row.finding() for row in known_failures.bad_combinations(stack.versions))
    blamed = {each.package for each in in_libraries if each.severity == "error"}
    blamed |= {name_in(need) for each in findings for need in each.requirements}
    of_guests = measured_guests.failing(stack.jax, stack.versions, was_imported=bool(env))
    of_locked = versions.outside_tested_ranges(stack)
    findings += (each for each in (*of_locked, *of_guests) if each.package not in blamed)
    if not env:
        blamed |= {each.package for each in findings}
        findings += (each for each in listed_libraries.unfit(stack) if each.package not in blamed)
        blamed |= {each.package for each in findings}
        conflicting = measured_guests.conflicting(stack.jax, stack.versions)
        findings += (each for each in conflicting if each.package not in blamed)
    distinct: dict[object, Finding] = {}
    for each in in_libraries:
        distinct.setdefault((each.package, each.symbol or each.message), each)
    remedies = Remedies(stack, review.libraries, review.release)
    report = assemble([*findings, *distinct.values()], unchecked, remedies)
    of_release = [*known_faults.listed(stack, machine)]
    of_faults = known_faults.errors(stack, machine, of_release)
    return report.with_faults(of_release, [*of_flags, *of_faults])


def _confirmed(
    predictions: list[Prediction], outcomes: dict[Step, StepResult], starts: bool
) -> Iterator[Finding]:
    """Yield what the versions predict, as an error only if the run failed too."""
    only_warnings = not has_error(each.finding for each in predictions)
    for each in predictions:
        outcome = outcomes.get(("load", each.module), StepResult())
        if not starts or outcome.failed or "_ARRAY_API" in outcome.printed:
            yield replace(each.finding, severity="error") if only_warnings else each.finding
        else:
            message = f"{each.finding.message} `import {each.module}` works all the same."
            yield replace(each.finding, severity="warning", message=message)


def _does_not_start(stack: Stack, outcomes: dict[Step, StepResult]) -> Finding:
    """Return the error for a JAX that fails although its versions fit."""
    step = next(step for step in probe_runner.JAX if outcomes[step].failed)
    outcome = outcomes[step]
    what = "`import jax`" if step == probe_runner.JAX[0] else "A first computation on the CPU"
    found = explain(outcome.output, stack.jax)[0]
    is_skew = found.severity == "error" and found.kind != "unknown"
    if is_skew and found.remedy not in (DOCTOR, REPAIR):
        return replace(found, message=f"{what} fails. {found.message}", failing_import="jax")
    why = found.message if is_skew else "The versions do not show why."
    message, release = f"{what} {outcome.how}. {why}", api.load().release(stack.jax)
    tested = release.beside if release else {}
    if (name := normalise((found.symbol or "").partition(".")[0])) in tested.keys() - {"jaxlib"}:
        return replace(found, message=message, requirements=(f"{name}=={tested[name]}",))
    pins = [f"{x}=={stack.versions[x]}" for x in ("jax", "jaxlib") if x in stack.versions]
    again = Install((*pins,), "pip install --force-reinstall --no-deps").command()
    way = f"If their files are damaged, `{again}` restores them."
    kind = found.kind if is_skew else "broken_install"
    return Finding("error", kind, message, "jax", ways=(way,), failing_import="jax")


def _cuda(
    stack: Stack, env: Environment, machine: Machine, timeout: float, mismatched: bool
) -> list[Finding]:
    """Check the CUDA libraries. They are not loaded if their versions are already wrong."""
    findings: list[Finding] = []
    majors = accelerators.cuda_majors(stack)
    for major in majors:
        if f"jax-cuda{major}-plugin" in stack.versions and not mismatched:
            findings += cuda.loading(stack, env, major, timeout)
        findings += cuda.architectures(env, major, machine.gpus) if machine.gpus else ()
    if majors and machine.gpus and not mismatched and not has_error(findings):
        findings += cuda.on_the_gpu(stack, env, timeout)
    return findings


def _gaps(review: Review, stack: Stack, more: list[str]) -> Iterator[str]:
    if more:
        yield f"The libraries use more names that this JAX lacks: {short(', '.join(more), 400)}."
    for library in review.libraries:
        if library.unread:
            count, listed = len(library.unread), short(", ".join(library.unread), 400)
            yield f"{count} files of {library.name} could not be read or parsed: {listed}."
    if "libtpu" in stack.versions:
        yield "libtpu was judged by its version. `jaxlock smoke` runs it."


def _beyond_a_list(stack: Stack) -> Iterator[str]:
    yield (
        "A list shows only versions: nothing was run, and most libraries' source, torch's pins, "
        "the GPU and LD_LIBRARY_PATH were not checked. Run `jaxlock doctor` in that environment."
    )
    if (release := Catalog().find(stack.jax)) and (recipe := release.recipe) and recipe.defects:
        test, error = next(iter(recipe.defects.items()))
        yield f"With jax {stack.jax} and the libraries of its day, {test} fails: {error}"
    if vague := sorted(stack.unversioned & {"jaxlib", *INDEXED}):
        yield f"The list gives no version for {', '.join(vague)}. `pip list` shows every version."
