"""The GPUs and TPUs that a lock supports, by the names that users know."""

from jaxlock import faults
from jaxlock.evidence import Proof, lacking_code
from jaxlock.record import Record

_GPUS = {
    "K80": 37,
    "P100": 60,
    "V100": 70,
    "T4": 75,
    "A100": 80,
    "L4": 89,
    "H100": 90,
    "B200": 100,
    "RTX 50": 120,
}
_ARM_GPUS = {"Orin": 87, "GH200": 90, "GB200": 100, "Thor": 110, "GB10": 121}


def served(proof: Proof, record: Record, platform: str) -> str:
    if not proof.gpu_architectures:
        return ", ".join(proof.compiled_for)
    gpus = _ARM_GPUS if platform == "linux-aarch64" else _GPUS
    cases = faults.in_record(record, platform)
    having_code = (name for name, arch in gpus.items() if not lacking_code(proof, arch))
    return ", ".join(name for name in having_code if not faults.corrupting(cases, gpus[name]))
