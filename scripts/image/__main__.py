"""Build the container image of a line and target, with podman or Docker."""

import argparse
import os
import shutil
import sys
from importlib import metadata
from pathlib import Path

from packaging.version import Version

from jaxlock import platforms
from jaxlock._util import process
from jaxlock._util.cache import scratch_dir
from jaxlock._util.console import say
from jaxlock.catalog import Catalog
from jaxlock.cli import options
from jaxlock.errors import JaxlockError, UsageError, handled
from jaxlock.provision import selection
from jaxlock.record import Record
from jaxlock.registry.sources import Transport
from scripts.image import context

_ARCHITECTURES = {"linux-64": "linux/amd64", "linux-aarch64": "linux/arm64"}


def labels(record: Record, base: str) -> dict[str, str]:
    return {
        "org.opencontainers.image.title": f"jaxlock {record.line} {record.target}",
        "org.opencontainers.image.description": f"A locked JAX environment: {record.title}",
        "org.opencontainers.image.version": f"{record.line}-{record.target}",
        "org.opencontainers.image.base.name": base,
        "jaxlock.line": record.line,
        "jaxlock.target": record.target,
        "jaxlock.record": record.digest,
        "jaxlock.version": metadata.version("jaxlock"),
        "jaxlock.sbom": "/opt/jax/share/jaxlock/sbom.cdx.json",
    }


def _apt_secrets(folder: Path, transport: Transport) -> list[str]:
    """The site's proxy and certificates reach apt as build secrets, which no layer keeps."""
    settings, flags = list[str](), []
    if transport.proxy:
        settings += (f'Acquire::{s}::Proxy "{transport.proxy}";' for s in ("http", "https"))
    if transport.cert and os.path.isfile(transport.cert):
        settings.append('Acquire::https::CaInfo "/run/ca.pem";')
        flags.append(f"--secret=id=ca,src={os.path.abspath(transport.cert)}")
    if settings:
        (folder / "apt").touch(0o600)
        (folder / "apt").write_text("\n".join(settings) + "\n")
        flags.append(f"--secret=id=apt,src={folder / 'apt'}")
    return flags


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="pixi run image", description=__doc__)
    parser.add_argument("--line", metavar="L", default="current", help=options.LINE_HELP)
    parser.add_argument("--target", metavar="T", default="cpu", help=options.TARGET_HELP)
    parser.add_argument(
        "--base",
        metavar="IMAGE",
        default=os.environ.get("JAXLOCK_IMAGE_BASE") or "debian:12-slim",
        help="a slim Debian or Ubuntu (default: $JAXLOCK_IMAGE_BASE, else debian:12-slim)",
    )
    parser.add_argument("--tag", help="default: jaxlock:LINE-TARGET")
    parser.add_argument("--engine", help="default: podman if it is on PATH, else docker")
    arm = platforms.current() in ("linux-aarch64", "osx-arm64")
    here = "linux-aarch64" if arm else "linux-64"
    parser.add_argument("--platform", choices=_ARCHITECTURES, default=here)
    parser.add_argument(
        "--build-option",
        action="append",
        default=[],
        metavar="=OPTION",
        help="passed to the engine's build, as in --build-option=--network=host",
    )
    options.add_project(parser, "none")
    options.add_sets(parser, "also install the project's")
    options.add_sources(parser)
    return parser.parse_args()


def main() -> int:
    args = _parse()
    root = selection.project_root(args.project, or_here=False)
    record, variables = selection.to_export(
        root, args.line, args.target, options.sets(args), options.catalog(args)
    )
    sources = options.sources(args, root)
    record.on(args.platform)
    oldest = Catalog().tool("image").request.python
    if Version(record.request.python) < Version(oldest):
        raise UsageError(
            f"line {record.line} has Python {record.request.python}, and the jaxlock in an image "
            f"needs {oldest}",
            "Run `jaxlock install` in an image of your own that has a newer Python.",
        )
    names = [args.engine] if args.engine else ["podman", "docker"]
    if not (engine := next(filter(None, map(shutil.which, names)), None)):
        raise UsageError(f"found no {' or '.join(names)}", "Install one, or give it with --engine.")
    tag = args.tag or f"jaxlock:{record.line}-{record.target}" + "-project" * bool(args.project)
    command = [engine, "build", f"--tag={tag}", f"--build-arg=BASE={args.base}"]
    command += [f"--platform={_ARCHITECTURES[args.platform]}"]
    command += (f"--label={key}={value}" for key, value in labels(record, args.base).items())
    if "podman" in process.run([engine, "--version"]).output.lower():
        command += ["--timestamp=0", "--layers"]
    else:
        command += ["--build-arg=SOURCE_DATE_EPOCH=0", "--provenance=false"]
    with scratch_dir() as folder, scratch_dir() as secrets:
        say(f"Gathering {record.title} for {args.platform}")
        context.write(folder, record, args.platform, sources, variables)
        command += [f"--build-arg=CONTEXT_DIGEST={context.digest(folder)}"]
        command += [*_apt_secrets(secrets, sources.for_wheels), *args.build_option]
        command += [f"--file={folder / 'Containerfile'}", str(folder)]
        if process.run(command, on_line=say, check=False).status:
            raise JaxlockError(
                f"{Path(engine).name} could not build {tag}; its output is above",
                f"The base needs apt, glibc {record.request.glibc} and a way to its packages.",
            )
    print(f"Built {tag}: {record.title}, record {record.digest}")
    return 0


if __name__ == "__main__":
    sys.exit(handled(main))
