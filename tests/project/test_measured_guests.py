"""Each command takes a guest's measured release first, and says that it was measured.

Every release of `toy` and `dead` imports and has clean source, so only the tables tell them apart.
"""

import json
import shutil
from pathlib import Path

import pytest
from support import history, packages, product
from support.repositories import locked_versions

from jaxlock import guests
from jaxlock._util import files
from jaxlock.catalog import Catalog
from jaxlock.compatibility import IMPORT, INSTALL, RUN, Failure

WRONG = Failure(RUN, "AssertionError: wrong answer")
GONE = Failure(IMPORT, "AttributeError: module 'jax' has no attribute 'old'")


def measured(name, version, failed=None):
    latest = next(iter(failed or [version]))
    brings = {name: version} if version else {}
    return guests.Result(latest, "2026-01-01", "", version, brings, (), failed or {})


RESULTS = {
    "1.2.3": {
        "toy": measured("toy", "2.0", {"3.0": WRONG}),
        "dead": measured("dead", None, {"2.0": Failure(INSTALL, "needs jax>9"), "1.0": GONE}),
    },
    "1.1.0": {
        "toy": measured("toy", "1.0", {"3.0": WRONG, "2.0": WRONG}),
        "dead": measured("dead", "1.0"),
    },
}


@pytest.fixture(scope="session")
def product_with_guests(indexed_product, tmp_path_factory):
    folder = tmp_path_factory.mktemp("guests")
    data = shutil.copytree(indexed_product / "jaxlock", folder / "jaxlock") / "data"
    for line, results in RESULTS.items():
        pins = guests.pins_of(Catalog(data / "lockfiles").record(line, "cpu"))
        table = guests.Table(line, "cpu", packages.PYTHON, pins, results)
        files.write_text(guests.path_of(line, "cpu", data / "measured/guests"), table.dumps())
    return folder


@pytest.fixture
def jaxlock(product_with_guests, mirror):
    mirror.add(*history.OLDER_WHEELS, packages.wheel("dead", "1.0", ["jax"]))
    mirror.add(*(packages.wheel("toy", version, ["jax"]) for version in ("1.0", "2.0", "3.0")))
    return product.Command(PYTHONPATH=str(product_with_guests))


def locked(name):
    return locked_versions(Path())[name]


def test_list(jaxlock):
    libraries = jaxlock("list", "--libraries", "--json").json["libraries"]
    error = "3.0 fails its test: AssertionError: wrong answer"
    assert libraries["toy"]["1.2.3"] == {"version": "2.0", "error": error}
    assert libraries["dead"] == {
        "1.2.3": {"version": None, "error": f"1.0 does not import: {GONE.error}"},
        "1.1.0": {"version": "1.0", "error": None},
    }
    rows = " ".join(jaxlock("list", "--libraries").split())
    assert "flax 1.0 1.0.0 to 1.2.3 " in rows
    assert "dead none 1.2.3 1.0 1.1.0 " in rows


def test_add_takes_the_measured_release_and_reads_no_other(jaxlock, env, site, mirror):
    said = jaxlock("add", "--python", env, "toy")
    assert "Added toy 2.0\n  it passed jaxlock's test on line 1.2.3\n" in said
    assert "3.0 fails its test: AssertionError: wrong answer (measured)" in said
    assert (site / "toy-2.0.dist-info").is_dir()
    assert not mirror.was_asked_for("toy-3.0", "toy-1.0")


@pytest.mark.parametrize(
    ("code", "taken"), [("", "4.0"), ("import jax\njax.old", "2.0"), ("raise OSError", "2.0")]
)
def test_add_looks_at_a_release_newer_than_the_table(jaxlock, env, mirror, code, taken):
    mirror.add(packages.wheel("toy", "4.0", ["jax"], code))
    (found,) = jaxlock("add", "--python", env, "toy", "--json").json["packages"]
    assert (found["version"], found["measured"]) == (taken, taken == "2.0")
    assert any("toy 3.0 fails its test" in text for text in found["warnings"]) == (taken == "4.0")


def test_add_keeps_to_the_users_bounds(jaxlock, env):
    def add(text):
        return jaxlock("add", "--python", env, text, "--dry-run", "--json").json["packages"][0]

    assert (add("toy<2")["version"], add("toy<2")["measured"]) == ("1.0", False)
    assert add("toy==3.0")["warnings"] == [f"Measured on line 1.2.3, toy 3.0 {WRONG.describe()}"]


def test_add_names_the_line_where_a_guest_works(jaxlock, env, site):
    said = jaxlock("add", "--python", env, "dead", status=1)
    assert f"1.0 does not import: {GONE.error} (measured)" in said
    assert "It was measured to work on line 1.1.0." in said
    assert not (site / "dead").exists()


def test_add_refuses_a_package_that_would_overwrite_a_pinned_one(jaxlock, env, mirror):
    mirror.add(packages.wheel("twin", "1.0", extra_files={"jaxlib/__init__.py": "#" * 2000}))
    said = jaxlock("add", "--python", env, "twin", status=1)
    assert "1.0 does not install: twin would overwrite jaxlib/__init__.py of jaxlib" in said
    jaxlock("verify", "--python", env)


def test_add_to_a_project_installs_nothing_unless_a_later_package_must_import(jaxlock, mirror):
    mirror.add(packages.wheel("plugin", "1.0", ["toy"], "import toy"))
    Path("requirements.txt").write_text("jax\nflax\n")  # all that toy was measured with
    jaxlock("init")
    jaxlock("cache", "clean")
    mirror.requests.clear()
    jaxlock("add", "toy", "--dry-run")
    assert not mirror.was_asked_for("python-")
    assert "Added plugin 1.0" in jaxlock("add", "toy", "plugin")
    assert mirror.was_asked_for("python-")
    assert locked("toy") == "2.0"


def test_measured_release_is_not_added_over_another_build_of_it(jaxlock, env, mirror):
    mirror.add(packages.wheel("toy-cpu", "1.0", extra_files={"toy/__init__.py": "#" * 2000}))
    jaxlock("add", "--python", env, "toy-cpu")
    assert "would overwrite toy/__init__.py of toy-cpu" in jaxlock(
        "add", "--python", env, "toy", status=1
    )


def test_init_locks_the_measured_release(jaxlock):
    Path("requirements.txt").write_text("jax\ntoy\n")
    assert "Measured to work on this line: toy 2.0." in jaxlock("init")
    assert (locked("jax"), locked("toy")) == ("1.2.3", "2.0")


def test_init_chooses_a_line_on_which_the_guest_works(jaxlock):
    Path("requirements.txt").write_text("jax\ndead\n")
    Path("train.py").write_text("import dead, jax\n")
    assert "(measured on jax 1.2.3)" in jaxlock("init")
    assert (locked("jax"), locked("dead")) == ("1.1.0", "1.0")


def test_init_keeps_a_pin_that_fails_its_test_and_says_so(jaxlock):
    Path("requirements.txt").write_text("jax==1.2.3\ntoy==3.0\n")
    assert "In jaxlock's tests on this line, toy 3.0 fails its test" in jaxlock("init")
    assert locked("toy") == "3.0"


def test_upgrade_stops_at_the_measured_release(jaxlock):
    Path("requirements.txt").write_text("jax==1.2.3\ntoy<2\n")
    jaxlock("init")
    Path("requirements.txt").write_text("jax==1.2.3\ntoy\n")
    jaxlock("init")
    assert locked("toy") == "1.0"
    assert "toy 2.0 was measured to work on line 1.2.3." in jaxlock("upgrade", "toy")
    assert locked("toy") == "2.0"


def test_migrate_moves_a_pin_to_the_measured_release(jaxlock):
    Path("requirements.txt").write_text("jax==1.1.0\ntoy==3.0\n")
    Path("train.py").write_text("import jax, toy\n")
    jaxlock("init")
    assert "toy 2.0 was measured to work on line 1.2.3." in jaxlock("migrate", "--write", "-v")
    assert Path("requirements.txt").read_text() == "jax==1.2.3\ntoy==2.0\n"
    assert locked("toy") == "2.0"


def traceback(name):
    return (
        "Traceback (most recent call last):\n"
        f'  File "/env/lib/python3.12/site-packages/{name}/__init__.py", line 2, in <module>\n'
        f"    jax.old\n{GONE.error}\n"
    )


def test_explain_names_the_measured_release_or_the_line_that_has_one(jaxlock):
    Path("toy.log").write_text("jax==1.2.3\ntoy==1.0\n" + traceback("toy"))
    said = jaxlock("explain", "toy.log", status=1)
    assert "toy 2.0 was measured to work on jax 1.2.3." in said
    assert "toy==2.0" in said
    Path("dead.log").write_text(traceback("dead"))
    said = " ".join(jaxlock("explain", "dead.log", status=1).split())
    assert "No release of dead that was measured works on jax 1.2.3. On line 1.1.0, 1.0" in said


@pytest.mark.parametrize(
    ("pin", "status", "said", "fix"),
    [
        ("toy==2.0", 0, None, None),
        ("toy==9.0", 0, None, None),
        ("toy==3.0", 0, "Measured on jax 1.2.3, toy 3.0 fails its test", "toy==2.0"),
        ("dead==2.0", 0, "Measured on jax 1.2.3, dead 2.0 does not install", None),
        ("dead==1.0", 1, "Measured on jax 1.2.3, dead 1.0 does not import", None),
    ],
)
def test_doctor_judges_a_list_by_the_table(jaxlock, pin, status, said, fix):
    Path("list.txt").write_text(f"jax==1.2.3\njaxlib==1.2.3\n{pin}\n")
    report = jaxlock("doctor", "list.txt", "--json", status=status).json
    messages = [each["message"] for each in report["findings"] if "easured" in each["message"]]
    assert [message[: len(said)] for message in messages] == ([said] if said else [])
    assert not fix or fix in json.dumps(report)
