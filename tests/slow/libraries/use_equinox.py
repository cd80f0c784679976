import equinox as eqx
import jax
import numpy as np

layer, x = eqx.nn.Linear(3, 1, key=jax.random.PRNGKey(0)), np.arange(3, dtype=np.float32)
gradient = eqx.filter_jit(eqx.filter_grad(lambda layer: layer(x).sum()))(layer)
np.testing.assert_allclose(gradient.weight, [x])
