"""Show what the cache holds, or free its space."""

import argparse
import dataclasses

from jaxlock.cli import options


def configure(parser: argparse.ArgumentParser) -> None:
    about = "prune deletes what no environment uses, and clean deletes everything"
    parser.add_argument("action", nargs="?", choices=("prune", "clean"), help=about)


def run(args: argparse.Namespace) -> int:
    from jaxlock._util.cache import location
    from jaxlock._util.console import size
    from jaxlock.provision import cleaning

    rows, report = list[str](), dict[str, object](path=str(location()))
    if args.action:
        action = cleaning.prune if args.action == "prune" else cleaning.clean
        cleaned = action() if location().is_dir() else cleaning.Cleaned(0, [])
        rows.append(f"Freed {size(cleaned.freed)}.")
        rows += (f"Kept the environment {name}, which is in use." for name in cleaned.in_use)
        report |= dataclasses.asdict(cleaned)
    parts, environments = cleaning.parts(), cleaning.environments()
    total = sum(part.bytes for part in parts)
    rows.append(f"{location()} holds {size(total)}{':' if total else '.'}")
    rows += (f"  {size(x.bytes):>8}  {x.name:9} {x.holds}" for x in parts if x.bytes)
    rows += (f"{'':22}{name}" for name in environments)
    report |= {"bytes": total, "parts": [*map(dataclasses.asdict, parts)]}
    options.show(args, report | {"environments": environments}, "\n".join(rows))
    return 0
