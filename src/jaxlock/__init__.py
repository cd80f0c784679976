"""Locked, smoke-tested CPU, CUDA and TPU environments for JAX.

The distribution is `catalog`, `install`, `smoke`, `verify`, `export` and `cluster`, with the
packages that they import. The tools for a user's own code are `project`, `run`, `migrate`,
`bisection`, `compare` and `diagnosis`, with `provision`, `stacks`, `trial`, `candidates` and
`rewrite`. The tools import the distribution, and never the reverse.

This package never imports jax: it has to work beside a broken one.
"""
