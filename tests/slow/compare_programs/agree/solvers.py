"""Integrate a pendulum with an adaptive solver, and fit its path by a Gaussian process."""

import jax
import jax.numpy as jnp
from jax.experimental.ode import odeint
from jax.scipy.linalg import cho_factor, cho_solve

jax.config.update("jax_enable_x64", True)
times = jnp.linspace(0, 2, 12)


def pendulum(state, _, damping):
    return jnp.stack([state[1], -jnp.sin(state[0]) - damping * state[1]])


angles = odeint(pendulum, jnp.array([1.0, 0.0]), times, 0.2, rtol=1e-6, atol=1e-6)[:, 0]


def surprise(scale):
    covariance = jnp.exp(-(((times[:, None] - times) / scale) ** 2)) + 0.01 * jnp.eye(12)
    fitted = cho_solve(cho_factor(covariance), angles)
    # This difference is nothing but rounding, as a check of a solution always is.
    residual = jnp.abs(fitted - jnp.linalg.solve(covariance, angles)).max()
    return angles @ fitted + jnp.linalg.slogdet(covariance)[1], residual


(value, residual), slope = jax.jit(jax.value_and_grad(surprise, has_aux=True))(0.7)
print(f"last angle {float(angles[-1]):.6f} surprise {float(value):.6f} slope {float(slope):.6f}")
print("the solvers agree:", bool(residual < 1e-9))
