import jax
import jax.numpy as jnp
import numpy as np
import rlax

values = jnp.array([1.0, 2.0])
np.testing.assert_allclose(jax.jit(rlax.q_learning)(values, 0, 1.0, 0.5, 2 * values), 2.0)
returns = rlax.lambda_returns(values, jnp.full(2, 0.5), jnp.zeros(2), 1.0)
np.testing.assert_allclose(returns, [2.0, 2.0])
assert rlax.greedy().sample(jax.random.PRNGKey(0), values) == 1
