"""Builds real wheels and conda packages of a few bytes each."""

import base64
import hashlib
import io
import json
import os
import sys
import tarfile
import zipfile
from dataclasses import dataclass, replace

from jaxlock.record import CondaPackage, Wheel

PYTHON = "{}.{}".format(*sys.version_info)


@dataclass(frozen=True)
class Built:
    package: object
    data: bytes


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def wheel(name, version, requires=(), code="", extra_files=None):
    module = name.replace("-", "_")
    info = f"{module}-{version}.dist-info"
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    contents = {
        f"{module}/__init__.py": f"__version__ = {version!r}\n{code}",
        **(extra_files or {}),
        f"{info}/METADATA": metadata + "".join(f"Requires-Dist: {r}\n" for r in requires),
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    rows = []
    for path, text in contents.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(text.encode()).digest()).rstrip(b"=")
        rows.append(f"{path},sha256={digest.decode()},{len(text.encode())}\n")
    contents[f"{info}/RECORD"] = "".join(rows) + f"{info}/RECORD,,\n"
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path, text in contents.items():
            archive.writestr(zipfile.ZipInfo(path), text)
    data = buffer.getvalue()
    blake2b = hashlib.blake2b(data, digest_size=32).hexdigest()
    filename = f"{module}-{version}-py3-none-any.whl"
    return Built(
        Wheel(name, version, filename, sha256(data), len(data), blake2b, (*requires,)), data
    )


BACKEND = """
import base64, pathlib

def build_wheel(folder, *_, **__):
    assert {builds}, "no compiler"
    pathlib.Path(folder, {name!r}).write_bytes(base64.b64decode({data!r}))
    return {name!r}

build_editable = build_wheel
"""


def tree(built, builds=True):
    """The files of a project whose own backend makes this wheel, and so needs no build tools."""
    name, data = built.package.filename, base64.b64encode(built.data)
    system = 'requires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    project = f'name = "{built.package.name}"\nversion = "{built.package.version}"\n'
    project += f"dependencies = {json.dumps(built.package.requires)}\n"
    return {
        "pyproject.toml": f"[build-system]\n{system}[project]\n{project}",
        "backend.py": BACKEND.format(builds=builds, name=name, data=data),
    }


def source(built, builds=True):
    stem = f"{built.package.name}-{built.package.version}"
    data = _archive({f"{stem}/{path}": text for path, text in tree(built, builds).items()}, "gz")
    changes = {"filename": f"{stem}.tar.gz", "sha256": sha256(data), "size": len(data)}
    return Built(replace(built.package, **changes), data)


def _archive(contents, compression):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=f"w:{compression}") as archive:
        for path, text in contents.items():
            entry = tarfile.TarInfo(path)
            entry.size, entry.mode = len(text), 0o755
            archive.addfile(entry, io.BytesIO(text.encode()))
    return buffer.getvalue()


def conda(name, version, contents, subdir="linux-64"):
    index = {"name": name, "version": version, "build": "0", "build_number": 0, "subdir": subdir}
    paths = [
        {"_path": p, "path_type": "hardlink", "sha256": sha256(t.encode()), "size_in_bytes": len(t)}
        for p, t in contents.items()
    ]
    everything = {
        "info/index.json": json.dumps({**index, "depends": []}),
        "info/paths.json": json.dumps({"paths": paths, "paths_version": 1}),
        **contents,
    }
    data = _archive(everything, "bz2")
    hashes = {"sha256": sha256(data), "md5": hashlib.md5(data).hexdigest()}
    filename = f"{name}-{version}-0.tar.bz2"
    return Built(CondaPackage(**index, filename=filename, **hashes, size=len(data)), data)


def python(subdir="linux-64"):
    """The interpreter that runs the tests, as a package that makes its prefix an environment."""
    real = os.path.realpath(sys._base_executable)
    launcher = f'#!/bin/bash\nexec -a "$0" "{real}" "$@"\n'
    contents = {
        "bin/python": launcher,
        f"bin/python{PYTHON}": launcher,  # the name that pixi looks for
        "bin/pyvenv.cfg": f"home = {os.path.dirname(real)}\ninclude-system-site-packages = false\n",
        f"lib/python{PYTHON}/site-packages/README.txt": "site-packages\n",
    }
    return conda("python", "{}.{}.{}".format(*sys.version_info), contents, subdir)
