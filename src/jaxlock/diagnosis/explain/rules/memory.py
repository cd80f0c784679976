"""Uses the figures that a log states about a GPU's memory."""

import re
from collections.abc import Iterator
from dataclasses import replace

from jaxlock.diagnosis.explain.event import Event, rule
from jaxlock.diagnosis.finding import Finding

_FREE = r"(\d{1,15}) bytes free(?:, (\d{1,15}) bytes total)?"
_ASKED = re.compile(r"allocate (\d{1,21}) bytes")
#: A CUDA library needs some hundred megabytes to start. Between these two, a figure says nothing.
_FULL, _AMPLE = 200 * 10**6, 2 * 10**9
_BEYOND_ANY_DEVICE = 300 * 10**9


def _size(count: int) -> str:
    return f"{count / 10**9:,.1f} GB" if count >= 10**9 else f"{count / 10**6:.0f} MB"


@rule("bytes free", f"Memory usage: {_FREE}", area="device")
def gpu_is_full(event: Event, found: re.Match[str]) -> Iterator[Finding]:
    if int(found[1]) < _FULL:
        total = f" of {_size(int(found[2]))}" if found[2] else ""
        message = (
            f"The GPU is full: only {_size(int(found[1]))}{total} of its memory was free, which is "
            "too little for cuDNN or cuBLAS to start. That is not version skew."
        )
        ways = (
            "Stop the other processes that nvidia-smi lists, or choose a free GPU with "
            "CUDA_VISIBLE_DEVICES.",
            "Set XLA_PYTHON_CLIENT_PREALLOCATE=false, or lower XLA_PYTHON_CLIENT_MEM_FRACTION. "
            "Keep TensorFlow and PyTorch off the GPU.",
        )
        yield Finding("warning", "not_skew", message, ways=ways, cause="full GPU")


def with_figures(finding: Finding, event: Event) -> Finding:
    """Return a finding that speaks of memory, with what the log's figures add to it."""
    if "memory" not in finding.message or finding.cause == "full GPU":
        return finding
    if finding.kind == "not_skew" and (asked := _ASKED.search(event.line)):
        more = f"It asked for {_size(int(asked[1]))} at once."
        if int(asked[1]) > _BEYOND_ANY_DEVICE:
            more += " No device has that much, so look for a shape that is broadcast by mistake."
        return replace(finding, message=f"{finding.message} {more}")
    free = min((int(each[0]) for each in re.findall(_FREE, event.near)), default=0)
    if finding.kind == "cuda_environment" and free >= _AMPLE:
        message = f"{finding.message} Here {_size(free)} was free, so memory is an unlikely cause."
        ways = sorted(finding.ways, key=lambda way: "memory" in way)
        return replace(finding, message=message, ways=(*ways,))
    return finding
