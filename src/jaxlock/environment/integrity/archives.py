"""Reads from a wheel or a conda package which files it installs, and what each must hold."""

import json
import os
import posixpath
import re
import sys
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

from jaxlock._util import cache, files
from jaxlock.environment.integrity import fingerprints
from jaxlock.environment.integrity.layout import SCRIPTS, Layout

#: The fingerprints that each file may have, by its path from the environment's prefix.
Contents = dict[str, list[str]]
_SCRIPT_SECTIONS = r"(?ms)^\s*\[(?:console|gui)_scripts\](.*?)(?=^\s*\[|\Z)"


def read_wheel(wheel: Path | IO[bytes], name: str, layout: Layout) -> Contents:
    contents: Contents = {}
    site = layout.site
    headers = layout.headers(name)
    schemes = {"purelib": site, "platlib": site, "scripts": SCRIPTS, "data": "", "headers": headers}
    with zipfile.ZipFile(wheel) as archive:
        for member in archive.infolist():
            if member.is_dir() or re.fullmatch(r"[^/]+\.dist-info/RECORD", member.filename):
                continue
            special = re.fullmatch(rf"[^/]+\.data/({'|'.join(schemes)})/(.+)", member.filename)
            scheme, path = special.groups() if special else ("purelib", member.filename)
            path = posixpath.normpath(posixpath.join(schemes[scheme], path))
            with archive.open(member) as file:
                contents[path] = _script(file.read()) if scheme == "scripts" else [_hashed(file)]
            if re.fullmatch(r"[^/]+\.dist-info/entry_points\.txt", member.filename):
                text = archive.read(member).decode(errors="replace")
                lines = "\n".join(re.findall(_SCRIPT_SECTIONS, text)).splitlines()
                contents |= _entry_points(lines, ("{}.exe",))
    return contents


def read_conda_package(archive: Path, layout: Layout) -> Contents:
    """Return a package's files, unpacked afresh, since environments share the cached copy."""
    from rattler.package_streaming import extract

    with cache.scratch_dir() as scratch:
        extract(archive, folder := scratch / "package")
        link = folder / "info" / "link.json"
        noarch = json.loads(link.read_bytes()).get("noarch", {}) if link.exists() else {}
        contents = _entry_points(noarch.get("entry_points", ()), ("{}.exe", "{}-script.py"))
        moved = {"site-packages": layout.site, "python-scripts": SCRIPTS}
        for entry in json.loads((folder / "info" / "paths.json").read_bytes())["paths"]:
            top, slash, rest = entry["_path"].partition("/")
            path = moved.get(top, top) + slash + rest
            if accepted := [*_conda_file(folder / entry["_path"], entry, layout)]:
                contents[path] = accepted
    return contents


def _hashed(file: IO[bytes]) -> str:
    return fingerprints.for_digest(files.stream_sha256(file))


def _script(data: bytes) -> list[str]:
    bare = fingerprints.with_bare_launcher(data)
    return [fingerprints.for_bytes(data), fingerprints.for_text(bare)]


def _entry_points(lines: Iterable[str], names_on_windows: tuple[str, ...]) -> Contents:
    contents: Contents = {}
    for line in lines:
        if found := re.match(r"\s*([^\s=#;][^=]*?)\s*=\s*([\w.]+)\s*:\s*([\w.]+)", line):
            for name in names_on_windows if sys.platform == "win32" else ("{}",):
                entry = fingerprints.for_entry_point(found[2], found[3])
                accepted = entry if name == "{}" else fingerprints.GENERATED
                contents[f"{SCRIPTS}/{name.format(found[1])}"] = [accepted]
    return contents


def _conda_file(file: Path, entry: dict[str, Any], layout: Layout) -> Iterator[str]:
    """Yield a file's fingerprints. The environment's path takes the place of a placeholder."""
    placeholder = os.fsencode(entry.get("prefix_placeholder") or "")
    is_binary = entry.get("file_mode") == "binary"
    if file.is_symlink():
        yield fingerprints.for_link(os.readlink(file))
    elif file.is_dir():
        return
    elif not placeholder or (is_binary and sys.platform == "win32"):
        if entry["_path"].startswith(("bin/", "python-scripts/")):
            yield from _script(file.read_bytes())
        else:
            yield fingerprints.for_digest(files.sha256(file))
    elif is_binary:
        for path in layout.written:
            yield fingerprints.for_binary(_padded(file.read_bytes(), placeholder, path))
    else:
        own_folder = f"{entry['prefix_placeholder']}/{SCRIPTS}"
        data = file.read_bytes()
        bare = fingerprints.with_bare_launcher(data, lambda x: x == own_folder)
        for path in layout.written:
            yield fingerprints.for_bytes(data.replace(placeholder, os.fsencode(path)))
            escaped = path.replace("'", r"\x27").replace('"', r"\x22")  # by install/quoting.py
            for spelling in dict.fromkeys((path, path.replace("\\", "/"), escaped)):
                yield fingerprints.for_text(bare.replace(placeholder, os.fsencode(spelling)))


def _padded(data: bytes, placeholder: bytes, path: str) -> bytes:
    """Write a path into each C string that has the placeholder, which keeps its length."""

    def filled(string: re.Match[bytes]) -> bytes:
        return string[0].replace(placeholder, os.fsencode(path)).ljust(len(string[0]), b"\0")

    return re.sub(re.escape(placeholder) + rb"[^\0]*", filled, data)
