"""`jaxlock migrate --convert`, and what it prints."""

import argparse
import os
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from jaxlock._util.console import printable
from jaxlock.cli import options
from jaxlock.errors import UsageError
from jaxlock.migrate.migration import MigrationOptions
from jaxlock.migrate.weights import conversion
from jaxlock.migrate.weights.conversion import ConversionOptions, Converted


def run(args: argparse.Namespace) -> int:
    _refuse_other_arguments(args)
    paths = [Path(os.path.expanduser(path)) for path in args.convert]
    root = conversion.repository(paths[0])
    chosen = ConversionOptions(args.to, args.origin, args.timeout)
    results = conversion.convert(paths, root, chosen, options.sources(args, root))
    text = "\n".join(printable(row) for each in results for row in _rows(each))
    options.show(args, {"conversions": [*map(asdict, results)]}, text)
    return 1 if any(each.error for each in results) else 0


def _refuse_other_arguments(args: argparse.Namespace) -> None:
    """Refuse the options of a migration that were given, and that a conversion would ignore."""
    if args.paths:
        raise UsageError("--convert takes no PATH", "Repeat --convert for each file.")
    taken = asdict(ConversionOptions())
    for name, default in asdict(MigrationOptions()).items():
        if name not in taken and (value := getattr(args, name, default)) not in (default, []):
            flag = f"--{'no-' * (value is False)}{name.replace('_', '-')}"
            tip = "--convert writes a copy of the weights, and migrates nothing. Run the two apart."
            raise UsageError(f"{flag} has no meaning with --convert", tip)


def _rows(each: Converted) -> Iterator[str]:
    if each.error:
        yield f"{each.file} was not converted: {each.error}"
        return
    yield f"{'Wrote' if each.written else 'Checked the existing'} {each.converted}."
    arrays = f"{each.arrays} array{'s' * (each.arrays != 1)}"
    yield f"  Lines {each.origin} and {each.to} load it with the same tree and bits ({arrays})."
    yield from (f"  {note}" for note in each.notes)
    yield f"  Point your code at it, in place of {each.file}."
