"""An edit in one environment reaches neither another environment nor the cache."""

import os
import shutil
import stat
from pathlib import Path

import pytest
from support import packages, product
from support.tools import run

from jaxlock._util import cache, files
from jaxlock.environment import Distribution, integrity
from jaxlock.install import Origin, cache_users, install, wheels
from jaxlock.record import PlatformLock, Record, Request
from jaxlock.registry import sources

CPU = ("--target", "cpu")
LIBRARY = "\x7fELF\0" + "x" * 2**22
SCRIPT = {"native-1.0.dist-info/entry_points.txt": "[console_scripts]\nhello = native:main\n"}
NATIVE = packages.wheel(
    "native",
    "1.0",
    code="def main():\n    import sys\n    print(sys.prefix)\n",
    extra_files={"native/lib.so": LIBRARY, "native/data.npy": "\x01NUMPY\0", **SCRIPT},
)
STDLIB = packages.conda("stdlib", "1.0", {"lib/os.py": "a", "lib/__pycache__/os.pyc": "\0"})


def contents(*folders):
    paths = (path for folder in folders for path in Path(folder).rglob("*"))
    return {path: path.read_bytes() for path in paths if path.is_file()}


def edit_every_file(prefix):
    for path in contents(prefix):
        if path.suffix != ".so":
            with path.open("ab") as file:
                file.write(b"#")


def site_of(prefix):
    return next(Path(prefix).glob("lib/python*/site-packages"))


@pytest.fixture
def put(tiny_product, mirror):
    """Installs a lock that has a compiled library, a script and a second conda package."""
    mirror.add(NATIVE, STDLIB)
    lock = PlatformLock((product.PYTHON.package, STDLIB.package), (NATIVE.package,))
    record = Record("1.2.3", "cpu", Request(packages.PYTHON, ("native",)), {product.HERE: lock})

    def put(name, **flags):
        install(Path(name).absolute(), record, Origin(sources.configured()), **flags)
        return Path(name).absolute()

    return put


@pytest.mark.parametrize("link_mode", [None, "hardlink", "symlink"])
def test_an_edit_of_any_file_stays_in_its_environment(put, monkeypatch, link_mode):
    if link_mode:
        monkeypatch.setenv("UV_LINK_MODE", link_mode)
    first, second, third = map(put, ("first", "second", "third"))
    before = contents(third, cache.cache_dir())
    edit_every_file(first)
    edit_every_file(second)
    assert contents(third, cache.cache_dir()) == before


def test_only_a_compiled_library_is_shared_and_it_is_read_only(put, monkeypatch):
    monkeypatch.setenv("UV_LINK_MODE", "hardlink")  # on a disk that could clone, too
    (linked,) = (path for path in contents(put("env")) if path.stat().st_nlink > 1)
    assert (linked.name, stat.S_IMODE(linked.stat().st_mode) & 0o222) == ("lib.so", 0)
    put("env", copy=True)
    assert (linked.stat().st_nlink, linked.stat().st_mode & stat.S_IWUSR) == (1, stat.S_IWUSR)


@pytest.mark.parametrize("name", ["second", "with a space"])
def test_a_second_install_is_what_uv_makes(put, name):
    first, second = put("first"), put(name)
    made = {path.relative_to(second): data for path, data in contents(second).items()}
    assert run(second / "bin" / "hello") == f"{second}\n"
    shutil.rmtree(second)
    shutil.rmtree(cache.cache_dir() / "uv" / "receipts", ignore_errors=True)
    by_uv = {path.relative_to(second): data for path, data in contents(put(name)).items()}
    differing = {path for path in made | by_uv if made.get(path) != by_uv.get(path)}
    assert {path.parts[0] for path in differing} <= {"conda-meta", ".lock"}, differing
    assert run(first / "bin" / "hello") == f"{first}\n"


def test_a_second_install_needs_no_uv(put, monkeypatch):
    if (site_of(put("first")) / "native" / "lib.so").stat().st_nlink == 1:
        pytest.skip("this disk clones files, which is left to uv")
    monkeypatch.delattr(wheels, "link")
    assert (site_of(put("second")) / "native" / "lib.so").read_text() == LIBRARY


@pytest.mark.parametrize(
    ("pattern", "is_deleted"),
    [
        ("uv/archive-v*/*/native/lib.so", False),
        ("uv/archive-v*/*/native/data.npy", False),
        ("uv/archive-v*/*/native/data.npy", True),
        ("conda/stdlib-*/lib/__pycache__/os.pyc", False),
    ],
)
def test_a_damaged_cache_gives_a_sound_environment(put, pattern, is_deleted):
    sound = {path.name: data for path, data in contents(put("first")).items()}
    (cached,) = cache.cache_dir().glob(pattern)
    if is_deleted:
        cached.unlink()
    else:
        cached.chmod(0o644)
        cached.write_bytes(sound[cached.name][:-1] + b"?")
    (installed,) = put("second").rglob(cached.name)
    assert installed.read_bytes() == sound[cached.name]


def test_an_environment_of_hard_links_gets_its_own_files(put):
    put("env")
    (cached,) = cache.cache_dir().glob("uv/archive-v*/*/native/__init__.py")
    (installed := site_of("env") / "native" / "__init__.py").unlink()
    os.link(cached, installed)
    put("env", quick=True)
    assert installed.stat().st_nlink == 1


def test_the_cache_knows_the_packages_of_its_environments(put):
    prefix = put("env")
    assert "native 1.0" in cache_users.used().wheels
    assert "stdlib-1.0-0" in cache_users.used().conda
    shutil.rmtree(prefix)
    assert (cache_users.used().wheels, len(cache_users.used().stale_notes)) == (set(), 1)


def test_an_edit_in_one_project_does_not_reach_another(jaxlock, project, mirror, tmp_path):
    mirror.add(NATIVE)
    url = f"{mirror.address}/files/{NATIVE.package.filename}"
    files.write_text(project / "requirements.txt", f"jax==1.2.3\ntool\nnative @ {url}\n")
    jaxlock("init")
    other = shutil.copytree(project, tmp_path / "other")
    for each in (project, other):
        jaxlock("run", "python", "-c", "import tool, native", cwd=each)
    before = contents(other, cache.cache_dir())
    edit_every_file(project / ".jaxlock" / "cpu")
    assert contents(other, cache.cache_dir()) == before


def test_an_added_package_is_its_own_and_is_checked(jaxlock, mirror):
    mirror.add(packages.wheel("extra", "1.0", extra_files={"extra/table.txt": "right"}))
    for name in ("env", "other"):
        jaxlock("install", name, *CPU)
    jaxlock("add", "--python", "other", "extra")
    for cached in cache.cache_dir().glob("uv/archive-v*/*/extra/table.txt"):
        cached.write_text("wrong")
    jaxlock("add", "--python", "env", "extra")
    table = site_of("env") / "extra" / "table.txt"
    assert (table.read_text(), table.stat().st_nlink) == ("right", 1)
    assert (site_of("other") / "extra" / "table.txt").read_text() == "right"


def test_only_the_named_rows_of_a_record_change(tmp_path):
    kept = '"a,b.py",sha256=x,1\na-1.dist-info/RECORD,,\n'
    files.write_text(tmp_path / "RECORD", f"../../../bin/a,sha256=x,1\nnote,sha256=x,1\n{kept}")
    integrity.update_record(Distribution("a", "1", tmp_path), {"../../../bin/a": b"", "note": None})
    empty = "sha256=47DEQpj8HBSa-_TImW-5JCeuQeRkm5NMpJWZG3hSuFU,0"
    assert (tmp_path / "RECORD").read_text() == f"../../../bin/a,{empty}\n{kept}"
