import datetime
from dataclasses import replace

import pytest
from packaging.requirements import Requirement
from support import product

from jaxlock.errors import UsageError
from jaxlock.export.colab import overlay, solve
from jaxlock.export.colab.runtime import Runtime
from scripts.colab import lists, lock
from scripts.pipeline.repository import Repository

FREEZE = """\
# A comment==1
JAX==0.7.2
ml_dtypes == 0.6.0  # spaced
google-colab @ file:///dist/google_colab-1.0.0.tar.gz
torch @ https://host.test/torch-2.9.0%2Bcpu-cp313-cp313-linux_x86_64.whl
gateway @ git+https://host.test/gateway@b134e99
"""


def test_freeze(tmp_path):
    (tmp_path / "freeze").write_text(FREEZE, encoding="utf-16")
    expected = {"jax": "0.7.2", "ml-dtypes": "0.6.0", "google-colab": "1.0.0", "torch": "2.9.0+cpu"}
    assert lists.read_freeze(tmp_path / "freeze") == expected


@pytest.mark.parametrize("read", [lists.read_freeze, lists.read_system])
def test_some_other_file(tmp_path, read):
    (tmp_path / "other").write_text("Fedora 44\nPython 3.13.1\n")
    with pytest.raises(UsageError, match="other"):
        read(tmp_path / "other")


@pytest.mark.parametrize(
    ("python", "expected"),
    [("3.13", ["flax==1.0", "jax==1.2.3"]), ("3.12", ["jaxlib==0+this.file.needs.python.3.13"])],
)
def test_file_says_what_it_changes_and_stops_on_another_python(python, expected):
    runtime = Runtime("source", datetime.date(2026, 1, 1), "3.13", "2.35", (), {})
    wheels = tuple(product.WHEELS[name].package for name in ("flax", "jax"))
    changes = overlay.Overlay("latest", "cpu", "", None, wheels, {"jax": "1.0"}, ("jax",))
    text = overlay.requirements("1.2.3", changes, runtime)
    assert "# Changes: jax 1.0 -> 1.2.3.\n# Adds: flax 1.0.\n# Restart: needed" in text
    rows = [Requirement(row[:-1]) for row in text.splitlines() if row.endswith("\\")]
    chosen = (row for row in rows if row.marker.evaluate({"python_version": python}))
    assert [f"{row.name}{row.specifier}" for row in chosen] == expected


def test_new_gpu_is_judged_by_the_code_that_the_replica_had():
    repository = Repository(product.ROOT)
    rules, runtime = repository.envs.colab, repository.envs.runtimes["latest"]
    lines = map(repository.read_line, repository.catalog.lines())
    shipped = next(x for line in lines for x in line.colab if x.kind == "gpu" and x.replica)
    assert (rules.gpus["G4"], lock.lacking_gpus(shipped, rules)) == (120, {})

    more, record = replace(rules, gpus={**rules.gpus, "K80": 37}), product.record()
    assert [*lock.lacking_gpus(shipped, more)] == ["K80"]
    assert solve.inputs(record, more, runtime) == solve.inputs(record, rules, runtime)
