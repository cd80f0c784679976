"""Write a lock for another tool, Colab or an offline cluster."""

import argparse
import os
from pathlib import Path

from jaxlock.cli import options
from jaxlock.errors import UsageError

#: The formats that hold a lock unchanged. A file for Colab is resolved again.
FORMATS = ("requirements", "constraints", "conda-lock", "pylock", "pixi", "cyclonedx", "bundle")


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--format", required=True, choices=(*FORMATS, "colab", "sif"))
    add("--line", metavar="L", help=f"{options.LINE_HELP} (default: the project's, or current)")
    add("--target", metavar="T", help=f"{options.TARGET_HELP} ({options.CPU_BY_DEFAULT})")
    about = "such as linux-64, or all; may be repeated (default: all; for a bundle, this machine)"
    add("--platform", action="append", metavar="P", help=about)
    add(
        "--runtime",
        metavar="R",
        help="for colab: latest, or an older runtime's name (default: the newest that fits)",
    )
    about = "a file; a folder for pixi; a folder or .tar for a bundle (default: standard output)"
    add("-o", "--output", metavar="PATH", default="-", help=about)
    options.add_project(parser)
    options.add_sets(parser, "also export")
    options.add_policy(parser)
    options.add_sources(parser)


def run(args: argparse.Namespace) -> int:
    from jaxlock import export, platforms
    from jaxlock._util.console import Redacted, assignments, say, show
    from jaxlock.provision import selection

    if args.output == "-" and args.json:
        raise UsageError("--json and the export cannot both use standard output", "Add -o PATH.")
    if args.runtime and args.format != "colab":
        raise UsageError("--runtime is only for Colab", "Drop it, or use --format colab.")
    root = selection.project_root(args.project, or_here=not args.line)
    # These three install nothing on a machine such as this one.
    is_harmless = args.format in ("constraints", "cyclonedx", "colab") and args.target is None
    target = "cpu" if is_harmless else options.target_or_cpu(args, "export")
    policy = options.policy(args, has_lock=bool(root or args.line))
    sources, path = options.sources(args, root), Path(os.path.expanduser(args.output))
    record, variables = selection.to_export(
        root, args.line, target, options.sets(args), options.catalog(args), policy, sources
    )
    export.require_possible(args.format, record)
    if args.format != "sif" and (settings := assignments(variables)):
        say(f"warning: To get the project's results, set {settings} where this is used.")
    if unsafe := export.warnings(args.format, record, to_a_file=args.output != "-"):
        say("warning: " + "\n".join(unsafe))
    single = {"bundle": platforms.current(), "colab": "linux-64", "sif": "linux-64"}
    usual = single.get(args.format, "all")
    chosen = args.platform or [usual]
    chosen = list(record.platforms if "all" in chosen else dict.fromkeys(chosen))
    report = {"path": str(path.absolute()), "format": args.format, **options.identify(record)}
    if args.format == "colab":
        from jaxlock.export.colab import export as colab

        if chosen != [usual]:
            raise UsageError(f"Colab runs on {usual}", "Drop --platform.")
        file = colab.render(record, sources, args.runtime, to_a_file=args.output != "-")
        for note in file.notes:
            say(note)
        report |= {"runtime": file.runtime, "restart": file.restart, "notes": file.notes}
        if args.output == "-":
            show(Redacted(file.text), end="")
        else:
            export.write_file(args.format, path, lambda: file.text, file.fixes)
    elif args.format == "sif":
        from jaxlock.export import sif

        if chosen != [usual] or args.output == "-":
            raise UsageError(
                f"an image is written to a file, and only for {usual}",
                "Give -o NAME.sif, and no --platform.",
            )
        report["wrappers"] = str(sif.write(path.absolute(), record, sources, variables))
    elif args.output == "-":
        text = export.render(args.format, export.on_platforms(record, chosen), sources)
        show(Redacted(text), end="")
    else:
        export.export(args.format, record, path, sources, chosen)
    if args.output != "-":
        done = f"Wrote {path}: {record.title}, for {', '.join(chosen)}"
        done += f"\nPut {report['wrappers']} on PATH to use it." if "wrappers" in report else ""
        options.show(args, report | {"platforms": chosen}, done)
    return 0
