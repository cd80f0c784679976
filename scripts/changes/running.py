"""Runs programs on a release of JAX, or with one library swapped, and keeps every result."""

import contextlib
import functools
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jaxlock import environment, platforms
from jaxlock._util import cache, files, schema
from jaxlock._util.console import say
from jaxlock._util.versions import allows
from jaxlock.any_release import ReleaseCatalog
from jaxlock.environment import Environment, isolation
from jaxlock.errors import JaxlockError
from jaxlock.install import install, temporary
from jaxlock.install.origin import Origin
from jaxlock.measured import changes
from jaxlock.registry import releases, sources
from scripts.changes import programs
from scripts.changes.programs import Name, Program
from scripts.pipeline import uv

Result = dict[str, Any]
"""As the runner writes it: an `error`, or the `leaves` of a value and their `container`."""

#: The libraries, by the module that they are imported as.
LIBRARIES = {"flax": "flax", "haiku": "dm-haiku", "optax": "optax"}
CRASHED = "crashed"
#: A library's search needs two releases of JAX. All of them together would fill a disk.
_MOST_INSTALLED = 2
#: The releases whose newer code generator can be turned off, which halves the time to compile.
_WITH_TWO_EMITTERS = ">=0.6,<0.11"


@dataclass(frozen=True)
class Stack:
    """A line or a recipe, perhaps with another release of one library."""

    jax: str
    library: str = ""
    version: str = ""

    def __str__(self) -> str:
        return f"jax {self.jax}" + (f" with {self.library} {self.version}" if self.library else "")


class Runner:
    def __init__(self, root: Path, catalog: ReleaseCatalog, folder: Path) -> None:
        """Releases are installed in `folder`, unless it has them already."""
        self._script, self._catalog = root / programs.FOLDER / "runner.py", catalog
        self._folder, self._fingerprint = folder, functools.cache(programs.Fingerprints(root))
        self._installed: list[Path] = []

    def versions(self, jax: str) -> Mapping[str, str]:
        return self._catalog.outline(jax).first.versions

    def releases_of(self, library: str) -> list[str]:
        """Return a library's releases, oldest first."""
        return [*releases.look_up(library, sources.public())]

    def names(self, line: str, modules: Sequence[str]) -> list[Name]:
        key = cache.name_for(modules, files.sha256(self._script))
        path = self._store(Stack(line), f"names-{key}")
        if not path.exists():
            rows, error = self._call(Stack(line), "names", *modules)
            if error:
                raise JaxlockError(f"the names of jax {line} could not be listed:\n{error}")
            files.write_text(path, json.dumps(rows))
        return [*schema.load(tuple[Name, ...], json.loads(files.read_text(path)), path)]

    def run(self, stack: Stack, wanted: Sequence[Program], jit: bool) -> dict[Program, Result]:
        """Return each program's result. Only those that never ran on this stack are run."""
        path, known = self._stored(stack, jit)
        while todo := [x for x in wanted if self._fingerprint(x) not in known]:
            say(f"Running {len(todo)} programs on {stack}")
            job = [{**vars(x), "words": x.words, "jit": jit} for x in todo]
            with cache.scratch_dir() as scratch:
                (scratch / "programs.json").write_text(json.dumps(job))
                rows, error = self._call(stack, "run", scratch / "programs.json")
            rows += [{"error": CRASHED}] if error else []
            known.update(zip(map(self._fingerprint, todo), rows, strict=False))
            files.write_text(path, json.dumps(known, separators=(",", ":")))
        return {each: known[self._fingerprint(each)] for each in wanted}

    def recall(self, stack: Stack, wanted: Sequence[Program], jit: bool) -> dict[Program, Result]:
        """Return the results of those programs that have run on this stack."""
        known = self._stored(stack, jit)[1]
        return {x: known[self._fingerprint(x)] for x in wanted if self._fingerprint(x) in known}

    def _stored(self, stack: Stack, jit: bool) -> tuple[Path, dict[str, Result]]:
        path = self._store(stack, "jit" if jit else "no-jit")
        return path, json.loads(files.read_text(path)) if path.exists() else {}

    def _store(self, stack: Stack, name: str) -> Path:
        versions = self.versions(stack.jax)
        deciding = [versions.get(x) for x in ("jaxlib", "numpy", "scipy", *LIBRARIES.values())]
        key = cache.name_for(str(stack), deciding, _old_streams(), platforms.current())
        return cache.cache_dir() / "changes" / f"{stack.jax}-{key}-{name}.json"

    def _environment(self, jax: str) -> Environment:
        if not (prefix := self._folder / jax).exists():
            record = self._catalog.record(jax, "cpu", only=platforms.current())
            if len(self._installed) == _MOST_INSTALLED:
                files.remove(self._installed.pop(0))
            self._installed.append(prefix)
            install(prefix, record, Origin(sources.public()))
        return environment.inspect(prefix.resolve())

    def _call(self, stack: Stack, *arguments: str | Path) -> tuple[list[Result], str]:
        """Return the rows that the runner wrote, and the end of its output if it then died."""
        if not isolation.without_network():
            raise JaxlockError(
                "old releases are only run under `unshare -n`", "Allow user namespaces."
            )
        env = self._environment(stack.jax)
        with cache.scratch_dir() as scratch:
            if stack.library:
                into = "--python", env.python, "--target", scratch / "library"
                uv.run("pip", "install", *into, "--no-deps", f"{stack.library}=={stack.version}")
            variables = temporary.variables_beside(env, [scratch / "library"])
            variables = {k: v for k, v in variables.items() if not k.startswith(("JAX_", "FLAX_"))}
            output, ours = scratch / "results", _faster(stack.jax) | _old_streams()
            ran = isolation.run_python(
                env.python, self._script, *arguments, output, environ=variables, overrides=ours
            )
            if not output.exists() or "Unknown flag" in ran.output:
                raise JaxlockError(f"the programs did not start on {stack}:\n{ran.tail()}")
            whole_lines = files.read_text(output).split("\n")[:-1]
        error = f"exit status {ran.status}\n{ran.tail()}" if ran.status else ""
        return [*map(json.loads, whole_lines)], error


def _faster(jax: str) -> dict[str, str]:
    """Return the variables that save time, and have no bearing on what a function means."""
    flags = "--xla_backend_optimization_level=0 --xla_llvm_disable_expensive_passes=true"
    flags += " --xla_cpu_use_fusion_emitters=false" * allows(_WITH_TWO_EMITTERS, jax)
    return {
        "XLA_FLAGS": flags,
        "JAX_INCLUDE_FULL_TRACEBACKS_IN_LOCATIONS": "false",
        "OPENBLAS_NUM_THREADS": "1",
    }


def _old_streams() -> dict[str, str]:
    """Return the options that undo a change of every draw, which would hide all later ones."""
    return dict(x.variable for x in changes.written().values() if x.changes_every_draw and x.option)


@contextlib.contextmanager
def opened(root: Path, catalog: ReleaseCatalog, folder: Path | None) -> Iterator[Runner]:
    with cache.scratch_dir() as scratch:
        yield Runner(root, catalog, folder or scratch)
