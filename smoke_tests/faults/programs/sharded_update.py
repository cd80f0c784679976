"""An update of a sharded array that starts past its end, and so lands on the last element."""

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

sharding = NamedSharding(Mesh(np.array(jax.devices()[:4]), ("x",)), PartitionSpec("x"))
history = jax.device_put(np.zeros(8, "float32"), sharding)

got = jax.jit(jax.lax.dynamic_update_slice)(history, np.ones(1, "float32"), (11,))
np.testing.assert_array_equal(got, [0, 0, 0, 0, 0, 0, 0, 1])
