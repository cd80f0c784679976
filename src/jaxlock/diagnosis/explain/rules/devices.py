"""JAX's routine search for devices, and GPUs that the installed libraries have no code for."""

import re
from collections.abc import Iterator

from jaxlock.diagnosis import gpus
from jaxlock.diagnosis.explain.event import Event, rule
from jaxlock.diagnosis.finding import Finding
from jaxlock.diagnosis.fix import DOCTOR

_PROBE = "Unable to initialize backend"
_CAPABILITY = re.compile(
    r"(?i)\b(?:sm|compute)_(\d{2,3})[af]?\b|\b(?:CC|compute capability):? ?\(?(\d{1,2})[.,] ?(\d)\b"
)


def is_probe(line: str) -> bool:
    """Whether JAX only logs a backend that it probed. A requested backend raises the same text."""
    return _PROBE in line and not re.search(r"(Error|Exception)\b", line.partition(_PROBE)[0])


def is_probe_for_another_device(line: str) -> bool:
    """Whether the line is about a backend that JAX probes on every machine."""
    return is_probe(line) and not re.search(rf"{_PROBE} '(cuda|gpu)'", line)


@rule(_PROBE, area="device", role="notice")
def probe(event: Event, found: re.Match[str]) -> Iterator[Finding]:
    if is_probe(event.line):
        message = (
            f'The lines "{_PROBE}" are harmless: JAX probes for every backend at start-up, and '
            "logs those that the machine lacks."
        )
        ways = (
            "Ignore them, or set JAX_PLATFORMS to the one that you use.",
            "If jax.devices() lacks your own GPU or TPU, install jax with its CUDA or tpu extra.",
        )
        yield Finding("warning", "not_skew", message, ways=ways)


def _capabilities(text: str) -> list[int]:
    return list(dict.fromkeys(int("".join(each)) for each in _CAPABILITY.findall(text)))


@rule(
    "ptxas does not support|is not defined for option|is not a recognized processor"
    "|Unknown compute capability|nsupported gpu architecture|cannot be compiled for architecture"
    "|cannot be compiled to future architecture|does not support .target"
    "|does not support target|ptxas too old",
    area="device",
)
def compiler_lacks_the_gpu(event: Event, found: re.Match[str]) -> Iterator[Finding]:
    if named := _capabilities(event.line) or _capabilities(event.near)[-1:]:
        opening = (
            f"The GPU has compute capability {named[0] / 10} (sm_{named[0]}), and this JAX or the "
            "ptxas that it found cannot compile for that architecture: their CUDA is too old or "
            "too new for it."
        )
        yield gpus.unsupported(opening, named[0])


@rule("no kernel image is available|NO_BINARY_FOR_GPU|STATUS_ARCH_MISMATCH", area="device")
def no_code_for_the_gpu(event: Event, found: re.Match[str]) -> Iterator[Finding]:
    opening = "A CUDA library has no kernel image, or code, for this GPU's architecture."
    family, named = gpus.named_in(event.setting.text), _capabilities(event.setting.text)
    if family or len(named) == 1:
        fits = family and not set(named[:1]) & set(family.capabilities)
        yield gpus.unsupported(opening, family.capabilities[0] if family and fits else named[0])
        return
    ways = (
        "Look up the GPU's compute capability. CUDA 13 and cuDNN from 9.11 need 7.5 or more, so "
        "an older GPU needs CUDA 12. Blackwell needs CUDA 12.8 and a newer JAX.",
        "`jaxlock install` chooses a target that has code for it. Otherwise upgrade the driver, "
        "or build from source.",
    )
    yield Finding("error", "cuda_environment", opening, "jaxlib", remedy=DOCTOR, ways=ways)
