"""A scan whose residuals wait in the host's memory has the right gradient."""

import jax
import jax.numpy as jnp
import numpy as np

if jax.default_backend() == "gpu" and jax.__version_info__ >= (0, 10):
    from jax.ad_checkpoint import checkpoint_name

    policy = jax.checkpoint_policies.save_and_offload_only_these_names(
        names_which_can_be_saved=[],
        names_which_can_be_offloaded=["state"],
        offload_src="device",
        offload_dst="pinned_host",
    )

    def offloaded(function):
        return jax.checkpoint(
            lambda state, gain: function(checkpoint_name(state, "state"), gain), policy=policy
        )
else:
    offloaded = jax.checkpoint


def total(gains, start):
    step = offloaded(lambda state, gain: (jnp.sin(state) * gain, None))
    return jax.lax.scan(step, start, gains)[0].sum()


rng = np.random.default_rng(0)
gains, start = rng.uniform(0.5, 1.5, (6, 64, 128)), rng.uniform(0.5, 1.5, (64, 128))
states = [start]
for gain in gains:
    states.append(np.sin(states[-1]) * gain)
expected, cotangent = np.empty_like(gains), np.ones_like(start)
for index in reversed(range(len(gains))):
    expected[index] = cotangent * np.sin(states[index])
    cotangent = cotangent * gains[index] * np.cos(states[index])
np.testing.assert_allclose(jax.jit(jax.grad(total))(gains, start), expected, atol=1e-3)
