"""Finds the frames of a traceback around its error line, and whose code each is."""

import re
from dataclasses import dataclass, replace
from functools import cached_property

from jaxlock.libraries import INDEXED
from jaxlock.record import normalise

ERROR = re.compile(
    r"(?<![\w.])((?:\w+\.)*(?:[A-Z]\w*)?(?:Error|Exception|Warning|StackTrace))(?::|$)"
)

_FORMS = (
    r'File "(?P<path>[^"]+)", line (?P<line>\d+)(?:, in (?P<function>\S+))?',
    r"File (?P<path>\S.*?):(?P<line>\d+)(?:, in (?P<function>[\w.<>]+).*)?$",  # IPython 8
    r"(?P<path>Cell In ?\[\d*\]|Input In \[\d*\]),",
    r"(?P<path>[^\s\[]+\.py|<ipython-input-[\w-]+>)(?:\]\(\S*\))? in (?P<function>[\w.<>]+)",
    r"(?P<path>\S+\.py):(?P<line>\d+)(?::? in (?P<function>[\w.<>]+)|: ?$)",  # pytest and rich
)
_FRAMES = [re.compile(r"(?<![^\s\[\]:>)])" + form) for form in _FORMS]
_PLACE = re.compile(r"(?<!\S)(?P<path>\S+\.py):(?P<line>\d+): (?P<error>\w+(?:Error|Warning))\b")
_RANK = re.compile(
    r"^\s*\d+:|\[(?:rank|default|worker|task|node|host|pod)[^\]]{0,40}\]|\[\d+(?:,\d+)?\](?=[<:])"
    r"|\([^()]{0,40}pid=\d+[^()]{0,40}\)"
)
_MARKED = re.compile(r"(?:-+> *\d+|\u2771 *\d+|(?:^|[\]:] ?)>) (.*)")
_INSTALLED = re.compile(r".*(?:site|dist)-packages/(?:[^/]+\.egg/)?(.+)")
_STANDARD = re.compile(r"(?i)^<frozen |/lib(64)?/(python[\d.]+t?/|importlib/|asyncio/)")
_JAX_CHECKOUT = re.compile(r"(?:^|/)(jax/_src/.+|jaxlib/\w+\.py)$")
# Where a distribution is not named after its package.
_DISTRIBUTIONS = {each.module: each.package for each in INDEXED.values()}
_DISTRIBUTIONS |= {"acme": "dm-acme", "aqt": "aqtp", "mujoco/mjx": "mujoco-mjx", "ott": "ott-jax"}
_DISTRIBUTIONS |= {"scvi": "scvi-tools", "sklearn": "scikit-learn", "sonnet": "dm-sonnet"}
_DISTRIBUTIONS |= {"tree": "dm-tree", "yaml": "pyyaml", "absl": "absl-py", "Bio": "biopython"}
_DISTRIBUTIONS |= {"cv2": "opencv-python", "PIL": "pillow", "google/protobuf": "protobuf"}
_DISTRIBUTIONS |= {"mujoco_playground": "playground", "skimage": "scikit-image", "attr": "attrs"}
_DISTRIBUTIONS |= {"warp": "warp-lang", "gin": "gin-config", "hydra": "hydra-core"}
_DISTRIBUTIONS |= {"dateutil": "python-dateutil", "pkg_resources": "setuptools", "grpc": "grpcio"}
_DISTRIBUTIONS |= {"pyro": "pyro-ppl", "umap": "umap-learn", "simtk": "openmm", "_pytest": "pytest"}
_LAUNCHERS = {"absl-py", "click", "typer", "fire", "tyro", "hydra-core", "gin-config", "ray"}
_LAUNCHERS |= {"pytest", "pluggy", "ipython", "ipykernel", "joblib"}
_RAISED = re.compile(
    r"(?<![\w.])(?:(?:\w+\.)*(?:_?[A-Z]\w*)?(?:Error|Exception):|KeyboardInterrupt\b)"
    r"|^(?:\w+\.)*[A-Z]\w*(?:Error|Exception)\s*$|^\w+\.(?:errors|exceptions)\.[A-Z]\w+:"
)
#: What stands before an exception's name in source code, or in a warning that quotes it.
_ONLY_QUOTED = re.compile(r"except|raise|Warning|WARNING|INFO:|[\"'#(]\s*$|initialize backend")


@dataclass(frozen=True)
class Frame:
    path: str
    line: str | None = None
    function: str | None = None
    source: str = ""
    distribution: str | None = None
    """The distribution that lists its file, where the environment is on this machine."""

    @cached_property
    def inside(self) -> str | None:
        """Its path below site-packages."""
        found = _INSTALLED.match(self.path) or _JAX_CHECKOUT.search(self.path)
        return found[1] if found else None

    @property
    def package(self) -> str | None:
        """The distribution that it belongs to."""
        if self.distribution or not self.inside:
            return self.distribution
        return likely_distribution(self.inside.removesuffix(".py").replace("/", "."))

    @property
    def is_own(self) -> bool:
        """Whether it is the user's code or a checkout: neither installed, nor Python's own."""
        is_compiled = self.path.endswith((".pyx", ".pxd", ".pxi"))
        is_generated = self.path.startswith("<") and not re.match(
            "<(stdin|ipython|python-input)", self.path
        )
        return not (self.inside or self.standard or is_compiled or is_generated)

    @property
    def in_jax(self) -> bool:
        return self.package in ("jax", "jaxlib")

    @property
    def can_be_a_caller(self) -> bool:
        """Whether it may be to blame for what it calls. JAX, Python and launchers only pass on."""
        return not (self.in_jax or self.standard or self.package in _LAUNCHERS)

    @property
    def standard(self) -> bool:
        return not self.inside and bool(_STANDARD.search(self.path))

    def __str__(self) -> str:
        name = self.inside or _in_a_checkout(self.path)
        return f"{name}:{self.line}" if self.line else name


def _in_a_checkout(path: str) -> str:
    """Return as much of a path as shows its project, and none of the folders above that."""
    if re.fullmatch(r"\w[\w.-]*(/[\w.-]+)+", path):
        return path
    parts = path.split("/")
    below = range(4 if re.match(r"/(home|Users)/", path) else 1, len(parts) - 1)
    is_top = (
        n for n in below if normalise(parts[n]) == normalise(parts[n - 1]) or parts[n - 1] == "..."
    )
    return "/".join(parts[next(is_top, -1) :])


def distribution_of(module: str) -> str | None:
    """Return the name by which a top-level module is installed, if jaxlock knows it."""
    return _DISTRIBUTIONS.get(module)


def likely_distribution(module: str) -> str | None:
    """Return the distribution that a dotted module is probably a part of."""
    first, second, *_ = [*module.split("."), ""]
    if first == "orbax":  # a namespace of several packages
        shared = second in ("", "__init__", "experimental")
        return first if shared else f"orbax-{normalise(second)}"
    if first == "jax_plugins" and second.startswith("xla_"):
        return f"jax-{normalise(second[4:])}-pjrt"
    named = distribution_of(f"{first}/{second}") or distribution_of(first)
    return named or (normalise(first) if re.fullmatch(r"[A-Za-z]\w*", first) else None)


def raised_in(line: str) -> str | None:
    """Return the exception that a line reports, from its class on."""
    found = _RAISED.search(line[:300])
    return (
        line[found.start() :] if found and not _ONLY_QUOTED.search(line[: found.start()]) else None
    )


def after_last_frame(text: str, start: int, end: int) -> tuple[tuple[int, int], str] | None:
    """Return the range and text of the exception below the last frame, whatever its class is."""
    frame = text.rfind('  File "', start, end)
    if frame < 0:
        return None
    position = text.rfind("\n", max(0, frame - 200), frame) + 1 or frame
    margin = text[position:frame]  # a launcher may put the rank before each line
    for line in text[position : position + 4000].split("\n")[:-1]:
        rest = line[len(margin) :]
        if rank_of(line) == rank_of(margin) and rest[:1].strip():
            found = re.fullmatch(r"(?:\w+\.)*(?:<locals>\.)?[A-Z]\w*(?::.*)?", rest)
            return ((position, position + len(line)), rest) if found else None
        position += len(line) + 1
    return None


def around(before: list[str], line: str, after: list[str]) -> list[Frame]:
    """The frames that lead to this line, outermost first. Other processes' lines are left out."""
    if rank := _RANK.search(line[:120]):
        before, after = ([x for x in y if rank_of(x) == rank[0].strip()] for y in (before, after))
    if place := _PLACE.search(line):  # a warning, or pytest's one-line form
        return [_frame(place, after[0] if after else "")]
    if re.search(r"\b(FAILED|ERROR) \S+.* - ", line):  # pytest's summary
        return []
    frames: list[Frame] = []
    below: list[str] = []
    for text in reversed(before):
        if found := _frame_in(text):
            frames.append(_frame(found, _source(below)))
            below = []
        elif "Traceback (most recent" in text or _ends_another(text) or len(below) > 120:
            break
        else:
            below.append(text)
    frames.reverse()
    if re.search(r"(^|\s)E {2,}", line):  # pytest's long form names the last frame afterwards
        for text in after:
            if (place := _PLACE.search(text)) and place["error"] in line:
                source = _source(before[:-30:-1])
                outer = (replace(x, source="") if x.source == source else x for x in frames)
                return [*outer, _frame(place, source)]
            if _frame_in(text) or text.startswith(("___", "===")):
                break
    return frames


def rank_of(line: str) -> str | None:
    found = _RANK.search(line[:120])
    return found[0].strip() if found else None


def _frame_in(line: str) -> re.Match[str] | None:
    if ".py" not in line and "File " not in line and " In" not in line and "<ipy" not in line:
        return None
    return next(filter(None, (form.search(line[:600]) for form in _FRAMES)), None)


def _ends_another(line: str) -> bool:
    if re.match(r"_{3,} .* _{3,}$", line):
        return True
    found = ERROR.search(line[:300]) if "Error: " in line else None
    return bool(found and not re.search(r"except|[\"'#(]\s*$|^\s{4,}$", line[: found.start()]))


def _frame(found: re.Match[str], source: str) -> Frame:
    parts = found.groupdict()
    path = re.sub(r"\\+", "/", parts["path"])
    return Frame(path, parts.get("line"), parts.get("function"), source)


def _source(upwards: list[str]) -> str:
    """The line that an arrow marks, or else all that stands under the frame."""
    marked = next(filter(None, (_MARKED.search(line) for line in upwards)), None)
    return marked[1] if marked else " ".join(reversed(upwards[-8:]))
