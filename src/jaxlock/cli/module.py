"""Print a modulefile that offers an environment to a cluster's users."""

import argparse

from jaxlock.cli import options


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_python(parser)
    about = "lua for Lmod (the default), or tcl for Environment Modules"
    parser.add_argument("--format", choices=("lua", "lmod", "tcl"), default="lua", help=about)


def run(args: argparse.Namespace) -> int:
    from jaxlock._util.console import say
    from jaxlock.cluster import site_module
    from jaxlock.formats import modulefile

    module = site_module.describe(args.python)
    notes = [*site_module.obstacles(module)]
    for note in notes:
        say(f"warning: {note}")
    kind = "tcl" if args.format == "tcl" else "lua"
    text = modulefile.tcl(module) if kind == "tcl" else modulefile.lua(module)
    options.show(args, {"format": kind, "modulefile": text, "notes": notes}, text.rstrip("\n"))
    return 0
