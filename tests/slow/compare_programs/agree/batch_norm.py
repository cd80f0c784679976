"""Train a convolutional network. Batch norm leaves the biases before it a gradient of noise."""

import flax.linen as nn
import jax
import numpy as np
import optax


class Network(nn.Module):
    @nn.compact
    def __call__(self, x, train):
        for width in (8, 16):
            x = nn.Conv(width, (3, 3))(x)
            x = nn.BatchNorm(use_running_average=not train)(x)
            x = nn.max_pool(nn.relu(x), (2, 2), (2, 2))
        return nn.Dense(5)(x.mean(axis=(1, 2)))


rng = np.random.RandomState(0)
images = rng.rand(16, 12, 12, 3).astype("float32")
labels = jax.nn.one_hot(rng.randint(0, 5, 16), 5)
model, optimiser = Network(), optax.sgd(0.05, momentum=0.9)
variables = model.init(jax.random.PRNGKey(0), images, train=False)
params, statistics = variables["params"], variables["batch_stats"]
state = optimiser.init(params)


def loss_of(params, statistics):
    variables = {"params": params, "batch_stats": statistics}
    logits, changed = model.apply(variables, images, train=True, mutable=["batch_stats"])
    return optax.softmax_cross_entropy(logits, labels).mean(), changed["batch_stats"]


@jax.jit
def step(params, statistics, state):
    (loss, statistics), gradients = jax.value_and_grad(loss_of, has_aux=True)(params, statistics)
    updates, state = optimiser.update(gradients, state)
    return optax.apply_updates(params, updates), statistics, state, loss


for _ in range(4):
    params, statistics, state, loss = step(params, statistics, state)
    print(f"loss {float(loss):.6f}")
logits = model.apply({"params": params, "batch_stats": statistics}, images, train=False)
print(f"test loss {float(optax.softmax_cross_entropy(logits, labels).mean()):.6f}")
