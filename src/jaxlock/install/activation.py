"""Activation for those who have no conda."""

import shlex
import sys
from pathlib import Path

from jaxlock._util import files


def write(prefix: Path) -> None:
    if sys.platform != "win32":
        files.write_text(
            prefix / "bin" / "activate",
            "# Source this file in sh, bash or zsh.\n"
            f'export PATH={shlex.quote(str(prefix / "bin"))}:"$PATH"\n'
            "# Packages in ~/.local would come before the locked ones.\n"
            "export PYTHONNOUSERSITE=1\n"
            "hash -r 2>/dev/null\n",
        )


def command(prefix: Path) -> str:
    if sys.platform == "win32":
        folders = ";".join(map(str, (prefix, prefix / "Library" / "bin", prefix / "Scripts")))
        return f"$env:PATH = '{folders.replace(chr(39), chr(39) * 2)};' + $env:PATH"
    return f". {shlex.quote(str(prefix / 'bin' / 'activate'))}"
