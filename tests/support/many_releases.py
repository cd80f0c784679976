"""A copy of jaxlock with two tiny lines, and a recipe for each of the releases between them.

Release 1.1.N has `jax.number == N`, the lines have -1 and 20, and 1.1.5 was yanked. `jax.old` goes
after 1.1.7, `jax.legacy` after 1.1.13, and the API index has `jax.new` from 1.1.0.
flax 1.N has `flax.number == N`. At 1.1.12, flax moves from 1.1 to 1.7 and `helper` from 1.0 to 2.0.
From 1.1.16, jax itself needs `core` 2.0.
"""

import shutil

from jaxlock._util import files
from jaxlock.api import Release
from jaxlock.catalog.recipe import Lock, Recipe, Shelf, Target, digest_of
from jaxlock.evidence import Evidence, Proof
from jaxlock.record import PlatformLock, Record, Request
from scripts.api_index import writing
from support import packages, product

HERE, CONDA = product.HERE, (product.PYTHON.package,)
NUMBERS = {"1.0.0": -1, **{f"1.1.{n}": n for n in range(20)}, "1.2.0": 20}
LINES, YANKED = ("1.0.0", "1.2.0"), "1.1.5"
#: These also have a CUDA target, and 1.1.3 has a TPU target that was left to the cutoff.
WITH_CUDA = ("1.1.3", "1.2.0")
DEFECTIVE = "1.1.2"
_LAST = {"old": 7, "legacy": 13}


def _numbered(name, version, number, requires=()):
    return packages.wheel(name, version, requires, f"number = {number}\n")


def jax(version, number):
    names = "".join(f"{name} = None\n" for name, last in _LAST.items() if number <= last)
    needs = [f"jaxlib=={version}", "core>=2" if number >= 16 else "core"]
    own = packages.wheel("jax", version, needs, f"number = {number}\n{names}")
    return [own, packages.wheel("jaxlib", version)]


FLAX = {n: _numbered("flax", f"1.{n}", n, ["jax", "helper"]) for n in range(9)}
OTHERS = {(x, n): _numbered(x, f"{n}.0", n) for x in ("helper", "core") for n in (1, 2)}
PLUGINS = {version: packages.wheel("jax-cuda12-plugin", version) for version in WITH_CUDA}
JAX = {version: jax(version, number) for version, number in NUMBERS.items()}


def serve(mirror):
    for name in ("jax", "jaxlib", "flax", "jax-cuda12-plugin"):
        mirror.remove(name)
    mirror.add(*FLAX.values(), *OTHERS.values(), *PLUGINS.values())
    mirror.add(*(built for pair in JAX.values() for built in pair))
    mirror.yanked |= {built.package.filename for built in JAX[YANKED]}


def _wheels(version):
    number = NUMBERS[version]
    late = number >= 12
    others = FLAX[7 if late else 1], OTHERS["helper", 1 + late], OTHERS["core", 1 + (number >= 16)]
    return tuple(sorted((x.package for x in (*JAX[version], *others)), key=lambda x: x.name))


def _request(version, *more):
    pypi = (f"jax=={version}", "flax", *more)
    return Request(packages.PYTHON, pypi, cutoff="2024-01-01", glibc="2.17")


def _recipe(version):
    wheels = _wheels(version)
    targets = {"cpu": Target({HERE: Lock(digest_of([*CONDA, *wheels]))})}
    if version in WITH_CUDA:
        plugin = PLUGINS[version].package
        lock = Lock(digest_of([*CONDA, *wheels, plugin]))
        pypi = (f"{plugin.name}=={version}",)
        targets["cuda12"] = Target({HERE: lock}, pypi, {plugin.name: version}, driver="525")
        targets["tpu"] = Target({HERE: Lock()}, ("libtpu",))
    defects = {"libraries/test_it.py::test_saves": "no luck"} if version == DEFECTIVE else {}
    return Recipe(
        version,
        _request(version),
        {wheel.name: wheel.version for wheel in wheels},
        {HERE: digest_of(CONDA)},
        targets,
        {HERE: Proof("ran", installed_mb=10, defects=defects)},
        absent={} if version in WITH_CUDA else {"cuda12": "It has no plugin."},
    )


def _index():
    facts = {".": 2 ** len(NUMBERS) - 1, "number": 2 ** len(NUMBERS) - 1}
    for name, last in _LAST.items():
        facts[name] = sum(2**at for at, number in enumerate(NUMBERS.values()) if number <= last)
    facts["new"] = 2 ** len(NUMBERS) - 2
    return writing.dumps(
        [Release(version, "2020-01-01", True) for version in NUMBERS], {"jax": facts}
    )


def _write_line(folder, version, target, more=()):
    lock = PlatformLock(CONDA, (*_wheels(version), *more))
    request = _request(version, *(f"{x.name}=={x.version}" for x in more))
    record = Record(version, target, request, {HERE: lock})
    proof = Proof("ran", installed_mb=10, gpu_architectures={"plugin": (70, 80)} if more else {})
    files.write_text(folder / version / target / "record.json", record.dumps())
    evidence = Evidence(record.digest, {HERE: proof})
    files.write_text(folder / version / target / "evidence.json", evidence.dumps())


def build(tiny_product, folder):
    shutil.copytree(tiny_product / "jaxlock", folder / "jaxlock")
    data = folder / "jaxlock" / "data"
    files.write_text(data / "measured" / "api" / "jax.txt", _index())
    for old in data.glob("lockfiles/[0-9]*"):
        shutil.rmtree(old)
    for version in LINES:
        _write_line(data / "lockfiles", version, "cpu")
    _write_line(data / "lockfiles", "1.2.0", "cuda12", [PLUGINS["1.2.0"].package])
    recipes = [(_recipe(x), {HERE: CONDA}) for x in NUMBERS if x not in (*LINES, YANKED)]
    for name, text in Shelf.texts(recipes, {YANKED: "It was yanked."}).items():
        files.write_text(data / "lockfiles" / "recipes" / name, text)
