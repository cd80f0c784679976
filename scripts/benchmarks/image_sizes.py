"""Measure built images, and write their rows of the table in the docs."""

import argparse
import json
import sys

from jaxlock._util import process
from jaxlock.errors import UsageError, handled
from scripts import ROOT, derived_files
from scripts.docs import figures
from scripts.pipeline.repository import Repository

_HEAD = ("Image", "Size, MB", "The environment in it", "of which bytecode", "Overhead")
_MEASURE = """
import pathlib
files = [p for p in pathlib.Path("/opt/jax").rglob("*") if p.is_file() and not p.is_symlink()]
own = [p for p in files if not p.is_relative_to("/opt/jax/share/jaxlock")]
print(*(sum(p.stat().st_size for p in own if p.name.endswith(end)) for end in ("", ".pyc")))
"""


def row(engine: str, image: str) -> tuple[str, ...]:
    def answer(*arguments: str) -> str:
        return process.run([engine, *arguments]).output.splitlines()[-1]

    found = json.loads(answer("image", "inspect", "--format={{json .}}", image))
    labels = found["Config"].get("Labels") or {}
    if "jaxlock.line" not in labels:
        raise UsageError(f"{image} is not one of our images", "Build one with `pixi run image`.")
    sizes = answer("run", "--rm", "--network=none", image, "python", "-c", _MEASURE)
    environment, bytecode = map(int, sizes.split())
    numbers = (found["Size"], environment, bytecode, found["Size"] - environment)
    name = f"{labels['jaxlock.line']} {labels['jaxlock.target']}"
    return (name, *(f"{number / 1e6:.0f}" for number in numbers))


def main() -> int:
    parser = argparse.ArgumentParser(prog="pixi run image-sizes", description=__doc__)
    parser.add_argument("images", nargs="+", metavar="IMAGE")
    parser.add_argument("--engine", default="podman")
    args = parser.parse_args()
    rows = [*figures.rows(ROOT, "images"), *(row(args.engine, image) for image in args.images)]
    latest = sorted({each[0]: each for each in rows}.values())
    figures.store(ROOT, "images", "pixi run image-sizes", _HEAD, latest)
    derived_files.write(Repository(ROOT))
    return 0


if __name__ == "__main__":
    sys.exit(handled(main))
