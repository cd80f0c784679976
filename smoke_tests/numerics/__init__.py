"""Ordinary small JAX programs, each with an independent reference in NumPy.

A program is an operation (from the modules `indexing`, `algebra` and `control`), under one of the
`transformations`, in one type and at one size. `programs` lists and runs them, and `comparison`
judges their values. Only the test module needs pytest.
"""
