"""The notebook and the proofs, in replicas of Colab's CPU runtime."""

import shutil
from dataclasses import replace

import pytest
from support import product

from jaxlock._util import process
from jaxlock.errors import JaxlockError
from jaxlock.export.colab import solve
from scripts.colab import replica
from scripts.pipeline.repository import Repository

# Colab has imported NumPy before the first cell.
EXECUTE = """
import nbclient, nbformat
notebook = nbformat.read("colab.ipynb", 4)
notebook.cells.insert(0, nbformat.v4.new_code_cell("import numpy"))
try:
    nbclient.execute(notebook)
finally:
    for output in (o for cell in notebook.cells for o in cell.get("outputs", ())):
        print(output.get("text") or output.get("evalue"))
"""


def test_notebook_trains_and_asks_for_a_restart_only_when_the_header_does():
    repository = Repository(product.ROOT)
    offers = [
        (line, overlay)
        for line in repository.catalog.lines()
        for overlay in repository.read_line(line).colab
        if (overlay.runtime, overlay.kind, overlay.conflict) == ("latest", "cpu", None)
    ]
    calm = next(offer for offer in offers if not offer[1].restart)
    for line, overlay in {calm[0]: calm[1], offers[0][0]: offers[0][1]}.items():
        with replica.built(repository.envs.runtimes["latest"], "cpu", repository) as env:
            shutil.copy(product.ROOT / "notebooks" / "colab.ipynb", env.prefix)
            file = repository.catalog.folder / line / overlay.path
            for upload in (file, *file.parent.glob("*.whl")):
                shutil.copy(upload, env.prefix)
            variables = replica.variables() | {"HOME": str(env.prefix)}
            command, place = [env.python, "-c", EXECUTE], {"env": variables, "cwd": env.prefix}
            if overlay.restart:
                first = process.run(command, check=False, **place).output
                assert "numpy has changed. Choose Runtime > Restart" in first
            output = process.run(command, **place).output
            assert f"jax {line} on" in output
            assert "Flax: slope 3.000" in output
            assert "Haiku: slope 3.000" in output


@pytest.mark.parametrize(
    ("name", "version", "cause"),
    [
        ("numpy", "2.3.5", "numba .* has requirement numpy"),
        ("flax", "0.11.2", "failed its smoke tests"),
    ],
)
def test_replica_catches_a_file_that_breaks_something(name, version, cause):
    repository = Repository(product.ROOT)
    good = next(
        o for o in repository.read_line("0.12.1").colab if o.path.endswith("b/requirements-cpu.txt")
    )
    other = solve.wheel_for(name, version, repository.envs.runtimes["latest"])
    bad = replace(good, wheels=tuple(other if w.name == name else w for w in good.wheels))
    with pytest.raises(JaxlockError, match=cause):
        replica.proof("0.12.1", bad, repository)
