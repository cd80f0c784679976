"""Other people's tools that `dev` does not have, installed from their lock into the checkout."""

from pathlib import Path

from jaxlock._util import files
from jaxlock.catalog import Catalog
from jaxlock.environment import RECORD_COPY
from jaxlock.install import install
from jaxlock.install.origin import Origin
from jaxlock.record import Record
from jaxlock.registry import sources
from scripts import ROOT


def programs() -> Path:
    """The folder that has conda-lock, micromamba, cuobjdump, actionlint and zizmor."""
    prefix, record = ROOT / ".pixi" / "installers", Catalog().tool("installers")
    copy = prefix / RECORD_COPY
    if copy.exists() and Record.read(copy) != record:
        files.remove(prefix)
    if not copy.exists():
        install(prefix, record, Origin(sources.configured()), compiled=True)
    return prefix / "bin"
