"""Install a line into a folder, with its own Python and every hash checked."""

import argparse
import contextlib
import os
import shlex
from pathlib import Path
from typing import TYPE_CHECKING

from jaxlock.catalog import Catalog, full_target
from jaxlock.cli import options
from jaxlock.console import say, size
from jaxlock.errors import UsageError
from jaxlock.record import Record

if TYPE_CHECKING:
    from jaxlock.hardware import Machine
    from jaxlock.project.folder import Project

NAME = "install"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dir", metavar="DIR", help="a new or empty folder, or one to mend")
    parser.add_argument("--line", metavar="L", help=f"{options.LINE_HELP} (the default)")
    parser.add_argument("--target", metavar="T", help=f"auto (the default), {options.TARGET_HELP}")
    parser.add_argument(
        "--from", dest="bundle", metavar="BUNDLE", type=Path, help="install with no network"
    )
    parser.add_argument(
        "--compile", action="store_true", help="compile bytecode, for a read-only environment"
    )
    options.add_project(parser, " (default: this folder's, if it has one)")
    options.add_sources(parser)


def run(args: argparse.Namespace) -> int:
    from jaxlock import hardware
    from jaxlock.environment import RECORD_COPY, python_in
    from jaxlock.install import activation, folder, install, preflight
    from jaxlock.install.origin import Origin
    from jaxlock.registry.sources import Sources

    if not args.dir:
        raise UsageError("the folder's name is empty", "Give one, as in `jaxlock install env`.")
    prefix = Path(os.path.abspath(os.path.expanduser(args.dir)))
    catalog, machine = Catalog(), hardware.detect()
    project = options.project(args, or_here=not args.bundle)
    if args.project and (args.line or args.bundle):
        raise UsageError("a project has its own lock", "Drop --line and --from, or --project.")
    with contextlib.ExitStack() as stack:
        if project:
            origin = Origin(options.sources(args))
            record, reason = _of_project(project, args.target, prefix, machine)
        elif args.bundle:
            from jaxlock import bundle

            origin = Origin(Sources(indexes=()), stack.enter_context(bundle.opened(args.bundle)))
            record = Record.read(Path(origin.bundle or "", bundle.RECORD))
            reason = "the bundle's"
            if not _matches(args, record):
                raise UsageError(f"the bundle holds {record.title}", "Drop --line and --target.")
        else:
            origin = Origin(options.sources(args))
            record, reason = _pick(args, prefix, catalog, machine)
        say(f"Line {record.line}, target {record.target}: {reason}")
        preflight.require_system(record, machine)
        folder.require_usable(prefix, record)
        if not (prefix / RECORD_COPY).exists():
            lock = record.on(machine.platform)
            preflight.require_space(prefix, record, machine.platform, catalog.installed_mb(record))
            download = size(sum(package.size for package in lock.packages))
            say(f"Installing {len(lock.packages)} packages ({download} packed) into {prefix}")
        changed = install(prefix, record, origin, compiled=args.compile)
    if project and project.state.addresses:
        from jaxlock.project.trying import install_addressed

        install_addressed(prefix, project.state.addresses, origin.sources, record.request.cutoff)

    python = python_in(prefix)
    report = {
        "prefix": str(prefix),
        "python": str(python),
        "line": record.line,
        "target": record.target,
        "reason": reason,
        "record": record.digest,
        "installed": changed,
    }
    options.show(
        args,
        report,
        f"{'Installed' if changed else 'Already whole:'} {record.title}.\n"
        f"  activate: {activation.command(prefix)}\n"
        f"  test:     jaxlock smoke --python {shlex.quote(str(python))}",
    )
    return 0


def _matches(args: argparse.Namespace, record: Record) -> bool:
    asked = Catalog().line("current") if args.line == "current" else args.line
    line = not asked or f"{record.line}.".startswith(f"{asked}.")
    return line and full_target(args.target or "auto") in ("auto", record.target)


def _of_project(
    project: "Project", target: str | None, prefix: Path, machine: "Machine"
) -> tuple[Record, str]:
    from jaxlock import choose
    from jaxlock.environment import RECORD_COPY

    if target not in (None, "auto"):
        return project.record(target or ""), "the project's lock, as asked"
    if (prefix / RECORD_COPY).exists():
        return project.record(Record.read(prefix / RECORD_COPY).target), "the project's lock"
    line, asked = project.state.terms.line, project.state.target
    if (
        machine.gpus
        and asked
        and asked.startswith("cuda")
        and not choose.obstacle(machine, line, asked, Catalog())
    ):
        return project.record(asked), "the project's lock, with the target that it asks for"
    choice = choose.choose(machine, line, Catalog())
    return project.record(choice.target), f"the project's lock; {choice.reason}"


def _pick(
    args: argparse.Namespace, prefix: Path, catalog: Catalog, machine: "Machine"
) -> tuple[Record, str]:
    from jaxlock import choose
    from jaxlock.environment import RECORD_COPY

    if (prefix / RECORD_COPY).exists() and _matches(args, own := Record.read(prefix / RECORD_COPY)):
        return own, "the folder's own lock"
    line = catalog.line(args.line or "current")
    if args.target in (None, "auto"):
        choice = choose.choose(machine, line, catalog)
        return catalog.record(line, choice.target), choice.reason
    record = catalog.record(line, args.target)
    if machine.gpus and (problem := choose.obstacle(machine, line, record.target, catalog)):
        say(f"warning: it will not run on this machine's GPU: {problem}")
    return record, "as asked"
