import jax
import jax.numpy as jnp
import kfac_jax
import numpy as np

x = np.random.default_rng(0).normal(size=(32, 3)).astype(np.float32)
truth = np.array([[1.0], [-2.0], [3.0]], np.float32)


def loss(params, batch):
    prediction = batch[0] @ params["w"] + params["b"]
    kfac_jax.register_squared_error_loss(prediction, batch[1])
    return ((prediction - batch[1]) ** 2).mean()


optimizer = kfac_jax.Optimizer(
    jax.value_and_grad(loss), l2_reg=0.0, inverse_update_period=1, num_burnin_steps=0
)
params, batch = {"w": jnp.zeros((3, 1)), "b": jnp.zeros(1)}, (x, x @ truth)
state = optimizer.init(params, jax.random.PRNGKey(0), batch)
for number in range(40):
    settings = {"learning_rate": 0.3, "momentum": 0.0, "damping": 1e-3, "global_step_int": number}
    params, state, _ = optimizer.step(
        params, state, jax.random.PRNGKey(number), batch=batch, **settings
    )
np.testing.assert_allclose(params["w"], truth, atol=0.1)
