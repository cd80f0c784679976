"""Runs uv with the given sources, and with none of the machine's own settings."""

import os
from collections.abc import Sequence
from pathlib import Path

from jaxlock import files, process
from jaxlock.registry import sources as registries


def run(
    arguments: Sequence[str | Path],
    sources: registries.Sources,
    *,
    check: bool = False,
    on_line: process.OnLine | None = None,
    keep_open: Sequence[int] = (),
) -> process.Finished:
    """Settings go through the environment: other users can read a command line."""
    transport = sources.for_wheels
    settings = {
        "UV_CACHE_DIR": str(files.cache_dir() / "uv"),
        # Each connection looks its host up, and at uv's own 50 a resolver may drop some for 5 s.
        "UV_CONCURRENT_DOWNLOADS": os.environ.get("UV_CONCURRENT_DOWNLOADS", "16"),
        "UV_PYTHON_DOWNLOADS": "never",  # they would come from a host that is not the user's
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
