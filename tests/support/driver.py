"""A compiled stand-in for NVIDIA's driver, which answers from a description. That is no GPU."""

import shutil
import sys
from dataclasses import dataclass

import pytest

from support.tools import run

NOT_SUPPORTED, NO_PERMISSION, NOT_LOADED, LOST, MISMATCH = 3, 4, 9, 15, 18

# STAND_IN_DRIVER has one row for the driver, and then one for each GPU. STAND_IN_CUDA is what
# cuInit answers.
LIBRARY = r"""
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
struct gpu { int status, architecture, cores, mig, instances; char uuid[64], name[64]; };
static struct gpu gpus[16], parts[16];
static char driver[32];
static unsigned count;
int nvmlInitWithFlags(unsigned flags) {
    const char *row = getenv("STAND_IN_DRIVER");
    int status;
    sscanf(row, "%d %31s", &status, driver);
    for (count = 0; (row = strchr(row + 1, '\n')); count++) {
        struct gpu *g = &gpus[count];
        sscanf(row, "%d %d %d %d %d %63s %63[^\n]",
               &g->status, &g->architecture, &g->cores, &g->mig, &g->instances, g->uuid, g->name);
    }
    return status;
}
int nvmlShutdown(void) { return 0; }
const char *nvmlErrorString(int s) {
    return s == 4 ? "Insufficient Permissions" : s == 9 ? "Driver Not Loaded"
        : s == 15 ? "GPU is lost" : s == 18 ? "Driver/library version mismatch" : "Not Supported";
}
int cuInit(unsigned flags) { return getenv("STAND_IN_CUDA") ? atoi(getenv("STAND_IN_CUDA")) : 0; }
int cuDriverGetVersion(int *version) { *version = atoi(driver) < 580 ? 12000 : 13000; return 0; }
int nvmlSystemGetDriverVersion(char *s, unsigned n) { snprintf(s, n, "%s", driver); return 0; }
int nvmlDeviceGetCount_v2(unsigned *n) { *n = count; return 0; }
int nvmlDeviceGetHandleByIndex_v2(unsigned i, struct gpu **g) {
    *g = &gpus[i]; return gpus[i].status;
}
int nvmlDeviceGetName(struct gpu *g, char *s, unsigned n) {
    snprintf(s, n, "%s", g->name); return 0;
}
int nvmlDeviceGetUUID(struct gpu *g, char *s, unsigned n) {
    snprintf(s, n, "%s", g->uuid); return g->uuid[0] == '-' ? 3 : 0;
}
int nvmlDeviceGetCudaComputeCapability(struct gpu *g, int *major, int *minor) {
    *major = g->architecture / 10; *minor = g->architecture % 10; return 0;
}
int nvmlDeviceGetNumGpuCores(struct gpu *g, unsigned *n) { *n = g->cores; return *n ? 0 : 3; }
int nvmlDeviceGetMigMode(struct gpu *g, unsigned *now, unsigned *next) {
    *now = *next = g->mig; return g->mig ? 0 : 3;
}
int nvmlDeviceGetMaxMigDeviceCount(struct gpu *g, unsigned *n) { *n = 7; return 0; }
int nvmlDeviceGetMigDeviceHandleByIndex(struct gpu *g, unsigned i, struct gpu **part) {
    *part = &parts[i];
    snprintf(parts[i].uuid, 64, "MIG-%.50s-%u", g->uuid + 4, i);
    return i < g->instances ? 0 : 6;
}
"""


@dataclass(frozen=True)
class Card:
    name: str
    architecture: int
    cores: int = 0
    status: int = 0
    mig_instances: int | None = None
    """How many there are, if it is in MIG mode. Each is named MIG-gpu0-1 and so on."""
    has_uuid: bool = True


def build(folder):
    """Compile the library into this folder, under the names of both NVML and libcuda."""
    if sys.platform != "linux" or not shutil.which("cc"):
        pytest.skip("needs Linux and cc")
    if not (library := folder / "libnvidia-ml.so.1").exists():
        folder.mkdir(exist_ok=True)
        (folder / "nvml.c").write_text(LIBRARY)
        run("cc", "-shared", "-fPIC", "-o", library, folder / "nvml.c")
        (folder / "libcuda.so.1").symlink_to(library.name)
    return folder


def description(driver, cards=(), status=0, host="gpu"):
    """Return the variable that the library reads. A card's UUID is GPU-gpu0 and so on."""
    rows = [f"{status} {driver}"]
    for index, card in enumerate(cards):
        uuid = f"GPU-{host}{index}" if card.has_uuid else "-"
        mig = f"{int(card.mig_instances is not None)} {card.mig_instances or 0}"
        rows.append(f"{card.status} {card.architecture} {card.cores} {mig} {uuid} {card.name}")
    return {"STAND_IN_DRIVER": "\n".join(rows)}


def variables(folder, driver, name="NVIDIA B200", architecture=100):
    """Return the variables under which a process finds that driver and GPU."""
    found = {"LD_LIBRARY_PATH": str(build(folder / "driver"))}
    return found | description(driver, [Card(name, architecture)])
