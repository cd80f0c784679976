"""trax's trainer puts a copy of the weights on each device."""

import importlib.util
import sys

import numpy as np

# trax/__init__.py imports every dataset and RL library. The trainer needs none of them.
sys.modules["trax"] = importlib.util.module_from_spec(importlib.util.find_spec("trax"))

from trax import fastmath, layers, optimizers, shapes  # noqa: E402

batch = np.ones((8, 2), np.float32), np.zeros((8, 1), np.float32), np.ones((8, 1), np.float32)
model = layers.Serial(layers.Dense(1), layers.L2Loss())
model.init(shapes.signature(batch))
sgd = optimizers.SGD(0.1)
sgd.tree_init(model.weights)
trainer = optimizers.Trainer(model, sgd)
key = fastmath.random.get_prng(0)
first, second = (np.mean(trainer.one_step(batch, key, step)[0]) for step in range(2))
print(fastmath.device_count(), second < first)
