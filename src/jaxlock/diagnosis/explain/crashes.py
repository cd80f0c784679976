"""Reads a fatal signal, which ends a program with no exception."""

import re
from dataclasses import replace

from jaxlock._util.console import short
from jaxlock.diagnosis.explain.event import Event, whose
from jaxlock.diagnosis.explain.frames import Frame
from jaxlock.diagnosis.explain.rules import versions
from jaxlock.diagnosis.finding import Finding
from jaxlock.diagnosis.fix import REPAIR

#: For each signal: its number, what it means, and the other words by which it is reported.
_SIGNALS = {
    "SIGSEGV": (11, "a segmentation fault", r"[Ss]egmentation fault|exception: access violation"),
    "SIGILL": (4, "an illegal instruction", r"Illegal instruction"),
    "SIGBUS": (7, "a bus error", r"[Bb]us error"),
    "SIGFPE": (8, "an arithmetic fault", r"Floating point exception"),
    "SIGABRT": (
        6,
        "an abort",
        r"Fatal Python error: Aborted|Aborted +\(core|^Aborted$|Abort trap|zsh: abort|LLVM ERROR"
        r"|terminate called|\] Check failed",
    ),
    "SIGKILL": (
        9,
        "a kill",
        r"^Killed\b(?! \w)|\d Killed\b|zsh: killed|oom[-_]kill|OOMKilled|all available RAM",
    ),
}
_KERNEL_DIED = re.compile(r"(?i)kernel (crashed|died|appears to have died)|session crashed")
_PATTERNS = {
    name: re.compile(
        rf"{name}\b|{words}|[Ss]ignal:? {number}\b"
        rf"|(?i:(?:exit|return) ?(?:code|status))\W{{1,4}}(?:{128 + number}|(?<=-){number})\b",
        re.MULTILINE,
    )
    for name, (number, _, words) in _SIGNALS.items()
}
_CUES = (
    "SIG|egmentation fault|access violation|Illegal instr|us error|Floating point exc|Abort|abort"
    "|LLVM ERROR|terminate called|Check failed|illed|oom-kill|oom_kill|ignal|xit code"
    "|xitcode|xit status|eturn code|eturncode|crashed|died|available RAM"
)
_MOST_LINES = 5  # for each cue, from the end: a training log may have one in every line
_LAST_WORDS = re.compile(
    r"(?m)(?:^\W*F\d{4} .*?\] |\d: F \S+\] |what\(\): +"
    r"|(?=Check failed|LLVM ERROR|Assertion .* fail))"
    r"(\S.*)"
)
#: Python's fault handler prints the frames of the thread that crashed, innermost first.
_DUMP = re.compile(r"(?:Current thread \S+|Stack) \(most recent call first\):\n((?:.*File .*\n)+)")
_DUMPED_FRAME = re.compile(r'File "(.*?)", line (\d+) in (\S+)')
_NO_MEMORY = re.compile(r"(?i)bad_alloc|out of memory|cannot allocate memory|failed to allocate")
_NO_THREAD = re.compile(r"pthread_create|[Tt]hread .*creation|Resource temporarily unavailable")


def last_in(text: str, start: int, end: int, gist: str) -> int | None:
    """Return where a part of a log last reports a signal. `gist` is that part with no digits."""
    places = []
    for cue in (each for each in _CUES.split("|") if each in gist):
        position = end
        for _ in range(_MOST_LINES):
            if (position := text.rfind(cue, start, position)) < 0:
                break
            around = text[max(0, position - 200) : position].rpartition("\n")[2]
            line = around + text[position : position + 200].partition("\n")[0]
            if any(each.search(line) for each in (*_PATTERNS.values(), _KERNEL_DIED)):
                places.append(position)
    return max(places, default=None)


def finding(event: Event) -> Finding:
    """Return the finding for the signal near this line. A launcher kills the other processes."""
    name = next((x for x, each in _PATTERNS.items() if each.search(event.near)), "")
    opening = (
        f"The program was ended by {name}, {_SIGNALS[name][1]}."
        if name
        else "The notebook's kernel crashed."
    )
    said = next(iter(_LAST_WORDS.findall(event.near)), "")
    opening += f' Its last words were: "{short(said, 300)}".' if said else ""
    if name == "SIGKILL" or _NO_MEMORY.search(said):
        return Finding(
            "warning",
            "not_skew",
            f"{opening} Most likely the machine or the job ran out of memory (RAM), which is not "
            "version skew.",
            ways=(
                "Reduce the batch size, the input or the number of workers, or use more memory.",
                "`dmesg` or the scheduler's log shows whether it was memory or a time limit.",
            ),
        )
    if _NO_THREAD.search(said):
        message = f"{opening} It could not start a thread, which is not version skew."
        way = "Raise the limit on processes (`ulimit -u`), or give it fewer cores with `taskset`."
        return Finding("warning", "not_skew", message, ways=(way,))
    if pair := versions.stated_plugin(event.stated):
        return replace(pair, message=f"{pair.message} That can cause this crash.")
    return _by_its_place(Finding("error", "unknown", opening, remedy=REPAIR), name, event)


def _by_its_place(found: Finding, name: str, event: Event) -> Finding:
    dump = _DUMP.search(event.near)
    dumped = _DUMPED_FRAME.findall(dump[1]) if dump else []
    frames = [Frame(path.replace("\\", "/"), *rest) for path, *rest in dumped]
    inner = next((each for each in frames if not each.standard), None)
    if inner and inner.package and inner.function == "<module>":
        message = (
            f"{found.message} It crashed while importing {whose(inner)}. Most likely its compiled "
            "code conflicts with that of a package that was loaded before it."
        )
        ways = (
            f"Import {inner.package} first, or upgrade or reinstall it.",
            "Take the compiled packages from one source, either pip or conda.",
        )
        return replace(
            found, kind="broken_install", message=message, ways=ways, package=inner.package
        )
    where = f" It crashed in {whose(inner)}." if inner and inner.package else ""
    message = (
        f"{found.message}{where} That is a fault in compiled code, and the log does not show "
        "whether it is version skew."
    )
    return replace(found, message=message).with_ways(
        None if name else "Running out of memory does this too. Run it as a script to see which.",
        "A full disk or /dev/shm causes a bus error." if name == "SIGBUS" else None,
        "If it is a bug in XLA, upgrade jax and jaxlib, or go back to the release that worked.",
        "A plugin from another release than jaxlib, or CUDA libraries on LD_LIBRARY_PATH, can "
        "cause one too. `jaxlock doctor` checks both.",
        None if frames else "`python -X faulthandler` shows where it crashes.",
    )
