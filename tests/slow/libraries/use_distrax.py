import distrax
import jax
import numpy as np

doubled = distrax.Transformed(distrax.Normal(0.0, 1.0), distrax.ScalarAffine(0.0, 2.0))
np.testing.assert_allclose(jax.jit(doubled.log_prob)(0.0), -np.log(8 * np.pi) / 2, rtol=1e-5)
assert abs(doubled.sample(seed=jax.random.PRNGKey(0), sample_shape=4000).std() - 2) < 0.2
