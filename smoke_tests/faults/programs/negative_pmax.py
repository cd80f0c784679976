"""The maximum over devices of negative numbers is negative."""

import jax
import numpy as np

values = -1 - np.arange(jax.local_device_count() * 2, dtype="float32").reshape(-1, 2)
got = jax.pmap(lambda x: jax.lax.pmax(x, "devices"), "devices")(values)
np.testing.assert_array_equal(got[0], values.max(axis=0))
