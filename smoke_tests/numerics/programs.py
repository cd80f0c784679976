"""The list of programs, and how each gets its inputs, its values and its reference."""

import functools
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Optional

import jax
import numpy as np
import setting

from numerics import algebra, comparison, control, indexing, transformations
from numerics.operation import Draw, Operation, seeded
from numerics.transformations import TRANSFORMATIONS

FAMILIES = {
    "indexing": indexing.INDEXING,
    "scatter": indexing.SCATTER,
    "reduction": algebra.REDUCTION,
    "matmul": algebra.MATMUL,
    "convolution": algebra.CONVOLUTION,
    "control": control.CONTROL,
    "composed": control.COMPOSED,
    "collective": control.COLLECTIVE,
}

#: For each class of size, the choices of rows, of columns and depth, and of the length of a batch.
SIZES = {
    "tiny": ((2, 3, 4, 5), (2, 3, 4), (1, 2, 3)),
    "odd": ((7, 13, 37, 61), (5, 7, 11, 19), (3, 5, 7)),
    # On both sides of the widths of vectors and tiles.
    "tile": ((127, 128, 129, 255, 256, 257), (8, 16, 31, 32, 33, 64, 65, 128), (2, 4)),
    # Long enough for a compiler to split the work over threads or hand it to a library.
    "large": ((16384, 20001, 32768, 50000), (2, 3, 4, 8, 9), (2,)),
    # As much work, as a long batch of tiny examples.
    "many": ((2, 3, 4, 5), (2, 3, 4), (16384, 20001, 32768, 50000)),
}
#: A longer batch repeats this many examples in a random order, to keep the reference quick.
DISTINCT_EXAMPLES = 61


@dataclass(frozen=True)
class Program:
    family: str
    operation: Operation
    transformation: str
    dtype: str
    size: str
    binding: str

    @property
    def name(self) -> str:
        """Identifies the program and seeds its inputs."""
        variant = f"{self.transformation}-{self.dtype}-{self.size}-{self.binding}"
        return f"{self.family}.{self.operation.name}-{variant}"

    def skip_reason(self) -> Optional[str]:
        """Why the installed release cannot run this program, if it cannot."""
        since = TRANSFORMATIONS[self.transformation].since
        if since > setting.JAX:
            return f"{self.transformation} programs need jax {'.'.join(map(str, since))} or later"
        if self.family == "collective" and self.dtype == "bfloat16" and setting.JAX < (0, 4, 13):
            return "collectives in bfloat16 need jax 0.4.13 or later"
        return None

    def values(self) -> np.ndarray:
        """Compile and run the program, and return its result."""
        inputs, batched, order = _draw(self)
        arrays = [x[order] if each else x for x, each in zip(inputs, batched)]
        how = TRANSFORMATIONS[self.transformation]
        return np.asarray(transformations.run(self.operation.compute, how, self.binding, arrays))

    def reference(self) -> comparison.Reference:
        """Compute the result in NumPy, with the error that rounding can explain."""
        operation, how = self.operation, TRANSFORMATIONS[self.transformation]
        inputs, batched, order = _draw(self)
        inputs = [comparison.widened(x) for x in inputs]

        def example(*arrays: np.ndarray) -> np.ndarray:
            if how.differentiates:
                return np.asarray(operation.pullback(arrays[-1], *arrays[:-1]))
            return np.asarray(operation.reference(*arrays))

        def evaluate(*arrays: np.ndarray) -> np.ndarray:
            if how.batched in ("none", "devices"):
                return example(*arrays)
            pairs, count = list(zip(arrays, batched)), len(arrays[0])
            return np.stack([example(*(x[i] if b else x for x, b in pairs)) for i in range(count)])

        result, dtype = evaluate(*inputs), operation.result_dtype or self.dtype
        tolerance = comparison.TOLERANCES.get(dtype, 0)
        if operation.accuracy == "transcendental":
            tolerance = max(tolerance, comparison.TRANSCENDENTAL_TOLERANCE)
        elif operation.accuracy == "exact" and not how.differentiates:
            tolerance = 0
        error = np.zeros(result.shape)
        if tolerance:
            random = seeded(f"error of {self.name}")
            error = tolerance * comparison.size_of_terms(evaluate, inputs, result, random)
        if any(batched):
            result, error = result[order], error[order]
        return comparison.Reference(result, dtype, error)


@functools.lru_cache(maxsize=1)
def _draw(program: Program) -> tuple[list[np.ndarray], list[bool], np.ndarray]:
    """The inputs, whether each is a stack of examples, and the examples that make up the batch."""
    operation, how = program.operation, TRANSFORMATIONS[program.transformation]
    random = seeded(program.name)
    lengths, widths, batches = SIZES[program.size]
    rows, columns, depth, batch = (
        int(random.choice(choices)) for choices in (lengths, widths, widths, batches)
    )
    if program.transformation == "sharded":
        rows += -rows % 8
    if how.batched == "devices":
        batch = jax.local_device_count()
    draw = Draw(random, program.dtype, rows, columns, depth)
    count = 1 if how.batched == "none" else batch
    if program.size == "many":
        count = DISTINCT_EXAMPLES
    examples = [operation.inputs(draw) for _ in range(count)]
    inputs, batched = [], []
    for position, arrays in enumerate(zip(*examples)):
        batched.append(how.batched != "none" and (how.batched != "first" or position == 0))
        inputs.append(np.stack(arrays) if batched[-1] else arrays[0])
    if how.differentiates:
        one = inputs if how.batched == "devices" else examples[0]
        shape = np.shape(operation.reference(*map(comparison.widened, one)))
        inputs.append(draw.values(*([count] if how.batched in ("first", "all") else []), *shape))
        batched.append(batched[0])
    order = draw.indices(count, batch) if program.size == "many" else np.arange(count)
    return inputs, batched, order


def _variants(family: str, operation: Operation) -> Iterator[Program]:
    """The programs of one operation. They depend on its name, and not on the other operations."""
    random = seeded(f"{family}.{operation.name}")

    def dealt(choices: Sequence[str]) -> Iterator[str]:
        """Every choice once in a random order, and then again."""
        while True:
            yield from (choices[i] for i in random.permutation(len(choices)))

    if family == "collective":
        last = ["pmap_grad", "grad_shard_map"] if operation.pullback else ["pmap", "shard_map"]
        plan = ["pmap", "shard_map"] * 2 + last
    else:
        plan = ["jit", "jit", "jit", "vmap", "vmap_first", "scan"]
        gradients = ["grad", "grad", "vmap_grad", "grad_scan"]
        plan += gradients if operation.pullback else ["jit", "jit", "vmap", "vmap_first"]
        plan += ["sharded"] if random.rand() < 0.25 else []
    several_inputs = len(operation.inputs(Draw(seeded(""), "float32", 2, 2, 2))) > 1
    sizes = dealt(["tiny", "odd", "tile", "large", "large"])
    dtypes = dealt(operation.dtypes)
    bindings = dealt(["traced", "traced", "constant", "constant", "captured", "folded"])
    seen = set()
    while plan:
        name, size, dtype, binding = plan[0], next(sizes), next(dtypes), next(bindings)
        # A long batch of convolutions takes seconds.
        if size == "large" and "vmap" in name and family != "convolution":
            size = "many"
        # A gradient's long sums may be accumulated in the type of their terms.
        short_half = dtype in ("bfloat16", "float16") and size in ("tiny", "odd")
        if TRANSFORMATIONS[name].differentiates and not short_half:
            dtype = "float32"
        if binding != "traced" and not several_inputs:
            binding = "folded"
        # The compiler folds constants in a slow interpreter.
        slow = binding == "folded" and size not in ("tiny", "odd")
        if slow or family == "collective" or name == "sharded":
            binding = "traced"
        program = Program(family, operation, name, dtype, size, binding)
        if program.name not in seen:
            seen.add(program.name)
            plan.pop(0)
            yield program


def all_programs() -> list[Program]:
    """Every program. The list is the same on every release and device."""
    return [
        program
        for family, operations in FAMILIES.items()
        for operation in operations
        for program in _variants(family, operation)
    ]


def sample() -> list[Program]:
    """A fixed sample of each family at each size, and each transformation, type and binding."""
    covered: set[object] = set()
    chosen = []
    for each in sorted(all_programs(), key=lambda each: zlib.crc32(each.name.encode())):
        traits = {(each.family, each.size), each.transformation, each.dtype, each.binding}
        if not traits <= covered:
            covered |= traits
            chosen.append(each)
    return sorted(chosen, key=lambda each: each.name)
