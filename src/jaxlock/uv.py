"""Runs uv with the given sources, and with none of the machine's own settings."""

import datetime
import json
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from jaxlock import files, process
from jaxlock.registry import sources as registries

_LASTING = """\
[[index]]
url = {}
default = true
cache-control.files = "max-age=365000000, immutable"
"""


def era_options(cutoff: datetime.date | str | None, undated: Iterable[str] = ()) -> list[str]:
    """Hides what came after a day, from the tools that build a source release too."""
    if not cutoff:
        return []
    end = datetime.date.fromisoformat(str(cutoff)) + datetime.timedelta(days=1)
    exempt = (f"--exclude-newer-package={name}=9000-01-01" for name in undated)
    return [f"--exclude-newer={end}T00:00:00Z", *exempt]


def run(
    arguments: Sequence[str | Path],
    sources: registries.Sources,
    *,
    check: bool = False,
    on_line: process.OnLine | None = None,
    keep_open: Sequence[int] = (),
    lasting: bool = False,
) -> process.Finished:
    """Settings go through the environment: other users can read a command line.

    `lasting` is for a call that may build. Where an index does not say that its files never
    change, uv would build each source release again.
    """
    first = next(iter(sources.index_addresses()), "") if lasting else ""
    if first.startswith("http"):
        with files.scratch() as folder:
            address = json.dumps(registries.without_credentials(first))
            (folder / "uv.toml").write_text(_LASTING.format(address), "utf-8")
            told = [f"--config-file={folder / 'uv.toml'}", *arguments]
            return run(told, sources, check=check, on_line=on_line, keep_open=keep_open)
    transport = sources.for_wheels
    settings = {
        "UV_CACHE_DIR": str(files.cache_dir() / "uv"),
        # Each connection looks its host up, and at uv's own 50 a resolver may drop some for 5 s.
        "UV_CONCURRENT_DOWNLOADS": os.environ.get("UV_CONCURRENT_DOWNLOADS", "16"),
        "UV_PYTHON_DOWNLOADS": "never",  # they would come from a host that is not the user's
        "UV_NO_GITHUB_FAST_PATH": "1",  # it would go around the mirror in git's own settings
        "UV_DEFAULT_INDEX": next(iter(sources.indexes), None),
        "UV_INSECURE_HOST": " ".join(transport.insecure_hosts),
        "SSL_CERT_DIR" if os.path.isdir(transport.cert or "") else "SSL_CERT_FILE": transport.cert,
        "SSL_CLIENT_CERT": transport.client_cert,
        "HTTP_PROXY": transport.proxy,
        "HTTPS_PROXY": transport.proxy,
    }
    return process.run(
        [registries.uv_program(), "--no-config", "--color=never", *arguments],
        env=registries.without_uv_settings() | {k: v for k, v in settings.items() if v},
        check=check,
        on_line=on_line,
        keep_open=keep_open,
    )
