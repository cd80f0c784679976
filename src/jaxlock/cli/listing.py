"""Show the lines and targets, and how far each is proven."""

import argparse
from typing import Any

from jaxlock.cli import options
from jaxlock.errors import UsageError

_LEGEND = """
ran       the smoke tests passed on the target's own hardware
emulated  the tests passed under an emulator, such as Wine or QEMU
compiled  as loaded, and the real GPU or TPU compiler built the test programs, with no chip present
loaded    every accelerator library loads, and the tests pass on simulated CPU devices
locked    resolved for this platform, but never installed"""
_STAR = "*         proven by an earlier version of the smoke tests"


def configure(parser: argparse.ArgumentParser) -> None:
    about = "show every release of JAX: those that can be installed, and why any other cannot"
    add = parser.add_mutually_exclusive_group().add_argument
    add("--releases", action="store_true", help=about)
    about = "show the newest release of each tested library that works on each line"
    add("--libraries", action="store_true", help=about)
    about = "show the known wrong answers, crashes and slowdowns of JAX's releases, and their fixes"
    add("--faults", action="store_true", help=about)
    parser.add_argument("--line", metavar="L", help="with --faults: only this release's faults")


def run(args: argparse.Namespace) -> int:
    from jaxlock.catalog import Catalog
    from jaxlock.evidence import in_words
    from jaxlock.smoke import suite

    catalog, current = Catalog(), suite.digest()
    if args.line is not None and not args.faults:
        raise UsageError("--line works only with --faults", "Add --faults, or drop --line.")
    if args.faults:
        from jaxlock.cli import fault_list

        faults = fault_list.fields(catalog, None if args.line is None else catalog.line(args.line))
        options.show(args, {"faults": faults}, fault_list.text(faults))
        return 0
    if args.releases:
        from jaxlock.cli import release_list

        releases = release_list.fields(catalog, current)
        options.show(args, {"releases": releases}, release_list.text(releases))
        return 0
    if args.libraries:
        from jaxlock.cli import library_list

        on_cpu, on_others = library_list.fields(catalog)
        text = library_list.text(on_cpu, on_others)
        options.show(args, {"libraries": on_cpu, "other_targets": on_others}, text)
        return 0
    lines: list[dict[str, Any]] = []
    earlier: dict[str, dict[str, list[str]]] = {}
    cells: dict[tuple[str, str, str], dict[str, str]] = {}
    for line in catalog.lines():
        python = catalog.record(line, catalog.targets(line)[0]).request.python
        levels = {}
        for target in catalog.targets(line):
            proofs = catalog.evidence(line, target).platforms
            levels[target] = {p: proof.highest.level for p, proof in proofs.items()}
            if stale := [p for p, proof in proofs.items() if proof.highest.is_stale(current)]:
                earlier.setdefault(line, {})[target] = stale
            cells[line, python, target] = {p: in_words(x, current) for p, x in proofs.items()}
        lines.append({"name": line, "python": python, "targets": levels})

    columns = list(dict.fromkeys(platform for row in cells.values() for platform in row))
    rows = [["line", "python", "target", *columns]]
    rows += ([*names, *(row.get(p, "-") for p in columns)] for names, row in cells.items())
    legend = [_LEGEND, _STAR] if earlier else [_LEGEND]
    options.show(
        args, {"lines": lines, "earlier_suite": earlier}, "\n".join([*options.table(rows), *legend])
    )
    return 0
