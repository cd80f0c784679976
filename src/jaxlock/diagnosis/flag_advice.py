"""What to do about a flag that XLA refuses."""

from jaxlock.diagnosis.finding import Finding
from jaxlock.diagnosis.fix import Unset
from jaxlock.measured import xla_flags
from jaxlock.measured.xla_flags import VARIABLE, Refusal


def what_to_do(refusal: Refusal) -> str:
    """Return the way out as a sentence."""
    if refusal.cause == "misspelt":
        return f"Did you mean {refusal.replacement}?"
    if refusal.replacement:
        return f"Write {refusal.replacement} in its place."
    if refusal.cause == "libtpu":
        return "Move it to LIBTPU_INIT_ARGS, or take it out on a machine with no TPU."
    if refusal.cause == "too_new":
        return "Use a newer JAX, or take it out."
    if refusal.cause == "value":
        return "Correct its value, or take it out."
    return f"Take it out of {VARIABLE}."


def finding(refusal: Refusal) -> Finding:
    """Return the error for a flag on which XLA aborts."""
    is_skew = refusal.cause in ("removed", "too_new", "never_seen") or bool(refusal.jaxlibs)
    found = Finding(
        "error",
        "removed_api" if is_skew else "not_skew",
        f"XLA aborts on --{refusal.name} in {VARIABLE}. {refusal.reason}",
        "jaxlib" if is_skew else None,
        f"--{refusal.name}",
    )
    results = refusal.affects_results and refusal.cause == "removed" and not refusal.replacement
    return found.with_ways(
        what_to_do(refusal), "It affects results, so yours may change." if results else None
    )


def not_flags(value: str) -> Finding:
    """Return the error for a value that XLA takes for the name of a file, and cannot open."""
    what = "does not begin with a flag" if value.strip() else "is blank"
    message = f"{VARIABLE} {what}, so XLA takes it for the name of a file, and aborts."
    way = "Begin each flag with `--`." if value.strip() else "Leave it empty, with no space."
    return Finding("error", "not_skew", message, ways=(way,))


def corrected(value: str, jaxlib: str, log: str = "") -> tuple[list[Refusal], Unset]:
    """Return what a jaxlib refuses in a value of XLA_FLAGS, and the fix of the variable.

    The log of its abort, if there is one, speaks for a release that was not measured.
    """
    named = {*map(xla_flags.name_of, xla_flags.named_as_unknown(log))}

    def judge(flag: str) -> Refusal | None:
        is_named = xla_flags.name_of(flag) in named and not xla_flags.is_measured(jaxlib)
        return xla_flags.explained(flag, jaxlib) if is_named else xla_flags.refusal(flag, jaxlib)

    judged = [(flag, judge(flag)) for flag in xla_flags.split(value)]
    kept = (refusal.replacement if refusal else flag for flag, refusal in judged)
    refusals = [refusal for _, refusal in judged if refusal]
    return refusals, Unset(VARIABLE, " ".join(filter(None, kept)))
