"""A seeded training run moves from an old line to the current one."""

import pytest
from support import tools
from support.repositories import locked_versions, write

from jaxlock.catalog import Catalog

TRAIN = """import equinox as eqx, jax, jax.numpy as jnp
from jax.config import config
config.update("jax_enable_x64", False)
keys = jax.random.split(jax.random.PRNGKey(0))
model, x = eqx.nn.Linear(4, 1, key=keys[0]), jax.random.normal(keys[1], (8, 4))
loss = jax.value_and_grad(lambda m: jnp.clip(jax.vmap(m)(x) - 1, a_max=9).var())
for _ in range(5):
    value, gradients = loss(model)
    model = jax.tree_map(lambda p, g: p - 0.1 * g, model, gradients)
print("loss", value)
"""


def test_the_loss_holds_unless_that_is_turned_off(jaxlock, room):
    write(room, {"requirements.txt": "jax==0.4.23\nequinox==0.11.2\n", "train.py": TRAIN})
    jaxlock("init", "--target", "cpu", cwd=room)
    old = float(jaxlock("run", "train.py", cwd=room).out.split()[1])
    command = "migrate", "--write", "--check", "python train.py"
    assert "1 of 1 numbers differ" in jaxlock(*command, "--no-keep-numbers", cwd=room, status=1)
    assert (room / "train.py").read_text() == TRAIN

    report = jaxlock(*command, "--json", cwd=room).json
    locked = locked_versions(room)
    assert (report["check"]["numbers"], locked["jax"]) == (1, Catalog().lines()[0])
    pins = f"jax=={locked['jax']}\nequinox=={locked['equinox']}\n"
    assert (room / "requirements.txt").read_text() == pins
    assert abs(float(jaxlock("run", "train.py", cwd=room).out.split()[1]) / old - 1) < 1e-4


#: One draws by name and at import, and the other only through Flax.
SEEDED = {
    "data.py": "from jax import random\nX = random.normal(random.PRNGKey(0), (3,))\n",
    "plain.py": "from data import X\nprint(X[0])\n",
    "model.py": "import flax.linen as nn, numpy as np\n"
    "print(nn.Dense(1).init(np.uint32([0, 1]), np.ones(2))['params']['kernel'][1, 0])\n",
    "requirements.txt": "jax==0.4.30\nflax\n",
}


@pytest.mark.parametrize("is_project", [True, False])
def test_write_alone_keeps_seeded_results(jaxlock, room, installed, is_project):
    write(root := room / "code", SEEDED)
    lines = () if is_project else ("0.4.30", "current")
    pythons = [installed("cpu", line, line) / "bin" / "python" for line in lines]

    def results(side):
        scripts = "plain.py", "model.py"
        if is_project:
            return [float(jaxlock("run", script, cwd=root).out) for script in scripts]
        return [float(tools.run(pythons[side], script, cwd=root).split()[-1]) for script in scripts]

    if is_project:
        jaxlock("init", "--target", "cpu", cwd=root)
    old = results(0)
    jaxlock("migrate", "--write", cwd=root)
    assert Catalog().lines()[0] in (root / "requirements.txt").read_text()
    assert results(1) == pytest.approx(old, rel=1e-5)
    jaxlock("migrate", "--write", "--no-keep-numbers", cwd=root)
    assert all(abs(a - b) > 1e-3 for a, b in zip(results(1), old, strict=True))
    assert (root / "data.py").read_text() == SEEDED["data.py"]
