"""Real packages that once stopped a migration. Each must import on the new line afterwards."""

import pytest
from support.repositories import locked_versions, write

from jaxlock import measured
from jaxlock.catalog import Catalog

CURRENT = Catalog().lines()[0]
TFP = """import flax.linen
from tensorflow_probability.substrates import jax as tfp
print(tfp.distributions.Normal(0.0, 1.0).log_prob(0.5))
"""


@pytest.fixture
def migrated(jaxlock, room):
    def run(pins, code, *flags):
        write(room, {"requirements.txt": pins, "main.py": code})
        jaxlock("init", "--target", "cpu", cwd=room)
        jaxlock("migrate", "--write", "--no-keep-numbers", *flags, cwd=room)
        assert "up to date" in jaxlock("init", cwd=room)
        jaxlock("run", "main.py", cwd=room)
        return (room / "requirements.txt").read_text().split(), locked_versions(room)

    return run


@pytest.mark.parametrize(
    "pins",
    [
        "jax==0.4.13\nflax\ntensorflow-probability==0.21.0\n",
        "jax==0.4.38\nflax\ntensorflow-probability>=0.21.0\n",
    ],
)
def test_tensorflow_probability_is_replaced_in_a_project(migrated, pins):
    declared, locked = migrated(pins, TFP)
    assert declared[-1] == f"tfp-nightly=={measured.best('tfp-nightly', CURRENT)}"
    assert "tensorflow-probability" not in locked


def test_gym_gets_the_distutils_that_it_imports(migrated):
    declared, _ = migrated("jax==0.4.30\ngym==0.23.0\n", "import jax, gym\n")
    assert declared[1:] == ["gym==0.23.0", "setuptools"]


def test_ray_keeps_a_protobuf_that_it_imports_with(migrated):
    pins = "jax==0.2.18\nray==1.4.1\n"
    declared, locked = migrated(pins, "import jax, ray\n", "--to", "0.4.30")
    assert (declared[1], locked["protobuf"][:2]) == ("ray==1.4.1", "3.")


def test_an_older_python_saves_a_pin_and_the_files_say_so(migrated, room):
    write(room, {".python-version": "3.11\n"})
    declared, _ = migrated("jax==0.4.38\nujson==5.9.0\n", "import jax, ujson\n")
    assert (declared[1], (room / ".python-version").read_text()) == ("ujson==5.9.0", "3.12\n")


def test_a_pin_that_breaks_a_library_of_the_line_moves(migrated):
    declared, locked = migrated("jax==0.4.13\nflax\ntyping-extensions==4.5.0\n", "import flax\n")
    assert declared[2] == f"typing-extensions=={locked['typing-extensions']}"
    assert locked["typing-extensions"] != "4.5.0"
