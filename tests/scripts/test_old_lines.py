"""What sets the oldest lines apart, and which lines CI smokes."""

import pytest
from support.tools import run

from jaxlock import export
from jaxlock._util import files
from jaxlock.catalog import Catalog
from jaxlock.errors import UsageError
from jaxlock.registry.sources import Sources
from jaxlock.smoke.result import Result
from scripts import revalidate

LEGACY = Catalog().record("0.2.18", "cpu")


@pytest.mark.parametrize("kind", ["requirements", "pylock"])
def test_pip_formats_refuse_a_line_whose_jaxlib_is_condas(kind):
    with pytest.raises(UsageError, match="takes jaxlib, numpy, scipy from conda-forge"):
        export.render(kind, LEGACY, Sources(()))


def test_constraints_cover_condas_python_packages():
    assert "\njaxlib==0.1.75\nnumpy==" in export.render("constraints", LEGACY, Sources(()))


def test_only_jax_is_built_from_source():
    text = export.render("requirements", Catalog().record("0.4.13", "cpu"), Sources(()))
    assert "\n--only-binary :all:\n--no-binary jax\nabsl-py==" in text


def test_recorded_error_has_no_address_or_folder():
    message = "no x in m (/a/b/site-packages/m/n.py), /opt/bin/ptxas, https://h/p\nmore"
    assert Result("", "failed", message).error == "no x in m (m/n.py), ptxas,"


def test_ci_takes_the_oldest_line_and_changed_records(tmp_path):
    def git(*arguments):
        run("git", "-c", "user.name=t", "-c", "user.email=t@localhost", *arguments, cwd=tmp_path)

    for path in ("3/cpu", "3/tpu", "2/cpu", "2/tpu", "1/cpu"):
        files.write_text(tmp_path / "lockfiles" / path / "record.json", "old")
    git("init", "-b", "main")
    git("add", ".")
    git("commit", "-m", "Start")
    lines = ["4", "3", "2.5", "2", "1"]
    assert revalidate.for_ci(lines, revalidate.changed(tmp_path, "main")) == [("1", "cpu")]

    for path in ("3/tpu/record.json", "2.5/cpu/record.json", "2/cpu/evidence.json"):
        files.write_text(tmp_path / "lockfiles" / path, "new")
    planned = revalidate.for_ci(lines, revalidate.changed(tmp_path, "main"))
    assert planned == [("1", "cpu"), ("2.5", "cpu"), ("3", "cpu"), ("3", "tpu")]
