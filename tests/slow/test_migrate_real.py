"""A seeded training run moves from an old line to the current one."""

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


def test_the_loss_holds_only_with_keep_numbers(jaxlock, room):
    write(room, {"requirements.txt": "jax==0.4.23\nequinox==0.11.2\n", "train.py": TRAIN})
    jaxlock("init", "--target", "cpu", cwd=room)
    old = float(jaxlock("run", "train.py", cwd=room).out.split()[1])
    command = "migrate", "--write", "--check", "python train.py"
    assert "1 of 1 numbers differ" in jaxlock(*command, cwd=room, status=1)
    assert (room / "train.py").read_text() == TRAIN

    report = jaxlock(*command, "--keep-numbers", "--json", cwd=room).json
    locked = locked_versions(room)
    assert (report["check"]["numbers"], locked["jax"]) == (1, Catalog().lines()[0])
    pins = f"jax=={locked['jax']}\nequinox=={locked['equinox']}\n"
    assert (room / "requirements.txt").read_text() == pins
    assert abs(float(jaxlock("run", "train.py", cwd=room).out.split()[1]) / old - 1) < 1e-4
