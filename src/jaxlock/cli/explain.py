"""Say what an error means, and which versions avoid it."""

import argparse
import sys

from jaxlock.cli import options
from jaxlock.errors import UsageError


def configure(parser: argparse.ArgumentParser) -> None:
    about = "a traceback or log (default: standard input)"
    parser.add_argument("file", nargs="?", metavar="FILE", help=about)


def run(args: argparse.Namespace) -> int:
    from collections.abc import Iterator

    from jaxlock._util.console import say
    from jaxlock.diagnosis import finding, pasted
    from jaxlock.diagnosis.explain import explain_here
    from jaxlock.install.folder import is_generation
    from jaxlock.project.store import find_root

    def blocks() -> Iterator[str]:
        empty = True
        for block in pasted.blocks(args.file):
            empty = empty and not block.strip()
            yield block
        if empty:
            tip = "Pipe standard error too, as in `python x.py 2>&1 | jaxlock explain`."
            raise UsageError("the input is empty", tip)

    if not args.file and sys.stdin and sys.stdin.isatty():
        say("Paste the error, then press Ctrl-D (on Windows, Ctrl-Z and Enter).")
    findings, installed = explain_here(blocks())
    env = installed.stack.env if installed else None
    is_a_project = is_generation(env.prefix) if env else find_root()
    if installed and not is_a_project:
        from jaxlock.diagnosis.local_fixes import for_environment

        findings = [for_environment(each, installed) for each in findings]
    elif is_a_project:
        from jaxlock.diagnosis.project_fixes import in_a_project

        findings = [in_a_project(each) for each in findings]
    options.show(args, finding.report(findings), "\n\n".join(each.text() for each in findings))
    return finding.status(findings)
