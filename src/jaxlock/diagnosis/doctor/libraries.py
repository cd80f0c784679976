"""The installed libraries that use JAX, and what their source asks of it."""

import contextlib
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from jaxlock import api
from jaxlock._util.versions import allows
from jaxlock.api import Use
from jaxlock.api.paths import is_test_or_example
from jaxlock.diagnosis.stack import Stack
from jaxlock.environment import Distribution

_OWN = re.compile(r"jax|jaxlib|jaxlock|numpy|scipy|pip|jax-\w+-(plugin|pjrt)")
_IMPORTS_JAX = re.compile(rb"(?:import|from|,)[ \t]+jax(?:lib)?\b")
# A library as large as this says so in its metadata if it uses JAX.
_LARGE = 300


@dataclass
class Library:
    name: str
    version: str
    declared: int
    """The releases of JAX that its metadata allows."""
    needs_jax: bool
    files: dict[str, Path]
    """By their paths below site-packages."""
    uses: list[Use] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)
    """Each file that could not be read, with the reason."""
    unmet: frozenset[str] = frozenset()
    """The packages that it declares, and that are not installed."""
    is_top_level: bool = False
    """Whether no other package requires it, so that the user must have asked for it."""

    def packages(self, file: str) -> list[str]:
        """Return the packages that importing a file imports first, from the outside in."""
        parts = file.split("/")[:-1]
        folders = ("/".join(parts[: i + 1]) for i in range(len(parts)))
        found = [x.replace("/", ".") for x in folders if f"{x}/__init__.py" in self.files]
        return found or [module_of(file)]


def module_of(file: str) -> str:
    return file.removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def find(stack: Stack) -> list[Library]:
    index, found = api.load(), []
    for name, dist in stack.distributions.items():
        if _OWN.fullmatch(name):
            continue
        files = {k: v for k, v in _files(dist, stack) if not is_test_or_example(k)}
        if len(files) > _LARGE and "jax" not in stack.metadata[name].lower():
            continue
        library = Library(name, dist.version, index.every, False, files)
        for file, path in files.items():
            try:
                if _IMPORTS_JAX.search(source := path.read_bytes()):
                    library.uses += api.scan(source, index, file)
            except OSError as error:
                library.unread.append(f"{file} ({error.strerror})")
            except SyntaxError as error:
                library.unread.append(f"{file} ({error.msg})")
        if library.uses or library.unread:
            bounds = stack.demands(name)
            library.unmet = frozenset(bounds.keys() - stack.versions.keys())
            library.needs_jax = "jax" in bounds
            if bound := ",".join(str(bounds[x]) for x in ("jax", "jaxlib") if bounds.get(x)):
                library.declared = index.where(lambda x: allows(bound, x.version))
            found.append(library)
    for library in found:
        others = stack.distributions.keys() - {library.name}
        library.is_top_level = not any(
            library.name in stack.demands(x, library.name) for x in others
        )
    return found


def _files(dist: Distribution, stack: Stack) -> Iterator[tuple[str, Path]]:
    site, listed = dist.info.parent, dist.files()
    own = [x for x in listed if x.endswith(".py") and not x.startswith(("..", "__editable__", "/"))]
    if own:
        yield from ((name, site / name) for name in own)
        return
    # An editable install, or one with no list of its files.
    from urllib.request import url2pathname

    roots = [site]
    for pointer in (site / name for name in listed if name.endswith(".pth")):
        with contextlib.suppress(OSError, ValueError):
            roots += (site / x for x in pointer.read_text().splitlines() if x[:7] != "import ")
    with contextlib.suppress(ValueError, KeyError, TypeError):
        project = Path(url2pathname(urlsplit(json.loads(dist.text("direct_url.json"))["url"]).path))
        roots += (project / "src", project)
    tops = dist.text("top_level.txt").split() or [dist.name.replace("-", "_")]
    for top in filter(str.isidentifier, tops):
        root = next((x for x in roots if (x / top).is_dir() or (x / f"{top}.py").exists()), site)
        for path in (*(root / top).rglob("*.py"), *root.glob(f"{top}.py")):
            yield path.relative_to(root).as_posix(), path
