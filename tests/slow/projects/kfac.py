"""Fits a plane with K-FAC, on every device."""

import jax
import jax.numpy as jnp
import kfac_jax
import numpy as np

count = jax.local_device_count()
x = np.random.default_rng(0).normal(size=(count, 16, 3)).astype(np.float32)
truth = np.array([[1.0], [-2.0], [3.0]], np.float32)


def loss(params, batch):
    prediction = batch[0] @ params["w"] + params["b"]
    kfac_jax.register_squared_error_loss(prediction, batch[1])
    return ((prediction - batch[1]) ** 2).mean()


optimizer = kfac_jax.Optimizer(
    jax.value_and_grad(loss), l2_reg=0.0, multi_device=True, num_burnin_steps=0
)
copies = kfac_jax.utils.replicate_all_local_devices
params, batch = copies({"w": jnp.zeros((3, 1)), "b": jnp.zeros(1)}), (x, x @ truth)
keys = kfac_jax.utils.make_different_rng_key_on_all_devices(jax.random.PRNGKey(0))
state = optimizer.init(params, keys, batch)
for number in range(40):
    settings = copies(
        {
            "learning_rate": jnp.float32(0.3),
            "momentum": jnp.float32(0),
            "damping": jnp.float32(1e-3),
        }
    )
    params, state, _ = optimizer.step(
        params, state, keys, batch=batch, global_step_int=number, **settings
    )
assert count > 1
np.testing.assert_allclose(params["w"], [truth] * count, atol=0.1)
