import blackjax
import jax
import jax.numpy as jnp

sampler = blackjax.hmc(lambda x: -0.5 * ((x - 3) ** 2).sum(), 0.3, jnp.ones(1), 5)


def step(state, key):
    state, _ = sampler.step(key, state)
    return state, state.position


keys = jax.random.split(jax.random.PRNGKey(0), 1000)
assert abs(jax.lax.scan(step, sampler.init(jnp.zeros(1)), keys)[1].mean() - 3) < 0.2
