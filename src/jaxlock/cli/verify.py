"""Check that an environment is exactly its lock."""

import argparse
import contextlib
from pathlib import Path
from typing import TYPE_CHECKING

from jaxlock._util import shell
from jaxlock.cli import options

if TYPE_CHECKING:
    from jaxlock.environment import Environment
    from jaxlock.record import Record
    from jaxlock.verify import Difference

_MOST_SHOWN = 200
_JSON_FIELDS = ("kind", "package", "expected", "found", "file")


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    options.add_python(parser)
    add("--files", action="store_true", help="also compare every file with the locked archives")
    about = "like --files, but offline, with the archives of this bundle"
    add("--from", dest="bundle", metavar="BUNDLE", type=Path, help=about)
    add("--line", metavar="L", help="the line to compare with (default: the environment's own)")
    add("--target", metavar="T", help=options.TARGET_HELP)
    options.add_sources(parser)


def run(args: argparse.Namespace) -> int:
    from jaxlock import environment, verify
    from jaxlock.environment import layer
    from jaxlock.provision import selection

    given = environment.inspect(args.python)
    env, added = given.base or given, {x.name: x.version for x in layer.own_packages(given)}
    record, root, at_urls, stale = selection.to_verify(
        env, args.line, args.target, options.catalog(args)
    )
    by_file = args.files or bool(args.bundle)
    differences = _by_file(args, given, record, root) if by_file else verify.verify(given, record)
    if root:
        differences = verify.in_project(differences, env, root, at_urls)
    certain = [x for x in differences if x.kind != "unchecked"]
    for name in at_urls if by_file else ():
        differences.append(verify.Difference("unchecked", name, found="its URL has no hash"))
    stale = stale and bool(certain)
    lines = list(map(str, differences[:_MOST_SHOWN]))
    if len(differences) > _MOST_SHOWN:
        lines.append(f"and {len(differences) - _MOST_SHOWN} more; --json lists them all")
    if not differences:
        lines.append(_passed(env, record, by_file))
    elif not certain:
        lines.append(f"No other file of {env.prefix} differs from {record.title}.")
    elif given.base and all(x.package in added for x in certain):
        names = " ".join(sorted({x.package for x in certain}))
        undo = f"{shell.quote(given.python)} -m pip uninstall"
        lines.append(
            f"The differences are in the layer, not in {record.title}. Run `{undo} {names}`."
        )
    elif stale:
        lines.append(
            f"{env.prefix} is out of date: the lock has changed. {verify.remedy(env, root)}"
        )
    else:
        lines.append(f"{env.prefix} differs from {record.title}. {verify.remedy(env, root)}")
    lines += _advice(differences)
    if given.base:
        listed = ", ".join(f"{name} {version}" for name, version in added.items()) or "nothing"
        lines.append(f"The layer {given.prefix} adds {listed}")
    report = {"ok": not differences, "prefix": str(env.prefix), **options.identify(record)}
    report["files"] = by_file
    report["out_of_date"] = stale
    report["layer"] = {"prefix": str(given.prefix), "packages": added} if given.base else None
    report["differences"] = [{key: getattr(x, key) for key in _JSON_FIELDS} for x in differences]
    options.show(args, report, "\n".join(lines))
    return 1 if differences else 0


def _by_file(
    args: argparse.Namespace, env: "Environment", record: "Record", root: Path | None
) -> "list[Difference]":
    from jaxlock import verify
    from jaxlock.install.origin import Origin
    from jaxlock.registry import bundle

    with bundle.opened(args.bundle) if args.bundle else contextlib.nullcontext() as unpacked:
        origin = Origin(options.sources(args, root), unpacked)
        return verify.verify(env, record, check_files=True, origin=origin)


def _passed(env: "Environment", record: "Record", by_file: bool) -> str:
    from jaxlock.environment import conda_packages

    if not by_file:
        return f"{env.prefix} has the packages of {record.title}. `--files` checks their bytes too."
    if conda_packages(env.prefix):
        return f"{env.prefix} is exactly {record.title}, file by file"
    return (
        f"{env.prefix} has the wheels of {record.title}, file by file. "
        "Its Python and pip are not the lock's, and were not checked."
    )


def _advice(differences: "list[Difference]") -> list[str]:
    lines, unchecked = [], [x for x in differences if x.kind == "unchecked"]
    if any(x.kind == "added" and x.file for x in differences):
        lines.append("Reinstalling may not remove an added file, so delete it yourself.")
    if unchecked:
        names = ", ".join(dict.fromkeys(x.package for x in unchecked))
        lines.append(f"The check is incomplete: {names} could not be compared with the lock.")
    if any(x.expected and not x.from_source for x in unchecked):
        lines.append(
            "Run it where the package index and conda channel can be reached, or supply the "
            "archives with --from BUNDLE, --index-url or --channel."
        )
    return lines
