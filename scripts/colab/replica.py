"""A stand-in for a Colab runtime, built from its versions, in which an overlay is proven."""

import contextlib
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from jaxlock import environment
from jaxlock._util import files, process
from jaxlock._util.cache import scratch_dir
from jaxlock._util.console import say
from jaxlock.environment import Environment
from jaxlock.environment.isolation import run_python, without_network
from jaxlock.errors import JaxlockError
from jaxlock.evidence import Proof
from jaxlock.export.colab.overlay import Overlay
from jaxlock.export.colab.runtime import PLATFORM, Kind, Runtime, matching
from jaxlock.hardware import Gpu
from jaxlock.install import install
from jaxlock.install.origin import Origin
from jaxlock.record import PlatformLock
from jaxlock.registry import sources
from jaxlock.resolve.resolver import pins
from jaxlock.smoke import runner
from scripts import whole_folder
from scripts.colab.files import with_wheel
from scripts.pipeline import proofs, uv
from scripts.pipeline.repository import Repository
from scripts.pipeline.served import require_served


@contextlib.contextmanager
def built(runtime: Runtime, kind: Kind, repository: Repository) -> Iterator[Environment]:
    rules, catalog = repository.envs.colab, repository.catalog
    records = (
        *repository.read_tools().values(),
        *(catalog.record(n, "cpu") for n in catalog.lines()),
    )
    donor = next((r for r in records if r.request.python == runtime.python), None)
    if not donor:
        raise JaxlockError(f"no lock has Python {runtime.python}", "Lock a line that has it first.")
    bare = replace(donor, platforms={PLATFORM: PlatformLock(donor.on(PLATFORM).conda, ())})
    with scratch_dir() as folder:
        install(folder / "python", bare, Origin(sources.public()))
        uv.run("venv", "--python", environment.python_in(folder / "python"), folder / "colab")
        theirs = runtime.real(kind, rules)
        uv.run("pip", "install", "--no-deps", "--python", folder / "colab", *pins(theirs))
        env = environment.inspect(folder / "colab")
        for name, patterns in rules.stand_ins.items():
            if version := runtime.packages[kind].get(name):
                needs = pins({n: theirs[n] for n in matching(theirs, patterns)})
                rows = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
                rows += (f"Requires-Dist: {pin}" for pin in needs)
                info = env.site_packages / f"{name.replace('-', '_')}-{version}.dist-info"
                files.write_text(info / "METADATA", "\n".join(rows) + "\n")
        yield env


def variables() -> dict[str, str]:
    """Colab's pip has none of this machine's settings."""
    kept = {k: v for k, v in os.environ.items() if not k.startswith(("PIP_", "PYTHON"))}
    cert = sources.public().for_wheels.cert
    return kept | {"PIP_CONFIG_FILE": os.devnull} | ({"PIP_CERT": cert} if cert else {})


def _pip(env: Environment, *arguments: str | Path, check: bool = True) -> str:
    command = [env.python, "-m", "pip", "--disable-pip-version-check"]
    return process.run([*command, *arguments], env=variables(), check=check).output  # type: ignore[list-item]


def proof(line: str, overlay: Overlay, repository: Repository) -> Proof:
    rules, runtime = repository.envs.colab, repository.envs.runtimes[overlay.runtime]
    title = f"{line}/{overlay.path}"
    say(f"Proving {title} in a replica")
    tip = "Change from_line in envs/colab.toml, or colab in the line's file."
    if not without_network():
        raise JaxlockError("TensorFlow is only run under `unshare -n`", "Allow user namespaces.")
    require_served(overlay.wheels, sources.public())  # pip would call a refused one missing
    with built(runtime, overlay.kind, repository) as env:
        before = _pip(env, "check", check=False).splitlines()
        whole_folder.replace(env.prefix / "upload", with_wheel(line, overlay, runtime))
        _pip(env, "install", "--no-compile", "-r", env.prefix / "upload" / overlay.path)
        after = _pip(env, "check", check=False).splitlines()
        if new := [row for row in after if row not in before and "No broken" not in row]:
            raise JaxlockError(f"{title}: pip check finds more:\n" + "\n".join(new), tip)
        expected = runtime.packages[overlay.kind] | {w.name: w.version for w in overlay.wheels}
        found = env.importable()
        if odd := [n for n, v in expected.items() if n not in found or not found[n].is_version(v)]:
            raise JaxlockError(f"{title} leaves other versions of {', '.join(odd)}", tip)
        for name in (name for name in rules.protected if name in expected):
            ran = run_python(env.python, "-c", rules.protected[name], environ=variables())
            if ran.status:
                raise JaxlockError(f"{title} breaks {name}:\n{ran.tail(8)}", tip)
        options = runner.Options(gpus=tuple(Gpu(*each) for each in rules.gpus.items()))
        shown = proofs.smoke(env, repository.catalog, title, options).proof()
    return replace(shown, hardware=f"a replica of Colab, on {shown.hardware}")
