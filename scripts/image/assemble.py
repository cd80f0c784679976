"""Runs in the image's build stage: installs the bundle, and deals its files out into layers."""

import fnmatch
import os
import shutil
import sys
from pathlib import Path

from jaxlock import environment, verify
from jaxlock._util import files, process
from jaxlock._util.cache import cache_dir
from jaxlock.environment import integrity
from jaxlock.errors import handled
from jaxlock.export import render
from jaxlock.install import bytecode, install, reproducible
from jaxlock.install.origin import Origin
from jaxlock.record import Record
from jaxlock.registry.sources import Sources
from jaxlock.verify import fresh

CONTEXT, LAYERS = Path("/context"), Path("/layers")
PREFIX, TOOL = Path("/opt/jax"), Path("/opt/jaxlock")
SHARE = PREFIX / "share" / "jaxlock"
#: A wheel that matches none of these goes with the libraries.
WHEELS = {
    "accelerator": ("nvidia-*", "libtpu*"),
    "jax": ("jax", "jaxlib", "jax-cuda*", "numpy", "scipy"),
}

# -I keeps a job's PYTHONPATH out of jaxlock, and its own copies go before the line's.
_LAUNCHER = f"""\
#!{PREFIX}/bin/python -I
import sys

sys.path.insert(0, "{TOOL}")
from jaxlock.cli import main

sys.exit(main())
"""


def build() -> environment.Environment:
    record = Record.read(CONTEXT / "bundle" / "record.json")
    nowhere = Sources(indexes=())
    origin = Origin(nowhere, CONTEXT / "bundle")
    install(PREFIX, record, origin, compiled=True)
    env = environment.inspect(PREFIX)

    pip = next(p for p in record.on(env.platform).conda if p.name == "pip")
    pins = render("constraints", record, nowhere) + f"pip=={pip.version}\n"
    files.write_text(SHARE / "constraints.txt", pins)
    # The same again for a shell that has lost ENV, as under sudo or ssh.
    files.write_text(PREFIX / "pip.conf", f"[install]\nconstraint = {SHARE}/constraints.txt\n")
    shutil.copyfile(CONTEXT / "sbom.cdx.json", SHARE / "sbom.cdx.json")

    # The installers, uv and rattler, are most of jaxlock's size and have done their work.
    installers = ("bin", "uv", "uv-*", "rattler", "py_rattler*")
    shutil.copytree(CONTEXT / "jaxlock", TOOL, ignore=shutil.ignore_patterns(*installers))
    files.write_text(PREFIX / "bin" / "jaxlock", _LAUNCHER)
    (PREFIX / "bin" / "jaxlock").chmod(0o755)
    bytecode.compile_all(PREFIX, TOOL, SHARE / "pytest")
    reproducible.make_same_each_time(PREFIX, env.site_packages)

    fresh.require_locked_files(env, record, origin).write(TOOL / "jaxlock" / "data", PREFIX)
    process.run([PREFIX / "bin" / "jaxlock", "export", "--format", "constraints"])
    return env


def owners(env: environment.Environment) -> dict[str, str]:
    """The layer of each file that a wheel brought."""
    found: dict[str, str] = {}
    conda = environment.conda_packages(env.prefix)
    for dist in verify.installed_wheels(env.site_packages, conda):
        fits = (
            k for k, names in WHEELS.items() if any(fnmatch.fnmatch(dist.name, n) for n in names)
        )
        paths = [file.path for file in integrity.wheel_files(dist) or ()]
        paths += map(str, dist.info.iterdir())
        found |= dict.fromkeys(map(os.path.normpath, paths), next(fits, "libraries"))
    return found


def layer_of(path: Path, owned: dict[str, str]) -> str:
    if path.is_relative_to(TOOL) or path.is_relative_to(SHARE / "pytest"):
        ours = path.is_relative_to(TOOL) and path.relative_to(TOOL).parts[0].startswith("jaxlock")
        return "jaxlock" if ours else "jaxlock-dependencies"
    if path.is_relative_to(SHARE) or path == PREFIX / "bin" / "jaxlock":
        return "jaxlock"
    if path.parent.name == "__pycache__":
        path = path.parent.with_name(path.name.rsplit(".", 2)[0] + ".py")
    return owned.get(str(path), "python")


def main() -> int:
    del os.environ["PYTHONPATH"]  # it has served to start this script
    os.umask(0o022)
    owned = owners(build())
    for layer in ("accelerator", "jax", "libraries"):
        (LAYERS / layer / "opt").mkdir(parents=True)
    for path in [p for top in (PREFIX, TOOL) for p in top.rglob("*")]:
        if path.is_symlink() or path.is_file():
            target = LAYERS / layer_of(path, owned) / path.relative_to("/")
            target.parent.mkdir(parents=True, exist_ok=True)
            path.rename(target)
    for leftover in (PREFIX, TOOL, cache_dir()):
        files.remove(leftover)
    # A layer whose packages did not change is then the same bytes, and is not shipped again.
    for path in (LAYERS, *LAYERS.rglob("*")):
        if not path.is_symlink():
            path.chmod(0o755 if path.is_dir() or path.stat().st_mode & 0o100 else 0o644)
        os.utime(path, (0, 0), follow_symlinks=False)
    return 0


if __name__ == "__main__":
    sys.exit(handled(main))
