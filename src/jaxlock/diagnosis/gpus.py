"""What a GPU needs of CUDA, and which lines have code for it."""

import functools
import re
from dataclasses import replace

from jaxlock import faults
from jaxlock.catalog import Catalog
from jaxlock.diagnosis import advice, known_failures
from jaxlock.diagnosis.finding import Finding
from jaxlock.diagnosis.fix import UseLine
from jaxlock.diagnosis.known_failures import GpuFamily
from jaxlock.evidence import Proof, lacking_code


def family_of(capability: int) -> GpuFamily | None:
    return next((x for x in known_failures.load().gpu if capability in x.capabilities), None)


def named_in(text: str) -> GpuFamily | None:
    """Return the family of the GPU that a text names, unless it names several."""
    named = [x for x in known_failures.load().gpu if re.search(x.models, text)]
    return named[0] if len(named) == 1 else None


@functools.cache
def measured_lines() -> dict[tuple[str, str], Proof]:
    """Return the lines and CUDA targets whose machine code was read, newest first."""
    catalog = Catalog()
    pairs = ((x, target) for x in advice.lines() for target in catalog.targets(x))
    proofs = {x: catalog.evidence(*x).measured("linux-64") for x in pairs if x[1][:4] == "cuda"}
    return {pair: proof for pair, proof in proofs.items() if proof.gpu_architectures}


def lines_for(capability: int) -> list[tuple[str, str]]:
    """Return the lines and targets that have code for a compute capability."""
    return [x for x, proof in measured_lines().items() if not lacking_code(proof, capability)]


def _is_safe(lock: tuple[str, str], capability: int) -> bool:
    return not faults.corrupting(faults.in_record(Catalog().record(*lock)), capability)


def unsupported(opening: str, capability: int) -> Finding:
    """Return the finding for a GPU that the installed libraries have no code for."""
    family = family_of(capability)
    message = " ".join([opening, *([family.needs] if family else [])])
    found = Finding("error", "cuda_environment", message, "jaxlib", cause="no code for the GPU")
    found = replace(found, unreproduced_source=family.unreproduced_source if family else None)
    if family and family.own_build:
        return found.with_ways(family.own_build)
    if not (fitting := [x for x in lines_for(capability) if _is_safe(x, capability)]):
        return found.with_ways(
            "No line has code for it. For a new GPU, try the newest jax[cuda13]. Otherwise build "
            "JAX from source, or use the CPU."
        )
    newest, oldest = fitting[0], fitting[-1]
    line, target = newest
    span = f"Lines {oldest[0]} to {line} have" if oldest[0] != line else f"Line {line} has"
    offer = f"{span} code for it, with the target {target} on the newest."
    found = replace(found, line=line, remedy=UseLine(line, target)).with_ways(offer, topic="line")
    return found.with_ways(
        "If the GPU is newer than this JAX, upgrade jax with its CUDA extra, so that ptxas and "
        "NVIDIA's wheels move too, and take any older CUDA off PATH."
    )
