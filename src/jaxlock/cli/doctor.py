"""Find versions that do not work together, or the change of them that makes a command pass."""

import argparse
import dataclasses
from typing import TYPE_CHECKING

from jaxlock.cli import doctor_repair, options
from jaxlock.errors import UsageError

if TYPE_CHECKING:
    from jaxlock.diagnosis.doctor.known_faults import KnownFault
    from jaxlock.diagnosis.doctor.report import Report
    from jaxlock.diagnosis.stack import Stack


def configure(parser: argparse.ArgumentParser) -> None:
    about = "a list of packages, such as the output of pip freeze; - is standard input"
    parser.add_argument("file", nargs="?", metavar="FILE", help=about)
    options.add_python(parser, options.PROJECTS_PYTHON)
    about = "seconds to allow for each import (default: 60), or each run of a command (1800)"
    parser.add_argument("--timeout", type=float, metavar="S", help=about)
    doctor_repair.configure(parser)


def run(args: argparse.Namespace) -> int:
    from jaxlock import hardware
    from jaxlock._util.console import say
    from jaxlock.diagnosis import doctor, finding, pasted, privacy, stack
    from jaxlock.install.folder import is_generation
    from jaxlock.repair import backup
    from jaxlock.run import default_environment

    if args.timeout is not None and not 0 < args.timeout <= 86400:
        raise UsageError("--timeout must be between 0 and 86400 seconds", "Leave it out.")
    if doctor_repair.is_asked_for(args):
        return doctor_repair.run(args)
    if args.file and args.python:
        tip = "Prefer --python, since doctor can check more in an environment than in a list."
        raise UsageError("give FILE or --python, not both", tip)
    if args.file:
        found = stack.of_list(pasted.blocks(args.file))
        report = doctor.examine(found)
    else:
        backup.recover(env := default_environment.inspect(args.python))
        found = stack.of_environment(env)
        if "jax" not in found.versions:
            where = privacy.public(str(env.prefix))
            raise UsageError(f"{where} has no jax", "Choose the environment with --python.")
        report = doctor.examine(found, hardware.detect(), args.timeout or doctor.TIMEOUT)
        if is_generation(env.prefix):  # the next `run` would undo what pip changes
            report = report.for_a_project()
    notes = [privacy.public(note) for note in report.unchecked]
    for note in notes if args.json else ():
        say(f"note: {note}")
    more = {"notes": notes, "known_faults": [*map(dataclasses.asdict, report.known_faults)]}
    options.show(args, finding.report(report.findings) | more, _text(found, report))
    return finding.status(report.findings)


def _text(found: "Stack", report: "Report") -> str:
    import textwrap

    from jaxlock import api
    from jaxlock._util.console import printable
    from jaxlock.diagnosis import advice, finding, privacy
    from jaxlock.diagnosis.fix import UseLine
    from jaxlock.faults import notices
    from jaxlock.libraries import NUMERICAL

    shown = ("jax", "jaxlib", *found.plugins, "libtpu", *NUMERICAL)
    head = [f"Python {found.python}"] if found.python else []
    head += (f"{name} {found.versions[name]}" for name in shown if name in found.versions)
    if found.env and found.env.base:
        head.append(f"in a layer over {found.env.base.prefix}")
    parts = [privacy.public(", ".join(head)), *(each.text() for each in report.findings)]
    parts += (
        _known_faults(report.known_faults),
        *map(privacy.public, notices.unmeasured(found.versions)),
    )
    notes = (f"note: {privacy.public(note)}" for note in report.unchecked)
    parts.append("\n".join(textwrap.fill(note, 100, subsequent_indent="  ") for note in notes))
    failed = finding.status(report.findings)
    ending = [] if failed else ["Found no error."]
    if not failed and any(each.state == "curable" for each in report.known_faults):
        ending.append("But this JAX has known faults that are not fixed here: see above.")
    if not failed and found.jax not in advice.lines() and api.load().not_knowing(found.jax):
        ending.append("That says little, since jaxlock has no data on this JAX release.")
    if not failed and found.env:
        ending.append("If a command fails here, `jaxlock doctor -- COMMAND` searches for a cure.")
    if report.fix:
        label = "Smallest fix" if failed else "If the first warning applies to you"
        ending.append(f"{label}: {printable(report.fix)}")
    if report.line and (report.findings or report.line != found.jax):
        ending += [f"Line {report.line} is CPU-only."] if advice.is_cpu_only(report.line) else []
        ending.append(f"Nearest line: {UseLine(report.line).command()}")
    return "\n\n".join(filter(None, [*parts, "\n".join(ending)]))


def _known_faults(known: "list[KnownFault]") -> str:
    import textwrap

    from jaxlock.faults import notices

    rows = []
    for each in (each for each in known if each.state != "cured"):
        where = "CPU" if each.backend == "cpu" else each.hardware
        cure = each.hold or ("The setting below fixes it." if each.fix else "It has no known fix.")
        rows.append(f"known fault {each.name} ({where}): {each.summary} {cure}")
    if cured := ", ".join(each.name for each in known if each.state == "cured"):
        rows.append(f"Known faults that are fixed here: {cured}.")
    rows = [textwrap.fill(row, 100, subsequent_indent="  ") for row in rows]
    if fixes := [(x.backend, x.fix) for x in known if x.fix and x.state == "curable"]:
        rows += ["Set this before Python starts, in addition to your own flags:"]
        rows += notices.settings_by_backend(fixes)
    return "\n".join([*rows, "`jaxlock list --faults` describes each one."] if rows else [])
