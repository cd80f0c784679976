"""Gathers the page, its data, the files that its commands name, and the manual."""

import json
from pathlib import Path

from scripts.site import (
    changes,
    hardware,
    known_faults,
    libraries,
    manual,
    names,
    offered,
    releases,
    requirement_files,
)
from scripts.site.inputs import Inputs

PAGE = Path(__file__).parent / "page"


def site(inputs: Inputs, repository_url: str | None, wheel: Path) -> dict[str, str | bytes]:
    """Return the content of every file, by its path. `wheel` is jaxlock's own."""
    repository = inputs.repository
    choices = hardware.choices(repository.envs)
    offers = offered.read(inputs)
    measured = libraries.read(inputs, offers)
    entries = names.entries(inputs.indexes)
    catalog = {
        "repository": repository_url,
        "wheel": f"files/{wheel.name}",
        "hardware": choices,
        "libraries": [{"name": each.name, "guest": each.is_guest} for each in measured],
        **releases.listing(repository, choices),
    }
    data = {
        "catalog": catalog,
        **releases.data(repository, choices),
        **offered.data(repository.catalog, offers, choices),
        **libraries.data(measured),
        **known_faults.data(repository.catalog),
        **names.data(entries),
        **changes.data(repository.catalog, entries),
    }
    return {
        **{path.name: path.read_text("utf-8") for path in sorted(PAGE.glob("[a-z]*.*"))},
        **{f"data/{name}.js": script(name, value) for name, value in data.items()},
        **requirement_files.texts(inputs),
        f"files/{wheel.name}": wheel.read_bytes(),
        **manual.pages(repository.root, repository_url),
    }


def script(name: str, value: object) -> str:
    """Return data as a script, since a page that is opened from a disk may not fetch."""
    text = json.dumps(value, separators=(",", ":"), default=vars)
    return f"Data.provide({json.dumps(name)},{text});\n"
