"""The work runs where it was asked to."""

import jax
import numpy as np
import setting
from checks import assert_close, require


def test_default_backend_is_the_expected_one(devices, fact):
    platform = devices[0].platform
    fact("devices", {"platform": platform, "kind": devices[0].device_kind, "count": len(devices)})
    if platform != setting.PLATFORM:
        try:
            jax.devices(setting.FAMILY)
            why = "check JAX_PLATFORMS"
        except RuntimeError as error:
            why = str(error)
        require(False, f"JAX fell back to the {platform} and left the {setting.PLATFORM}: {why}")
    if platform == "cpu":
        assert len(devices) == setting.CPU_DEVICES
    elif platform == "gpu":
        # XLA passes over a GPU that it cannot start, and only logs it.
        require(
            len(devices) >= setting.ACCELERATORS,
            f"JAX uses {len(devices)} of the {setting.ACCELERATORS} GPUs that the driver shows. "
            "Look for a full or failing GPU in nvidia-smi, or hide it with CUDA_VISIBLE_DEVICES.",
        )


def test_matmul_qr_and_fft_match_numpy():
    a = np.random.default_rng(0).normal(size=(16, 16)).astype(np.float32)
    assert_close(jax.numpy.dot(a, a.T), a @ a.T)
    assert_close(abs(jax.numpy.linalg.qr(a)[1]), abs(np.linalg.qr(a)[1]))
    assert_close(jax.numpy.fft.fft(a), np.fft.fft(a))
