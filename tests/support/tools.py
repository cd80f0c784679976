"""Other people's programs, run so that a failure shows what they said."""

import os
import shutil
import subprocess

from jaxlock._util.cache import cache_dir
from jaxlock.registry import sources


def run(*command, status=0, env=None, **options):
    done = subprocess.run(
        [*map(str, command)],
        env=os.environ | {name: str(value) for name, value in (env or {}).items()},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        **options,
    )
    assert done.returncode == status if status is not None else done.returncode, done.stdout
    return done.stdout


def uv_pip(python, *args):
    """As a user would change an environment, but sharing jaxlock's downloads."""
    cache = {"UV_CACHE_DIR": cache_dir() / "uv"}
    return run(sources.uv_program(), "pip", *args, "--python", python, env=cache)


def outside_pixi(folder, *command, **options):
    """Run it as from a user's shell, although the tests may themselves run under pixi."""
    outer = [name for name in os.environ if name.startswith(("PIXI_", "CONDA_"))]
    unset = [f"--unset={name}" for name in outer if name not in ("PIXI_CACHE_DIR", "PIXI_HOME")]
    return run("env", *unset, *command, cwd=folder, **options)


def pixi():
    wrapper = os.path.join(os.path.dirname(__file__), "..", "..", "scripts", "pixiw")
    return os.environ.get("PIXI_EXE") or shutil.which("pixi") or os.path.abspath(wrapper)
