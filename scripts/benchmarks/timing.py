"""Times commands as a user with no settings of their own would run them."""

import os
import re
import socket
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from jaxlock._util import files, process
from jaxlock.registry import sources

Command = Sequence[str | Path]
JAXLOCK = (sys.executable, "-m", "jaxlock")
FIRST_STEP = """
import flax.linen as nn, jax, optax
model, x, adam = nn.Dense(4), jax.numpy.ones((8, 4)), optax.adam(0.1)
params = model.init(jax.random.PRNGKey(0), x)
gradients = jax.grad(lambda p: model.apply(p, x).sum())
jax.block_until_ready(jax.jit(lambda p: adam.update(gradients(p), adam.init(p)))(params))
"""


def variables(home: Path) -> dict[str, str]:
    """Every cache is under `home`, and of this machine's settings only certificates and proxies."""
    dropped = ("PIP_", "UV_", "PIXI_", "CONDA", "MAMBA", "XDG_", "JAXLOCK_", "RATTLER_", "PYTHON")
    kept = {k: v for k, v in os.environ.items() if not k.startswith(dropped) or k == "PIP_CERT"}
    own = {"HOME": home, "MAMBA_ROOT_PREFIX": home / "mamba", "PIP_CONFIG_FILE": os.devnull}
    if cert := sources.public().for_conda.cert:
        own["MAMBA_SSL_VERIFY"] = cert
    return kept | {name: str(value) for name, value in own.items()} | {"UV_NO_CONFIG": "1"}


def timed(commands: Sequence[Command], home: Path) -> float:
    os.sync()  # or one installer would pay for the writes of the one before
    started = time.perf_counter()
    for command in commands:
        process.run(command, env=variables(home), cwd=home)
    return time.perf_counter() - started


def without_lookups(work: Path) -> Command:
    """Return a prefix that runs a command with the registries' names in /etc/hosts.

    A resolver that drops a burst of lookups costs 5 s, which says nothing about the command.
    """
    hosts = set(re.findall(r"https?://([^/:\s]+)", (work / "pixi" / "pixi.lock").read_text()))
    rows = "".join(f"{socket.gethostbyname(host)} {host}\n" for host in sorted(hosts))
    files.write_text(work / "hosts", Path("/etc/hosts").read_text() + "\n" + rows)
    script = 'mount --bind "$0" /etc/hosts && exec "$@"'
    return ["unshare", "-rm", "sh", "-c", script, work / "hosts"]
