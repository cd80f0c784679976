"""Price an option by Monte Carlo. jax 0.5.0 draws other numbers from the same key."""

import jax
import jax.numpy as jnp


@jax.jit
def price(key, spot, strike, volatility):
    drift = -0.5 * volatility**2
    shocks = jax.random.normal(key, (20_000,))  # cause: shocks
    final = spot * jnp.exp(drift + volatility * shocks)
    return jnp.maximum(final - strike, 0).mean()


for strike in jnp.linspace(90, 110, 3):
    print(f"price {float(price(jax.random.PRNGKey(42), 100.0, strike, 0.2)):.5f}")
