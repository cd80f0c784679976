"""The build context. Downloads happen here, so the user's mirrors serve and no secret gets in."""

import hashlib
import os
import shutil
import sys
import zipfile
from collections.abc import Mapping
from pathlib import Path

from jaxlock import export
from jaxlock._util import files, process
from jaxlock._util.cache import scratch_dir
from jaxlock.catalog import Catalog
from jaxlock.install import tool_set
from jaxlock.install.origin import Origin
from jaxlock.record import Record
from jaxlock.registry import bundle
from jaxlock.registry.sources import Sources
from scripts import ROOT


def build_wheel(folder: Path) -> Path:
    command = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", str(folder)]
    process.run(command, cwd=ROOT)
    return max(folder.glob("jaxlock-*.whl"), key=os.path.getmtime)


def write(
    folder: Path, record: Record, platform: str, sources: Sources, variables: Mapping[str, str] = {}
) -> None:
    import rattler.package_streaming

    export.export("bundle", record, folder / "bundle", sources, [platform])
    export.export("cyclonedx", record, folder / "sbom.cdx.json", sources, [platform])
    containerfile = files.read_text(ROOT / "envs" / "image" / "Containerfile")
    containerfile += "".join(f"ENV {name}={value}\n" for name, value in variables.items())
    files.write_text(folder / "Containerfile", containerfile)
    shutil.copyfile(Path(__file__).with_name("assemble.py"), folder / "assemble.py")

    # Unpacked as it is, conda's Python is whole enough to run the real installer.
    for package in record.on(platform).conda:
        with scratch_dir() as unpacked:
            archive = folder / "bundle" / bundle.member(package)
            rattler.package_streaming.extract(archive, unpacked)
            _merge(unpacked, folder / "python")

    wheels = Catalog().tool("image").on(platform).wheels
    tool_set.unpack(wheels, Origin(sources), folder / "jaxlock")
    with scratch_dir() as built, zipfile.ZipFile(build_wheel(built)) as own:
        own.extractall(folder / "jaxlock")


def digest(folder: Path) -> str:
    """The bundle's packages, and the Python made of them, count through its record."""
    paths = [*folder.glob("*"), *folder.glob("bundle/*"), *folder.glob("jaxlock/**/*")]
    rows = (f"{p.relative_to(folder)} {files.sha256(p)}" for p in sorted(paths) if p.is_file())
    return hashlib.sha256("\n".join(rows).encode()).hexdigest()


def _merge(source: Path, target: Path) -> None:
    target.mkdir(exist_ok=True)
    for path in source.iterdir():
        if path.is_dir() and not path.is_symlink():
            _merge(path, target / path.name)
        elif not os.path.lexists(target / path.name):
            path.rename(target / path.name)
