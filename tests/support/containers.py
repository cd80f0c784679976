"""Images, built and run with podman."""

import subprocess
import sys

from jaxlock._util.cache import scratch_dir
from support import product
from support.tools import run

LOCKED_DOWN = ("--user", "1234:1234", "--read-only", "--network", "none", "--cap-drop", "all")


def debian(mmdebstrap):
    name = "localhost/jaxlock-test-base"
    if subprocess.run(["podman", "image", "exists", name]).returncode:
        left_out = [
            f"--dpkgopt=path-exclude=/usr/share/{x}/*" for x in ("doc", "man", "locale", "info")
        ]
        with scratch_dir() as folder:
            run(mmdebstrap, "--variant=minbase", *left_out, "bookworm", folder / "base.tar")
            run("podman", "import", folder / "base.tar", name)
    return name


def build(target, base, *flags, tag=None, root=product.ROOT):
    tag = tag or f"localhost/jaxlock-test:{target}"
    options = ["--target", target, "--base", base, "--tag", tag, "--build-option=--network=host"]
    paths = {"PYTHONPATH": root / "src"}
    run(sys.executable, "-m", "scripts.image", *options, *flags, cwd=root, env=paths)
    return tag


def inside(image, *command, **options):
    return run("podman", "run", "--rm", *LOCKED_DOWN, image, *command, **options)
