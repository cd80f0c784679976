"""Write a lock for another tool, a mirror or an offline cluster."""

import argparse
from pathlib import Path

from jaxlock.cli import options
from jaxlock.errors import UsageError

NAME = "export"
FORMATS = ("requirements", "constraints", "conda-lock", "pylock", "pixi", "cyclonedx", "bundle")


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--format", required=True, choices=FORMATS)
    add("--line", metavar="L", default="current", help=options.LINE_HELP)
    add("--target", metavar="T", default="cpu", help=f"{options.TARGET_HELP} (default: cpu)")
    about = "such as linux-64, or all; may be repeated (default: all; for a bundle, this machine)"
    add("--platform", action="append", metavar="P", help=about)
    about = "a file; a folder for pixi; a folder or .tar for a bundle (default: standard output)"
    add("-o", "--output", metavar="PATH", default="-", help=about)
    options.add_project(parser)
    options.add_sources(parser)


def run(args: argparse.Namespace) -> int:
    from jaxlock import export, platforms, selection

    record = selection.to_export(selection.open_project(args.project), args.line, args.target)
    chosen = args.platform or ([platforms.current()] if args.format == "bundle" else ["all"])
    chosen = list(record.platforms if "all" in chosen else dict.fromkeys(chosen))
    if args.output == "-":
        if args.json:
            raise UsageError("--json and the export both want standard output", "Add -o PATH.")
        part = export.on_platforms(record, chosen)
        print(export.render(args.format, part, options.sources(args)), end="")
        return 0
    path = Path(args.output).expanduser()
    export.export(args.format, record, path, options.sources(args), chosen)
    report = {"path": str(path.absolute()), "format": args.format, **options.identify(record)}
    report["platforms"] = chosen
    options.show(args, report, f"Wrote {path}: {record.title}, for {', '.join(chosen)}")
    return 0
