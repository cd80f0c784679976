"""Tests for pytest, which rewrites their asserts and captures their output."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest


def smooth(signal, width):
    return jnp.convolve(signal, jnp.ones(width) / width, mode="valid")


@pytest.fixture
def signal():
    return jnp.asarray(np.random.RandomState(0).randn(128), "float32")


@pytest.mark.parametrize("width", [3, 8])
def test_smoothing_lowers_the_variance(signal, width):
    assert jnp.var(jax.jit(smooth, static_argnums=1)(signal, width)) < jnp.var(signal)


def test_the_fourier_transform_is_undone(signal):
    restored = jnp.fft.irfft(jnp.fft.rfft(signal))
    assert jnp.max(jnp.abs(restored - signal)) < 1e-5


def test_signals_of_two_lengths_cannot_be_added(signal):
    with pytest.raises(TypeError):
        jax.jit(jnp.add)(signal, smooth(signal, 3))
