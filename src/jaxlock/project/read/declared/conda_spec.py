"""Reads a requirement as conda writes it, and finds the package of that name on the index."""

import re
from dataclasses import replace

from jaxlock import requirement
from jaxlock.errors.credentials import without_secrets
from jaxlock.project.read.declared import alternatives
from jaxlock.requirement import Requirement, Role

_ON_PYPI = {"pytorch": "torch", "matplotlib-base": "matplotlib", "numpy-base": "numpy"}
_ON_PYPI |= {"opencv": "opencv-python", "py-opencv": "opencv-python", "msgpack-python": "msgpack"}
_ON_PYPI |= {"python-flatbuffers": "flatbuffers", "python-graphviz": "graphviz"}
_ON_PYPI |= {"pytables": "tables", "brotli-python": "brotli", "tensorflow-base": "tensorflow"}
_ON_PYPI |= {"tensorflow-gpu": "tensorflow"}
_CUDA = re.compile(r"cudatoolkit(-dev)?|cuda(-.*)?|cudnn|nccl|pytorch-cuda")
_NOT_PYTHON = re.compile(
    r"_.*|ld[-_]impl.*|.*[-_]linux-64|python[-_]abi|mkl.*|xorg-.*|gcc|gxx|conda.*"
    r"|.*compilers?|blas|openblas|intel-openmp|llvm-openmp|ca-certificates|openssl|ncurses|readline"
    r"|sqlite|tk|xz|zlib|zstd|bzip2|ffmpeg|git|make|nodejs|graphviz|hdf5|openmpi|mpich|cpuonly|mamba"
)
#: Any other `lib...` is a C library, unless its build says otherwise. The index cannot settle it,
#: since there such a name may be a stranger's.
_PYTHON_LIBS = re.compile(
    r"lib(.*py.*|rosa|cst|tpu.*|cloud|tmux|sass|nacl|archive-c|lda|recommender)"
)


def is_exported(line: str) -> bool:
    """Whether a line is as `conda list --export` writes it: NAME=VERSION, and perhaps =BUILD."""
    return bool(re.fullmatch(r"[\w.-]+=\d[^=\s]*(=\S+)?", line))


def parse(text: str, file: str, line: int | None, role: Role = "required") -> Requirement:
    import rattler.exceptions

    text = requirement.tidied(text)
    unread = Requirement(without_secrets(text)[:200], file, line, role).without(
        requirement.UNREADABLE
    )
    if "://" in text.rpartition("::")[2] or requirement.has_huge_number(text) or len(text) > 1000:
        return unread
    try:
        spec = rattler.MatchSpec(text.strip().rpartition("::")[2])
    except rattler.exceptions.InvalidMatchSpecError:
        return unread
    name = str(getattr(spec.name, "normalized", ""))
    version, build = spec.version or "*", spec.build or ""
    plain = Requirement(text, file, line, role, name)
    if _CUDA.fullmatch(name):
        major = version.lstrip("=<>") if "cuda" in name else ""
        cuda = replace(plain, accelerator=requirement.accelerator_in(f"cuda{major}"))
        return cuda.without("The line's CUDA targets install their own CUDA.")
    compiled = build and not re.search(r"py|\*|cuda|cpu|gpu|^cp", build)
    if name != "python" and (_NOT_PYTHON.fullmatch(name) or compiled):
        return plain.without("It is not a Python package.")
    if name.startswith("lib") and not (_PYTHON_LIBS.fullmatch(name) or build.startswith("py")):
        return plain.without("It seems to be a C library. If it is not, --with NAME adds it.")
    choices = [_specifier(each, exact=bool(build)) for each in version.split("|")]
    specifier, whole = alternatives.joined(choices)
    pypi = _ON_PYPI.get(name, name)
    found = replace(requirement.parse(pypi + specifier, file, line, role), text=text)
    found = found if whole else found.changed(alternatives.PARTLY_READ)
    if found.is_lines_own:
        return replace(found, accelerator=found.accelerator or requirement.accelerator_in(build))
    return found.changed(f"On PyPI it is {pypi}.") if pypi != name else found


def _specifier(version: str, exact: bool) -> str:
    """Translate one alternative, as rattler prints it, into PEP 440."""
    parts = []
    for part in version.split(","):
        if bare := re.fullmatch(r"(?:==)?(\d[\w.]*?)(\.\*)?", part):
            # People who write 1.2 mean the series, and with three numbers they mean one release.
            one = bare[1].count(".") > 1 or (exact and not bare[2])
            parts.append(f"=={bare[1]}" if one else f"=={bare[1]}.*")
        elif part != "*":
            parts.append(part)
    return ",".join(parts)
