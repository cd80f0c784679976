"""A jaxlock with a small ledger of its own, whose faults are the tiny line's."""

import shutil

from jaxlock._util import files, sealed
from jaxlock.faults.ledger import Measured, Measurements

FIX = "--xla_disable_hlo_passes=folding"
ENTRY = 'kind = "wrong"\nsources = ["some/tracker#1"]\nhardware = "{}"\n'
CPU = f"""
[bad-sums]
summary = "Sums are wrong."
{ENTRY.format("CPU")}fixes = ["{FIX}"]
numerics = ["sum-*"]

[bad-signs]
summary = "Signs are wrong."
{ENTRY.format("CPU")}tried = "Every pass was turned off in turn."
workaround = "Use abs."
numerics = ["sign-*"]
"""
GPU = f"""
[bad-products]
summary = "Products can be corrupted."
{ENTRY.format("B200")}reported = [{{ jax-cuda12-plugin = "==1.2.*" }}]
architectures = [100, 119]
refuse = true
tried = "Nothing avoids it."
workaround = "Use cuda13."
"""


def write(folder, measurements, fix=FIX):
    """Write the ledger's files into a folder, and its measurements into a file."""
    for name, text in {"cpu": CPU.replace(FIX, fix), "gpu": GPU, "tpu": ""}.items():
        files.write_text(folder / f"{name}.toml", text)
    measured = {"bad-sums": Measured("", {"1.2.3": fix}), "bad-signs": Measured("", {"1.2.3": ""})}
    releases = {"1.0.1": "1.0.1", "1.2.3": "1.2.3"}
    files.write_text(measurements, sealed.dumps(Measurements("a processor", releases, measured)))


def add_to(product_folder, fix=FIX):
    package = product_folder / "jaxlock"
    write(package / "faults", package / "data" / "measured" / "faults.json", fix)


def product_with(tiny_product, folder, fix=FIX):
    shutil.copytree(tiny_product, folder)
    add_to(folder, fix)
    return folder
