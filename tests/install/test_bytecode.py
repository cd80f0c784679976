"""Bytecode is compiled once for a wheel, and never outlives its source."""

import pytest
from support.repositories import write
from support.tools import run

from jaxlock._util import cache
from jaxlock.install.imported_files import imported_files

COMPILES = "code object from {}/jax/__init__.py"


@pytest.fixture
def third(jaxlock, env, tmp_path):
    """Installs the tiny line for the third time, and returns what Python says of importing jax."""
    assert not list(env.glob("lib/*/site-packages/jax/__pycache__"))
    jaxlock("install", tmp_path / "second")

    def install(edit=None):
        jaxlock("install", tmp_path / "third")
        (site,) = tmp_path.glob("third/lib/*/site-packages")
        if edit:
            write(site, {"jax/__init__.py": edit})
        code = "import jax; print('version', jax.__version__)"
        said = run(tmp_path / "third/bin/python", "-Bv", "-c", code)
        return COMPILES.format(site) in said, said

    return install


def test_later_environment_gets_the_stored_bytecode(third):
    (archive,) = cache.cache_dir().glob("bytecode/jax *")
    made = archive.stat().st_ino
    assert not third()[0]
    assert archive.stat().st_ino == made


def test_edited_source_is_compiled_again(third):
    compiled, said = third("__version__ = '1.2.4'\n")
    assert compiled
    assert "version 1.2.4" in said


def test_damaged_archive_is_made_again(third):
    (archive,) = cache.cache_dir().glob("bytecode/jax *")
    whole = archive.read_bytes()
    archive.write_bytes(whole.replace(b"1.2.3", b"6.6.6"))
    compiled, said = third()
    assert not compiled
    assert "version 1.2.3" in said
    assert b"6.6.6" not in archive.read_bytes()


def test_files_that_an_import_reads(tmp_path):
    top = "from . import a\nfrom .b import (\n    c as d,\n)\ndef f():\n    import late\n"
    read = {"p/__init__.py": top, "p/a.py": "import q.r", "p/b/__init__.py": "", "p/b/c.py": ""}
    read |= {"q/r.py": "from p import a"}
    write(tmp_path, read | {"late.py": "", "p/b/d.py": ""})
    assert sorted(imported_files(tmp_path, ["p"])) == sorted(str(tmp_path / x) for x in read)
