"""Reads a requirement as conda writes it, and finds the package of that name on the index."""

import re
from dataclasses import replace

from jaxlock import requirement
from jaxlock.requirement import Requirement, Role

_ON_PYPI = {"pytorch": "torch", "matplotlib-base": "matplotlib", "numpy-base": "numpy"}
_ON_PYPI |= {"opencv": "opencv-python", "py-opencv": "opencv-python", "msgpack-python": "msgpack"}
_ON_PYPI |= {"python-flatbuffers": "flatbuffers", "python-graphviz": "graphviz"}
_ON_PYPI |= {"pytables": "tables", "brotli-python": "brotli", "tensorflow-base": "tensorflow"}
_ON_PYPI |= {"tensorflow-gpu": "tensorflow"}
_CUDA = re.compile(r"cudatoolkit(-dev)?|cuda(-.*)?|cudnn|nccl|pytorch-cuda")
_NOT_PYTHON = re.compile(
    r"_.*|lib(?!rosa|cst|tpu).*|ld[-_]impl.*|.*[-_]linux-64|python[-_]abi|mkl.*|xorg-.*|gcc|gxx|conda.*"
    r"|.*compilers?|blas|openblas|intel-openmp|llvm-openmp|ca-certificates|openssl|ncurses|readline"
    r"|sqlite|tk|xz|zlib|zstd|bzip2|ffmpeg|git|make|nodejs|graphviz|hdf5|openmpi|mpich|cpuonly|mamba"
)


def is_exported(line: str) -> bool:
    """Whether a line is as `conda list --export` writes it: NAME=VERSION, and perhaps =BUILD."""
    return bool(re.fullmatch(r"[\w.-]+=\d[^=\s]*(=\S+)?", line))


def parse(text: str, file: str, line: int | None, role: Role = "required") -> Requirement:
    spec = re.sub(r"\s*([<>!~=,]+)\s*", r"\1", text.strip().rpartition("::")[2])
    name, rest = re.match(r"([\w.-]*)\s*(.*)", spec, re.DOTALL).groups()  # type: ignore[union-attr]
    version, build = [*re.split(r"(?<=[\w*])[= ]+", rest, maxsplit=1), ""][:2]
    plain = Requirement(text, file, line, role, name.lower())
    if _CUDA.fullmatch(name.lower()):
        major = version.lstrip("=<>") if "cuda" in name.lower() else ""
        cuda = replace(plain, accelerator=requirement.accelerator_in(f"cuda{major}"))
        return cuda.without("The line's targets bring their own CUDA.")
    compiled = build and not re.search(r"py|\*|cuda|cpu|gpu|^cp", build)
    if name.lower() != "python" and (_NOT_PYTHON.fullmatch(name.lower()) or compiled):
        return plain.without("It is not a Python package.")
    if bare := re.fullmatch(r"=?(\d[\w.]*?)(\.?\*)?", version):
        # To conda, 1.2 means 1.2.*, unless a build follows.
        exact = (build or bare[1].count(".") > 1) and not bare[2]
        version = f"=={bare[1]}" + ("" if exact else ".*")
    pypi = _ON_PYPI.get(name.lower(), name)
    found = replace(requirement.parse(pypi + version.lstrip("*"), file, line, role), text=text)
    if found.is_lines_own:
        return replace(found, accelerator=found.accelerator or requirement.accelerator_in(build))
    return found.changed(f"On PyPI it is {pypi}.") if pypi != name else found
