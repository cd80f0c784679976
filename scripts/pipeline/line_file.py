"""Writes a line's file in envs/lines/, as a person would."""

import contextlib
import datetime
import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from jaxlock._util import files, schema
from scripts.pipeline.envs import Line


def _rows(table: Mapping[str, object]) -> str:
    def value(item: object) -> object:
        return item if isinstance(item, datetime.date) else json.dumps(item, ensure_ascii=False)

    return "".join(f"{key} = {value(item)}\n" for key, item in table.items())


def dumps(line: Line) -> str:
    plain, tables = {}, []
    for key, item in schema.plain(line).items():
        if isinstance(item, dict):
            tables.append(f"[{key}]\n{_rows(item)}")
        elif isinstance(item, list) and item and isinstance(item[0], dict):
            tables += (f"[[{key}]]\n{_rows(each)}" for each in item)
        else:
            plain[key] = item
    return "\n".join([_rows(plain), *tables])


@contextlib.contextmanager
def trying(root: Path, name: str, line: Line) -> Iterator[None]:
    """Write the file under the comment that it opens with, and take it back if the body fails."""
    path = root / "envs" / "lines" / f"{name}.toml"
    old = files.read_text(path) if path.exists() else None
    comment = "".join(re.findall(r"\A(?:#.*\n)+", old or ""))
    files.write_text(path, comment + dumps(line))
    try:
        yield
    except BaseException:
        path.unlink() if old is None else files.write_text(path, old)
        raise
