"""Work out which line a repository needs, and lock it there with its own dependencies."""

import argparse
import dataclasses
import re
from pathlib import Path
from typing import TYPE_CHECKING

from jaxlock.cli import options

if TYPE_CHECKING:
    from jaxlock.project.init import Outcome
    from jaxlock.requirement import Requirement

NAME = "init"


def minor_version(text: str) -> str:
    if not re.fullmatch(r"3\.\d{1,2}", text):
        raise argparse.ArgumentTypeError(f"expected a minor version such as 3.11, found {text!r}")
    return text


def day(text: str) -> str:
    import datetime

    try:
        return datetime.date.fromisoformat(text).isoformat()
    except ValueError:
        message = f"expected a date such as 2024-04-02, found {text!r}"
        raise argparse.ArgumentTypeError(message) from None


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("dir", nargs="?", default=".", metavar="DIR", help="default: this folder")
    add("--check", metavar="COMMAND", help="try lines until this command passes")
    options.add_timeout(parser, "for each check", 1800)
    about = "read the dependencies from this file, and not from those that are found"
    add("-r", dest="lists", action="append", default=[], type=Path, metavar="FILE", help=about)
    add("--with", dest="extra", action="append", default=[], metavar="PACKAGE", help="one more")
    add("--dry-run", action="store_true", help="report, and write nothing")
    add("--no-deps", action="store_true", help="do not read the dependencies' source")
    chosen = parser.add_argument_group("overrides, which a later init keeps")
    chosen.add_argument("--line", metavar="L", help=options.LINE_HELP)
    chosen.add_argument("--target", metavar="T", help="lock only this one beside cpu")
    chosen.add_argument("--python-version", type=minor_version, metavar="3.N")
    chosen.add_argument("--cutoff", type=day, metavar="DATE", help="the last day that counts")
    options.add_sources(parser)


def run(args: argparse.Namespace) -> int:
    from jaxlock._util.console import printable
    from jaxlock.catalog import Catalog
    from jaxlock.errors import UsageError, redact
    from jaxlock.project import init

    if args.check is not None and not args.check.strip():
        raise UsageError("--check is empty", 'Give a command, as in --check "python train.py".')
    line = args.line and Catalog().line(args.line)
    chosen = init.Options(
        init.Choices(line, args.target, args.python_version, args.cutoff),
        lists=args.lists,
        extra=args.extra,
        check=args.check,
        timeout=args.timeout,
        dry_run=args.dry_run,
        no_deps=args.no_deps,
    )
    outcome = init.init(Path(args.dir).expanduser().absolute(), chosen, options.sources(args))
    text = "\n".join(redact(printable(row)) for row in _text(outcome, args))
    options.show(args, _json(outcome), text)
    return 0 if outcome.found else 1


def _status(each: "Requirement") -> str:
    return "left_out" if each.left_out else "changed" if each.note else "kept"


def _json(outcome: "Outcome") -> dict[str, object]:
    from jaxlock.errors import redact

    draft, (first, last) = outcome.settlement, outcome.fit.range()
    versions = draft.resolution.versions if draft.resolution else {}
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
                "version": versions.get(each.package),
                "note": redact(each.note) or None,
            }
            for each in draft.wanted
        ],
        "nearest": outcome.fit.line,
        "target": outcome.target,
        "python": draft.terms.python,
        "cutoff": draft.terms.cutoff,
        "notes": [redact(note) for note in outcome.notes],
        "tried": [{"line": line, "outcome": redact(what)} for line, what in outcome.tried],
        "written": outcome.written,
    }


def _text(outcome: "Outcome", args: argparse.Namespace) -> list[str]:
    import shlex

    from jaxlock.catalog import environment_name
    from jaxlock.diagnosis.advice import in_words
    from jaxlock.project.store import FOLDER

    draft, line = outcome.settlement, outcome.fit.line
    if not outcome.found:
        lines = [f"No line fits, so nothing was written. The nearest is {line}:"]
        lines += (f"  {reason.message}" for reason in outcome.reasons)
        return [*lines, f"Take it with --line {line}, or let --check decide."]
    ends = outcome.fit.range()
    lines = [f"Line {line}. The code suits {in_words(ends)}." if any(ends) else f"Line {line}."]
    lines += (f"  {reason.message}" for reason in outcome.reasons)
    changed: dict[str, list[Requirement]] = {}
    for each in (each for each in draft.wanted if each.note):
        changed.setdefault(f"{_status(each).replace('_', ' ')}: {each.note}", []).append(each)
    kept = sum(not each.note for each in draft.wanted)
    lines.append(f"Requirements: {kept} of {len(draft.wanted)} as written.")
    for note, alike in changed.items():
        where = ", ".join(dict.fromkeys(x.place if len(alike) == 1 else x.file for x in alike))
        lines += [f"  {', '.join(each.text for each in alike)} ({where})", f"    {note}"]
    lines += outcome.notes
    if args.dry_run:
        return [*lines, "Nothing was written."]
    place = shlex.quote(str(Path(args.dir, FOLDER)))
    name = environment_name(outcome.target or "cpu")
    project = "" if args.dir == "." else f" --project {shlex.quote(args.dir)}"
    done = f"Locked in {place}. Use either of:" if outcome.written else f"{place} is up to date:"
    ways = f"  jaxlock install env{project}", f"  pixi run -m {place} -e {name} python ..."
    return [*lines, done, *ways]
