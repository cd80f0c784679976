"""Work out which line a repository needs, and lock it there with its own dependencies."""

import argparse
import dataclasses
import datetime
import re
from pathlib import Path
from typing import TYPE_CHECKING

from jaxlock.cli import options
from jaxlock.cli.smoke import seconds

if TYPE_CHECKING:
    from jaxlock.project.init import Outcome
    from jaxlock.project.wanted import Wanted

NAME = "init"


def minor_version(text: str) -> str:
    if not re.fullmatch(r"3\.\d{1,2}", text):
        raise argparse.ArgumentTypeError(f"expected a minor version such as 3.11, found {text!r}")
    return text


def day(text: str) -> str:
    try:
        return datetime.date.fromisoformat(text).isoformat()
    except ValueError:
        raise argparse.ArgumentTypeError(
            f"expected a date such as 2024-04-02, found {text!r}"
        ) from None


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dir", nargs="?", default=".", metavar="DIR", help="default: this folder")
    parser.add_argument("--check", metavar="COMMAND", help="try lines until this command passes")
    parser.add_argument(
        "--timeout", type=seconds, metavar="S", default=1800, help="for each check (default: 1800)"
    )
    parser.add_argument(
        "-r",
        dest="lists",
        action="append",
        default=[],
        type=Path,
        metavar="FILE",
        help="read the dependencies from this file, and not from those that are found",
    )
    parser.add_argument(
        "--with", dest="extra", action="append", default=[], metavar="PACKAGE", help="one more"
    )
    parser.add_argument("--dry-run", action="store_true", help="report, and write nothing")
    parser.add_argument(
        "--no-deps", action="store_true", help="do not read the dependencies' source"
    )
    chosen = parser.add_argument_group("overrides, which a later init keeps")
    chosen.add_argument("--line", metavar="L", help=options.LINE_HELP)
    chosen.add_argument("--target", metavar="T", help="lock only this one beside cpu")
    chosen.add_argument("--python-version", type=minor_version, metavar="3.N")
    chosen.add_argument("--cutoff", type=day, metavar="DATE", help="the last day that counts")
    options.add_sources(parser)


def run(args: argparse.Namespace) -> int:
    from jaxlock.catalog import Catalog
    from jaxlock.diagnosis.finding import printable
    from jaxlock.errors import UsageError, redact
    from jaxlock.project import init
    from jaxlock.project.settle import Choices

    if args.check is not None and not args.check.strip():
        raise UsageError("--check is empty", 'Give a command, as in --check "python train.py".')
    line = args.line and Catalog().line(args.line)
    choices = Choices(line, args.target, args.python_version, args.cutoff)
    how = args.check, args.timeout, args.dry_run, args.no_deps
    root = Path(args.dir).expanduser().absolute()
    found = init.init(
        root, init.Options(choices, args.lists, args.extra, *how), options.sources(args)
    )
    text = "\n".join(redact(printable(line)) for line in _text(found, args))
    options.show(args, _json(found), text)
    return 0 if found.found else 1


def _status(wanted: "Wanted") -> str:
    return "left_out" if wanted.left_out else "changed" if wanted.note else "kept"


def _json(outcome: "Outcome") -> dict[str, object]:
    from jaxlock.errors import redact

    found, (first, last) = outcome.settlement, outcome.fit.range()
    versions = (
        found.resolution.versions if found.resolution else found.base.on(found.platform).versions
    )
    return {
        "line": outcome.fit.line if outcome.found else None,
        "jax": {"min": first, "max": last},
        "reasons": [
            dataclasses.asdict(reason) | {"message": redact(reason.message)}
            for reason in outcome.reasons
        ],
        "requirements": [
            {
                "name": each.name,
                "text": redact(each.text),
                "file": each.file,
                "line": each.line,
                "status": _status(each),
                "requirement": None if each.left_out else redact(each.requirement),
                "version": versions.get(each.name or "") if found.resolution else None,
                "note": redact(each.note) or None,
            }
            for each in found.wanted
        ],
        "nearest": outcome.fit.line,
        "target": outcome.target,
        "python": found.terms.python,
        "cutoff": found.terms.cutoff,
        "notes": [redact(note) for note in outcome.notes],
        "tried": [{"line": line, "outcome": redact(what)} for line, what in outcome.tried],
        "written": outcome.written,
    }


def _text(outcome: "Outcome", args: argparse.Namespace) -> list[str]:
    import shlex

    from jaxlock.catalog import environment_name
    from jaxlock.diagnosis.ways import in_words
    from jaxlock.project.tree import OURS

    found, line = outcome.settlement, outcome.fit.line
    if not outcome.found:
        lines = [f"No line fits, so nothing was written. The nearest is {line}:"]
        lines += (f"  {reason.message}" for reason in outcome.reasons)
        return [*lines, f"Take it with --line {line}, or let --check decide."]
    ends = outcome.fit.range()
    lines = [f"Line {line}." + f" The code suits {in_words(ends)}." * any(ends)]
    lines += (f"  {reason.message}" for reason in outcome.reasons)
    changed: dict[str, list[Wanted]] = {}
    for each in (each for each in found.wanted if each.note):
        changed.setdefault(f"{_status(each).replace('_', ' ')}: {each.note}", []).append(each)
    kept = sum(not each.note for each in found.wanted)
    lines.append(f"Requirements: {kept} of {len(found.wanted)} as written.")
    for note, alike in changed.items():
        where = ", ".join(dict.fromkeys(x.place if len(alike) == 1 else x.file for x in alike))
        lines += [f"  {', '.join(each.text for each in alike)} ({where})", f"    {note}"]
    lines += outcome.notes
    if args.dry_run:
        return [*lines, "Nothing was written."]
    place, name = shlex.quote(str(Path(args.dir, OURS))), environment_name(outcome.target or "cpu")
    project = "" if args.dir == "." else f" --project {shlex.quote(args.dir)}"
    return [
        *lines,
        f"Locked in {place}. Use either of:" if outcome.written else f"{place} is up to date:",
        f"  jaxlock install env{project}",
        f"  pixi run -m {place} -e {name} python ...",
    ]
