"""What an image holds: the environment in /opt/jax, and a jaxlock that runs on its Python."""

import json
import re
import shutil
from collections.abc import Mapping
from dataclasses import replace
from importlib import metadata
from pathlib import Path

from jaxlock import environment, verify
from jaxlock._util import files
from jaxlock._util.versions import release_of
from jaxlock.catalog import DATA, Catalog
from jaxlock.environment import integrity
from jaxlock.install import (
    activation,
    bytecode,
    conda,
    folder,
    install,
    placement,
    pytest_set,
    reproducible,
    tool_set,
)
from jaxlock.install.origin import Origin
from jaxlock.record import Record
from jaxlock.verify import fresh

PLATFORM = "linux-64"
PREFIX, _TOOL = Path("/opt/jax"), Path("/opt/jaxlock")
_SHEBANG = f"#!{PREFIX}/bin/python\n"
#: A script's first line, or the lines that stand for it where the path is long or has a space.
_LAUNCH = re.compile(rb"\A#!(?:/bin/sh\n'''exec' .*\n(?:' '''\n)?|.*/bin/python[\d.]*\n)")
# -I keeps a job's PYTHONPATH out of jaxlock, and its own copies go before the line's.
_JAXLOCK = f"""\
#!{PREFIX}/bin/python -I
import sys

sys.path.insert(0, "{_TOOL}")
from jaxlock.cli import program

program()
"""
#: What the wheel leaves out of a checkout's data.
_NOT_SHIPPED = ["__pycache__", ".*", "pixi.*", "conda-lock.yml", "requirements*.txt"]
_NOT_SHIPPED += ["conda-pypi.json", "deferred", "*.whl"]
_SHIPPED = ("lockfiles", "measured", "smoke_tests", "envs/colab")


def has_jaxlock(record: Record) -> bool:
    return release_of(record.request.python) >= release_of(Catalog().tool("image").request.python)


def build(root: Path, record: Record, origin: Origin, variables: Mapping[str, str]) -> list[str]:
    """Fill `root`, and return the names of the programs that a user would run."""
    prefix, lock = root / PREFIX.relative_to("/"), record.on(PLATFORM)
    site = folder.site_packages(prefix, lock)
    install(prefix, record, origin)
    pytest = prefix / pytest_set.IN_ENVIRONMENT
    pytest_set.unpack(Catalog().tool("pytest"), origin, pytest)
    sources = [site.parent, pytest]
    if has_jaxlock(record):
        sources.append(_copy_jaxlock(root / _TOOL.relative_to("/"), origin))
        files.write_bytes(prefix / "bin" / "jaxlock", _JAXLOCK.encode(), 0o755)

    again = conda.holding_the_path(prefix, lock.conda)
    conda.link(prefix, lock.conda, origin, again, used_at=PREFIX)
    scripts = _redirect_scripts(prefix, site)
    activation.set_defaults(prefix, site, variables, used_at=PREFIX)
    placement.Placement(str(PREFIX)).write(prefix)
    reproducible.make_same_each_time(prefix, site)
    # It is compiled as if `root` were /, so that no file holds the path that it was built in.
    bytecode.compile_all(prefix, "-s", root, "-p", "/", *sources)
    inspected = replace(environment.inspect(prefix), search_path=(site,))  # with no PYTHONPATH
    reference = fresh.require_locked_files(inspected, record, origin, used_at=PREFIX)
    if has_jaxlock(record):
        reference.write(root / _TOOL.relative_to("/") / "jaxlock" / "data", PREFIX)
    return sorted({"python", "python3", f"python{record.request.python}", *scripts})


def _copy_jaxlock(target: Path, origin: Origin) -> Path:
    """Copy the running jaxlock into the image, beside its locked dependencies."""
    tool_set.unpack(Catalog().tool("image").on(PLATFORM).wheels, origin, target)
    package, ignored = Path(__file__).parents[2], shutil.ignore_patterns(*_NOT_SHIPPED)
    shutil.copytree(
        package, target / "jaxlock", ignore=shutil.ignore_patterns("__pycache__", "data")
    )
    for name in _SHIPPED:
        shutil.copytree(DATA / name, target / "jaxlock" / "data" / name, ignore=ignored)
    shutil.copy(DATA / "envs" / "colab.toml", target / "jaxlock" / "data" / "envs")
    version = metadata.version("jaxlock")
    stated = f"Metadata-Version: 2.1\nName: jaxlock\nVersion: {version}\n"
    files.write_text(target / f"jaxlock-{version}.dist-info" / "METADATA", stated)
    return target


def _redirect_scripts(prefix: Path, site: Path) -> list[str]:
    """Point scripts at the image's Python, correct their hashes, and return their names."""
    scripts: dict[str, Path] = {}
    for path in (each for each in (prefix / "bin").iterdir() if not each.is_symlink()):
        if path.name != "jaxlock" and _LAUNCH.match(content := path.read_bytes()):
            files.write_bytes(path, _LAUNCH.sub(_SHEBANG.encode(), content), 0o755)
            scripts[path.name] = path
    for dist in verify.installed_wheels(site, environment.conda_packages(prefix)):
        for listed in (x for x in dist.files() if "../bin/" in x):
            if script := scripts.get(listed.rpartition("../bin/")[2]):
                integrity.update_record(dist, {listed: script.read_bytes()})
    for listing in (prefix / "conda-meta").glob("*.json"):
        meta = json.loads(files.read_text(listing))
        for entry in meta["paths_data"]["paths"]:
            if script := scripts.get(entry["_path"].removeprefix("bin/")):
                entry["sha256_in_prefix"] = digest = files.sha256(script)
                if "entry_point" in entry["path_type"]:
                    entry |= {"sha256": digest, "size_in_bytes": script.stat().st_size}
        files.write_text(listing, json.dumps(meta))
    return [*scripts, *(["jaxlock"] if (prefix / "bin" / "jaxlock").exists() else [])]
