"""Gathers the page, its data and its requirement files."""

import json
from pathlib import Path

from scripts.site import hardware, libraries, names, releases, requirement_files
from scripts.site.inputs import Inputs

PAGE = Path(__file__).parent / "page"


def site(inputs: Inputs, repository_url: str | None) -> dict[str, str | bytes]:
    """Return the content of every file, by its path."""
    choices = hardware.choices(inputs.repository.envs)
    measured = libraries.read(inputs)
    catalog = {
        "repository": repository_url,
        "hardware": choices,
        "releases": releases.listing(inputs.repository, choices),
        "libraries": [{"name": each.name, "guest": each.is_guest} for each in measured],
    }
    data = {
        "catalog": catalog,
        **releases.data(inputs.repository, choices),
        **libraries.data(measured),
        **names.data(inputs.indexes),
    }
    return {
        **{path.name: path.read_text("utf-8") for path in sorted(PAGE.glob("[a-z]*.*"))},
        **{f"data/{name}.js": script(name, value) for name, value in data.items()},
        **requirement_files.texts(inputs),
    }


def script(name: str, value: object) -> str:
    """Return data as a script, since a page that is opened from a disk may not fetch."""
    text = json.dumps(value, separators=(",", ":"), default=vars)
    return f"Data.provide({json.dumps(name)},{text});\n"
