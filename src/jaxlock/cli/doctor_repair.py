"""`jaxlock doctor -- COMMAND`, and what it prints."""

import argparse
import contextlib
import os
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from jaxlock.cli import options
from jaxlock.errors import UsageError

if TYPE_CHECKING:
    from jaxlock.diagnosis.finding import Finding
    from jaxlock.repair.report import RepairReport

_TIMEOUT = _TIME_LIMIT = 1800
_MOST_LISTED = 12


def configure(parser: argparse.ArgumentParser) -> None:
    parser.takes_a_command = True  # type: ignore[attr-defined]
    parser.set_defaults(command=[])
    parser.usage = "%(prog)s [options] [FILE]\n       %(prog)s [options] -- COMMAND..."
    about = (
        "Run the command after --, and search for the smallest change of packages that cures it."
    )
    add = parser.add_argument_group("repair by trial", about).add_argument
    add("--fix", action="store_true", help="make that change; without this, nothing changes")
    about = f"seconds after which no more changes are tried (default: {_TIME_LIMIT})"
    add("--time-limit", type=options.seconds, metavar="S", help=about)
    add("--restart", action="store_true", help="do not resume an earlier search")
    options.add_allow_write(parser)
    options.add_sources(parser)


def is_asked_for(args: argparse.Namespace) -> bool:
    given = [x for x in ("fix", "time_limit", "restart", "allow_write") if getattr(args, x)]
    if args.command and args.file:
        raise UsageError("give FILE or a command, not both", "A list of packages cannot be run.")
    if (args.command or given) and not any(args.command[1:2]):
        what = f"--{given[0].replace('_', '-')} needs a command" if given else "there is no command"
        raise UsageError(what, "Give the one that fails after --, as in `-- python train.py`.")
    return bool(args.command)


def run(args: argparse.Namespace) -> int:
    import dataclasses
    from pathlib import Path

    from jaxlock._util.console import say
    from jaxlock.diagnosis import finding
    from jaxlock.diagnosis.privacy import public
    from jaxlock.install.folder import is_generation
    from jaxlock.project.store import find_root, owner
    from jaxlock.repair import backup, steps
    from jaxlock.run import default_environment
    from jaxlock.run.request import with_python
    from jaxlock.trial.runner import Command

    words = with_python(args.command[1:])
    if python := _in_the_shebang(words[0]):
        words = [python, *words]
    env = default_environment.inspect(named := args.python or _python_of(words[0]))
    beside = Path(".venv")
    is_other = (beside / "pyvenv.cfg").exists() and not beside.samefile(env.prefix)
    if is_other and not (named or find_root()):
        message = f"`python` on PATH is that of {env.prefix}, and this folder has a .venv"
        raise UsageError(message, "Say which one you mean with --python.")
    say(f"The environment is {public(str(env.prefix))}")
    backup.recover(env)
    noted = owner.read(env.prefix) if is_generation(env.prefix) else None
    project = noted.root_from(env.prefix) if noted else None
    root = Path(find_root() or Path.cwd())
    command = Command(words, root, args.timeout or _TIMEOUT, Path.cwd(), args.allow_write)
    chosen = steps.RepairOptions(args.fix, args.time_limit or _TIME_LIMIT, args.restart, project)
    report, findings = steps.repair(command, env, chosen, options.sources(args, project))
    fields = finding.report(findings) | {"repair": dataclasses.asdict(report)}
    options.show(args, fields, _text(report, findings))
    return int(report.result not in ("passes", "fixed"))


def _in_the_shebang(program: str) -> str | None:
    """Return the Python that a script which is given by its path names in its first line."""
    with contextlib.suppress(OSError), open(program, "rb") as file:
        found = re.match(rb"#! *(/\S+/python[\d.]*)\s", file.readline(4096))
        return os.fsdecode(found[1]) if found and os.path.dirname(program) else None
    return None


def _python_of(program: str) -> str | None:
    """Return the Python beside a program that is named by its path, as in .venv/bin/pytest."""
    folder, name = os.path.split(program)
    if folder and name.startswith("python"):
        return program
    beside = os.path.join(folder, "python")
    return beside if os.path.basename(folder) == "bin" and os.path.exists(beside) else None


def _text(report: "RepairReport", findings: "list[Finding]") -> str:
    from jaxlock._util.console import printable
    from jaxlock.diagnosis.privacy import public

    if report.result == "passes":
        return "The command passes, so there is nothing to repair."
    rows = [*map(public, _found(report) if report.changes else _not_found(report, findings))]
    rows += (f"note: {public(note.rstrip('.'))}." for note in report.notes)
    if report.result == "fixed":
        rows += [f"This was run: {report.command}", f"To go back: {report.undo}"]
    elif report.command:
        other = ", or give --fix" * (report.result == "found")
        rows += [f"Make the change with this command{other}:", f"  {report.command}"]
    return "\n".join(map(printable, rows))


def _found(report: "RepairReport") -> Iterator[str]:
    count = f"{len(report.changes)} {'change' if len(report.changes) == 1 else 'changes'}"
    runs = sum(each.outcome != "not_run" for each in report.tried)
    yield {
        "fixed": f"Repaired: the command now passes, after {count}.",
        "undone": f"Not repaired, although the command passes in a copy with {count}.",
    }.get(report.result, f"In a copy of the environment, the command passes with {count}.")
    yield f"The error was: {report.tried[0].error}"
    for each in report.changes:
        yield f"  {each}: {each.reason}" if each.reason else f"  {each}"
    yield f"That took {runs} runs." + " Nothing was changed." * (report.result != "fixed")


def _not_found(report: "RepairReport", findings: "list[Finding]") -> Iterator[str]:
    first, *others = report.tried
    if report.result == "out_of_time":
        yield "Found no repair in time. After --time-limit, the same command goes on from here."
    elif report.result == "not_versions":
        yield "The cause is probably not a version."
    elif not others and not any(each.kind == "not_skew" for each in findings):
        yield "Found no repair, since the failure points to no package that could be changed."
    elif any(each.outcome == "passes" for each in others):
        yield "Found no repair that can be made."
    elif any(each.severity == "error" and each.kind != "not_skew" for each in findings):
        yield "No change of packages that was tried makes the command pass."
    else:
        yield "No change of packages helps, so the cause is probably not a version."
    yield f"The error is: {first.error}"
    for each in (x for x in findings if x.kind != "unknown"):
        yield from each.text().splitlines()
    yield "These were tried:" if others else "Nothing else was run."
    for tried in others[:_MOST_LISTED]:
        moved = ", ".join(map(str, tried.changes)) or "no change"
        said = "the same error" if tried.error == first.error else tried.error or "passes"
        yield f"  {moved}: {'not run, since ' * (tried.outcome == 'not_run')}{said}"
    if others[_MOST_LISTED:]:
        yield f"  and {len(others) - _MOST_LISTED} more, which --json lists"
