"""A compiled stand-in for NVIDIA's driver, which describes one GPU. That is no GPU."""

import shutil
import sys

import pytest

from support.tools import run

LIBRARY = r"""
#include <stdio.h>
int nvmlInitWithFlags(unsigned flags) { return 0; }
int nvmlShutdown(void) { return 0; }
int nvmlSystemGetDriverVersion(char *s, unsigned n) { snprintf(s, n, DRIVER); return 0; }
int nvmlDeviceGetCount_v2(unsigned *count) { *count = 1; return 0; }
int nvmlDeviceGetHandleByIndex_v2(unsigned i, void **gpu) { return 0; }
int nvmlDeviceGetName(void *gpu, char *s, unsigned n) { snprintf(s, n, NAME); return 0; }
int nvmlDeviceGetCudaComputeCapability(void *gpu, int *major, int *minor) {
    *major = ARCHITECTURE / 10; *minor = ARCHITECTURE % 10; return 0;
}
"""


def variables(folder, driver, name="NVIDIA B200", architecture=100):
    """Return the variables under which a process finds that driver and GPU."""
    if sys.platform != "linux" or not shutil.which("cc"):
        pytest.skip("needs Linux and cc")
    (place := folder / f"driver-{driver}-{architecture}").mkdir()
    (place / "nvml.c").write_text(LIBRARY)
    values = f'-DDRIVER="{driver}"', f'-DNAME="{name}"', f"-DARCHITECTURE={architecture}"
    run("cc", "-shared", "-fPIC", *values, "-o", place / "libnvidia-ml.so.1", place / "nvml.c")
    return {"LD_LIBRARY_PATH": str(place)}
