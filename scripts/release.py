"""Build a release's files into dist/release/: the wheel, and each lock with public addresses."""

import argparse
import shutil
import sys
from pathlib import Path

from jaxlock import export, files
from jaxlock.catalog import Catalog
from jaxlock.console import say
from jaxlock.errors import handled
from jaxlock.record import Record
from jaxlock.registry import sources
from scripts import ROOT
from scripts.image.context import build_wheel


def write_exports(record: Record, folder: Path) -> None:
    name = f"jax-{record.line}-{record.target}"
    names = {
        "requirements": f"{name}.requirements.txt",
        "conda-lock": f"{name}.conda-lock.yml",
        "cyclonedx": f"{name}.cdx.json",
        # Installers know the format by its name, which may have no other dot.
        "pylock": f"pylock.{name.replace('.', '_')}.toml",
        "pixi": f"{name}.pixi",
    }
    if record.request.from_conda:
        del names["requirements"], names["pylock"]
    for kind, filename in names.items():
        export.export(kind, record, folder / filename, sources.public())
    shutil.make_archive(str(folder / names["pixi"]), "zip", folder / names["pixi"])
    files.remove(folder / names["pixi"])


def main() -> int:
    argparse.ArgumentParser(prog="pixi run release", description=__doc__).parse_args()
    catalog, folder = Catalog(), ROOT / "dist" / "release"
    with files.staged(folder) as draft:
        build_wheel(draft)
        for line in catalog.lines():
            for target in catalog.targets(line):
                say(f"Exporting {line} {target}")
                write_exports(catalog.record(line, target), draft)
        sums = (f"{files.sha256(path)}  {path.name}\n" for path in sorted(draft.iterdir()))
        files.write_text(draft / "SHA256SUMS", "".join(sums))
        files.remove(folder)
    print(f"Wrote {len([*folder.iterdir()])} files to {folder}")
    return 0


if __name__ == "__main__":
    sys.exit(handled(main))
