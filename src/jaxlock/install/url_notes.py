"""Keeps secrets out of direct_url.json, in which an installer notes where a package came from."""

import hashlib
import json
import re
from collections.abc import Mapping
from pathlib import Path

from jaxlock._util import files
from jaxlock.environment import Distribution, distributions, integrity
from jaxlock.errors.credentials import has_secret_beyond_login, urls, without_secrets

_NOTE = "direct_url.json"
#: Our own key in the note. Without the whole URL, uv cannot tell that the package is there.
_FINGERPRINT = "jaxlock_url"


def not_yet_installed(prefix: Path, addresses: Mapping[str, str]) -> dict[str, str]:
    """Return the URLs by package, less those whose secret `hide_secrets` took out of the note."""
    there = {
        dist.name
        for dist in _with_secrets(prefix, addresses)
        if _fingerprint(addresses[dist.name]) in dist.text(_NOTE)
    }
    return {name: url for name, url in addresses.items() if name not in there}


def hide_secrets(prefix: Path, addresses: Mapping[str, str]) -> None:
    """Rewrite the notes of these packages, which were just installed, and their hashes."""
    for dist in _with_secrets(prefix, addresses):
        note, url = json.loads(dist.text(_NOTE)), addresses[dist.name]
        if "${" in url:  # uv has put in the variable's value
            note["url"] = re.sub(r"^git\+|(@[^/@]*)?(#.*)?$", "", url)
        note |= {"url": without_secrets(note["url"]), _FINGERPRINT: _fingerprint(url)}
        content = json.dumps(note).encode()
        integrity.update_record(dist, {f"{dist.info.name}/{_NOTE}": content})
        files.write_bytes(dist.info / _NOTE, content)


def _with_secrets(prefix: Path, addresses: Mapping[str, str]) -> list[Distribution]:
    names = {name for name, url in addresses.items() if has_secret_beyond_login(url)}
    sites = [*prefix.glob("lib/python*/site-packages"), prefix / "Lib" / "site-packages"]
    found = (dist for site in sites if names and site.is_dir() for dist in distributions(site))
    return [dist for dist in found if dist.name in names and dist.text(_NOTE)]


def _fingerprint(url: str) -> str:
    """Return a digest that shows when the URL changes. It leaves out a password, often weak."""
    return hashlib.sha256(urls.without_login(url).encode()).hexdigest()[:16]
