"""Locked, smoke-tested CPU, CUDA and TPU environments for JAX.

This package never imports jax: it has to work beside a broken one.
"""
