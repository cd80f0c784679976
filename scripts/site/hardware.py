"""The choices of hardware: each target on each of its platforms."""

from collections.abc import Iterable
from dataclasses import dataclass

from jaxlock.catalog import Catalog, environment_name
from scripts.pipeline.envs import Envs


@dataclass(frozen=True)
class Hardware:
    id: str
    target: str
    platform: str
    environment: str
    """The target's name in a pixi manifest."""
    driver: str | None
    """The oldest NVIDIA driver that the target runs on."""


def target_name(target: str) -> str:
    return target.upper().replace("CUDA", "CUDA ")


def choices(envs: Envs) -> list[Hardware]:
    return [
        Hardware(f"{target}-{platform}", target, platform, environment_name(target), spec.driver)
        for target, spec in envs.targets.items()
        for platform in spec.platforms
    ]


def of_release(catalog: Catalog, release: str, among: list[Hardware]) -> list[Hardware]:
    """Return the hardware that a line or recipe has versions for."""
    platforms = {x: catalog.outline(release, x).platforms for x in catalog.targets(release)}
    return [each for each in among if each.platform in platforms.get(each.target, ())]


def mask(ids: Iterable[str], among: list[Hardware]) -> int:
    """Return a set of hardware as the page reads it: a bit for each place in the whole list."""
    chosen = {*ids}
    return sum(1 << place for place, each in enumerate(among) if each.id in chosen)
