"""Build a release's files into dist/release/: the wheel, and each lock with public addresses."""

import argparse
import shutil
import sys
from pathlib import Path

from jaxlock import export
from jaxlock._util import files
from jaxlock._util.console import say
from jaxlock.errors import JaxlockError, handled
from jaxlock.record import Record
from jaxlock.registry import sources
from jaxlock.registry.refusal import Refused
from scripts import ROOT
from scripts.image.context import build_wheel
from scripts.pipeline import refusals
from scripts.pipeline.repository import Repository


def require_current_cpu_evidence(repository: Repository) -> None:
    catalog = repository.catalog
    proofs = {n: catalog.evidence(n, "cpu").platforms.get("linux-64") for n in catalog.lines()}
    if stale := [n for n, proof in proofs.items() if proof and proof.suite != repository.suite]:
        raise JaxlockError(
            f"the present smoke tests have not run on the CPU of {', '.join(stale)}",
            "Run `pixi run prove --stale --target cpu` on linux-64, and commit the evidence.",
        )


def write_exports(record: Record, folder: Path) -> None:
    """A format that holds addresses is left out, and named, where the index refuses a wheel."""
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
        try:
            export.export(kind, record, folder / filename, sources.public())
        except Refused as refused:
            print(refusals.describe(filename, refused.names), flush=True)
    if (workspace := folder / names["pixi"]).is_dir():
        shutil.make_archive(str(workspace), "zip", workspace)
        files.remove(workspace)


def main() -> int:
    argparse.ArgumentParser(prog="pixi run release", description=__doc__).parse_args()
    repository = Repository(ROOT)
    require_current_cpu_evidence(repository)
    catalog, folder = repository.catalog, ROOT / "dist" / "release"
    with files.staged(folder) as temporary:
        build_wheel(temporary)
        for line in catalog.lines():
            for target in catalog.targets(line):
                say(f"Exporting {line} {target}")
                write_exports(catalog.record(line, target), temporary)
        sums = (f"{files.sha256(path)}  {path.name}\n" for path in sorted(temporary.iterdir()))
        files.write_text(temporary / "SHA256SUMS", "".join(sums))
        files.remove(folder)
    print(f"Wrote {len([*folder.iterdir()])} files to {folder}")
    return 0


if __name__ == "__main__":
    sys.exit(handled(main))
