"""The table of libraries agrees with what is locked, measured and indexed."""

from support.product import ROOT

from jaxlock import api, libraries
from jaxlock._util import files


def test_libraries_in_the_lines_are_those_that_are_tested():
    assert list(libraries.IN_LINES) == list(files.read_toml(ROOT / "envs" / "stack.toml")["tests"])


def test_indexed_libraries_have_an_index_of_their_module():
    indexes = {path.stem for path in ROOT.glob("measured/api/*.txt")}
    assert indexes == {"jax", *libraries.INDEXED}
    for package, library in libraries.INDEXED.items():
        assert api.load(package).name(library.module).has
