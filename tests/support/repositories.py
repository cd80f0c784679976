"""The files of small repositories, and what a report or a lock says of them."""

import json

from jaxlock._util import files
from jaxlock.record import Record
from scripts import whole_folder


def answer(report):
    taken = (r["requirement"] for r in report["requirements"] if r["name"] not in ("jax", "jaxlib"))
    return report["line"], report["target"], sorted(filter(None, taken))


def listed(text):
    return {"requirements.txt": text}


def poetry(rows):
    return {"pyproject.toml": f"[tool.poetry.dependencies]\n{rows}"}


def notebook(*sources):
    cells = [{"cell_type": "code", "source": each.splitlines(True)} for each in sources]
    return json.dumps({"cells": cells})


def locked_versions(root, kind="record"):
    record = Record.read(root / "jaxlock.d" / f"{kind}-cpu.json")
    return {wheel.name: wheel.version for wheel in record.first.wheels}


def installed(env):
    return sorted(path.stem for path in env.glob("lib/*/site-packages/*.dist-info"))


def write(root, contents):
    for name, text in contents.items():
        files.write_text(root / name, text)


def own_files(root):
    """What a command may not leave half changed: all but git's folder and the environments."""
    return {name: data for name, data in whole_folder.contents(root).items() if name[0] != "."}
