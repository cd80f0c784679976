"""A copy of jaxlock with three tiny lines, and an API index and compatibility tables for them.

The tiny JAX has `jax.old` up to 1.1.0, `jax.older` in 1.0.0 alone, and `jax.new` from 1.2.3.
Line 1.0.0 has a cutoff.
"""

import shutil
from dataclasses import replace

from jaxlock._util import files
from jaxlock.api import Release
from jaxlock.compatibility import Failure, Span, Table
from jaxlock.evidence import Evidence, Proof
from jaxlock.record import PlatformLock
from scripts.api_index import writing
from support import packages, product

DAYS = {"1.0.0": "2021-01-01", "1.1.0": "2022-01-01", "1.2.3": "2023-01-01"}
_NAMES = {"1.0.0": ["old", "older"], "1.1.0": ["old"], "1.2.3": ["new"]}
_FLAX = product.WHEELS["flax"]


def _jax(line):
    code = "".join(f"{name} = None\n" for name in _NAMES[line])
    return [packages.wheel("jax", line, ["jaxlib"], code), packages.wheel("jaxlib", line)]


#: The newest line has the wheels of the plain tiny line, which the mirror serves already.
_WHEELS = {line: _jax(line) for line in ("1.0.0", "1.1.0")}
OLDER_WHEELS = [built for pair in _WHEELS.values() for built in pair]
_WHEELS["1.2.3"] = [product.WHEELS["jax"], product.WHEELS["jaxlib"]]


def _index():
    facts = {".": 2 ** len(DAYS) - 1}
    for position, names in enumerate(_NAMES.values()):
        for name in names:
            facts[name] = facts.get(name, 0) + 2**position
    releases = [Release(line, day, True) for line, day in DAYS.items()]
    return writing.dumps(releases, {"jax": facts})


def _table(line):
    """flax 0.5 works on the older lines, and fails on the newest."""
    numpy = Span("1.0", "1.0", "1.0", passed=("1.0",))
    flax = Span("1.0", "0.5", "1.0", passed=("0.5", "1.0"), declared=("0.5", "1.0"))
    if line == "1.2.3":
        failed = {"0.5": Failure("test_layers", "no jax.old")}
        flax = replace(flax, oldest="1.0", passed=("1.0",), failed=failed, before="0.5")
    return Table(line, packages.PYTHON, DAYS[line], {"flax": flax, "numpy": numpy})


def build(tiny_product, folder):
    shutil.copytree(tiny_product / "jaxlock", folder / "jaxlock")
    data = folder / "jaxlock" / "data"
    files.write_text(data / "measured" / "api" / "jax.txt", _index())
    for old in data.glob("lockfiles/[0-9]*"):
        shutil.rmtree(old)
    for line, built in _WHEELS.items():
        wheels = tuple(each.package for each in (_FLAX, *built))
        locks = {product.HERE: PlatformLock((product.PYTHON.package,), wheels)}
        record = replace(product.record(line=line), platforms=locks)
        if line == "1.0.0":
            record = replace(record, request=replace(record.request, cutoff=DAYS[line]))
        evidence = Evidence(record.digest, {product.HERE: Proof("ran", installed_mb=10)})
        files.write_text(data / "lockfiles" / line / "cpu" / "record.json", record.dumps())
        files.write_text(data / "lockfiles" / line / "cpu" / "evidence.json", evidence.dumps())
        files.write_text(data / "measured/compatibility" / f"{line}.json", _table(line).dumps())
