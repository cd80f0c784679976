"""A model exported from Lux is StableHLO, which enzyme-ad's primitive calls."""

import jax
import jax.numpy as jnp
from enzyme_ad.jax import hlo_call

SOURCE = """
module {
  func.func @main(%x: tensor<2xf32>, %y: tensor<2xf32>) -> tensor<2xf32> {
    %product = stablehlo.multiply %x, %y : tensor<2xf32>
    return %product : tensor<2xf32>
  }
}
"""

(product,) = jax.jit(lambda x: hlo_call(x, x, source=SOURCE))(jnp.array([2.0, 3.0]))
print(product.sum())
