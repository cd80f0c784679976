"""A small checkout that the real pixi locks against a mirror on loopback."""

import json
import sys

from jaxlock._util import files
from support import packages, product

LINE = f"""\
python = "{packages.PYTHON}"
glibc = "2.17"
macos = "13.0"
platforms = ["{product.HERE}"]
targets = ["cpu", "cuda12"]
"""
TOOL = f'python = "{packages.PYTHON}"\nplatforms = ["{product.HERE}"]\npypi = ["pytest"]\n'
FILES = {
    "pyproject.toml": "[project]\ndependencies = []\n",
    "README.md": "<!-- generated: versions -->\n<!-- end -->\n",
    "smoke_tests/pytest.ini": "",
    "smoke_tests/core/test_it.py": "def test_it(): ...\n",
    "envs/stack.toml": 'pypi = ["jax=={jax}", "flax"]\nconda = []\n',
    "envs/targets.toml": f"""\
[cpu]
platforms = ["{product.HERE}"]
[cuda12]
platforms = ["{product.HERE}"]
pypi = ["jax-cuda12-plugin=={{jax}}"]
""",
    "envs/lines/1.2.3.toml": LINE,
    "envs/tools.toml": f"[dev]\n{TOOL}[pytest]\n{TOOL}",
    "envs/tasks.toml": "",
    "envs/colab.toml": "from_line = []\ngpus = {}\ntools = []\nprotected = {}\nstand_ins = {}\n",
}
CUDNN = packages.wheel("nvidia-cudnn-cu12", "9.0")
LIBTPU = packages.wheel("libtpu", "0.1", extra_files={"libtpu/libtpu.so": "x" * 5000})


def write(root):
    for name, text in FILES.items():
        files.write_text(root / name, text)


def add_accelerators(root, mirror):
    """A TPU target, a wheel of NVIDIA's for CUDA, and a jaxlock that pixi can put into `dev`."""
    mirror.add(CUDNN, LIBTPU)
    targets = FILES["envs/targets.toml"].replace('{jax}"]', '{jax}", "nvidia-cudnn-cu12"]')
    tpu = f'[tpu]\nplatforms = ["{product.HERE}"]\npypi = ["libtpu"]\n'
    scripts = {"jaxlock-1.0.data/scripts/jaxlock": '#!/bin/sh\necho jaxlock "$@"\n'}
    texts = packages.tree(packages.wheel("jaxlock", "1.0", extra_files=scripts)) | {
        "envs/targets.toml": targets + tpu,
        "envs/lines/1.2.3.toml": LINE.replace('"cuda12"', '"cuda12", "tpu"'),
        "envs/tasks.toml": '[test]\ncmd = "python -c \'import pytest\'"\ndescription = "Test"\n',
    }
    for name, text in texts.items():
        files.write_text(root / name, text)


def send_pixi_to(mirror, defaults, home):
    """pixi's own mirror setting, so that it asks no public registry."""
    index, channel = (json.dumps(address.rstrip("/")) for address in defaults)
    text = f'[mirrors]\n{index} = ["{mirror.index}"]\n{channel} = ["{mirror.channel}"]\n'
    files.write_text(home / ".pixi" / "config.toml", text)
    if sys.version_info < (3, 13):
        mirror.add(packages.conda("wheel", "0.45", {"wheel.txt": ""}, product.HERE))
