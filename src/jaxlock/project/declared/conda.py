"""environment.yml, and conda's way to write a requirement."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import yaml

from jaxlock.errors import UsageError
from jaxlock.project import tree, wanted
from jaxlock.project.wanted import Role, Wanted

_ON_PYPI = {
    "pytorch": "torch",
    "matplotlib-base": "matplotlib",
    "numpy-base": "numpy",
    "opencv": "opencv-python",
    "py-opencv": "opencv-python",
    "msgpack-python": "msgpack",
    "python-flatbuffers": "flatbuffers",
    "python-graphviz": "graphviz",
    "pytables": "tables",
    "brotli-python": "brotli",
    "tensorflow-base": "tensorflow",
    "tensorflow-gpu": "tensorflow",
}
_CUDA = re.compile(r"cudatoolkit(-dev)?|cuda(-.*)?|cudnn|nccl|pytorch-cuda")
_NOT_PYTHON = re.compile(
    r"_.*|lib(?!rosa|cst|tpu).*|ld[-_]impl.*|.*[-_]linux-64|python[-_]abi|mkl.*|xorg-.*|gcc|gxx|conda.*"
    r"|.*compilers?|blas|openblas|intel-openmp|llvm-openmp|ca-certificates|openssl|ncurses|readline"
    r"|sqlite|tk|xz|zlib|zstd|bzip2|ffmpeg|git|make|nodejs|graphviz|hdf5|openmpi|mpich|cpuonly|mamba"
)


def read(path: Path, root: Path) -> Iterator[Wanted]:
    from jaxlock.project.declared import listing

    try:
        # Nodes keep their lines, and `3.10` stays a string.
        document = yaml.compose(tree.text(path), yaml.SafeLoader)
    except (yaml.YAMLError, UsageError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        why = f"it is not valid YAML at line {mark.line + 1}" if mark else "it is not YAML"
        raise tree.unreadable(path, root, why) from None
    file = tree.shown(path, root)
    for entry in _listed(document, "dependencies"):
        if isinstance(entry, yaml.ScalarNode):
            yield one(entry.value, file, entry.start_mark.line + 1)
        elif not (pip := _listed(entry, "pip")):
            yield Wanted("an entry", file, entry.start_mark.line + 1).without("It cannot be read.")
        else:
            for item in pip:
                text = item.value if isinstance(item, yaml.ScalarNode) else "?"
                yield from listing.lines(text, path, root, item.start_mark.line + 1)


def _listed(node: yaml.Node | None, key: str) -> list[yaml.Node]:
    pairs = node.value if isinstance(node, yaml.MappingNode) else []
    lists = (
        v for k, v in pairs if str(k.value).lower() == key and isinstance(v, yaml.SequenceNode)
    )
    return [item for each in lists for item in each.value]


def one(text: str, file: str, line: int | None, role: Role = "required") -> Wanted:
    spec = re.sub(r"\s*([<>!~=,]+)\s*", r"\1", text.strip().rpartition("::")[2])
    name, rest = re.match(r"([\w.-]*)\s*(.*)", spec, re.DOTALL).groups()  # type: ignore[union-attr]
    version, build = [*re.split(r"(?<=[\w*])[= ]+", rest, maxsplit=1), ""][:2]
    plain = Wanted(text, file, line, role, name.lower())
    if _CUDA.fullmatch(name.lower()):
        major = version.lstrip("=<>") if "cuda" in name.lower() else ""
        cuda = replace(plain, accelerator=wanted.accelerator_in(f"cuda{major}"))
        return cuda.without("The line's targets bring their own CUDA.")
    compiled = build and not re.search(r"py|\*|cuda|cpu|gpu|^cp", build)
    if name.lower() != "python" and (_NOT_PYTHON.fullmatch(name.lower()) or compiled):
        return plain.without("It is not a Python package.")
    if bare := re.fullmatch(r"=?(\d[\w.]*?)(\.?\*)?", version):
        # To conda, 1.2 means 1.2.*, unless a build follows.
        exact = (build or bare[1].count(".") > 1) and not bare[2]
        version = f"=={bare[1]}" + ("" if exact else ".*")
    pypi = _ON_PYPI.get(name.lower(), name)
    found = replace(wanted.parse(pypi + version.lstrip("*"), file, line, role), text=text)
    if found.is_lines_own:
        return replace(found, accelerator=found.accelerator or wanted.accelerator_in(build))
    return found.changed(f"On PyPI it is {pypi}.") if pypi != name else found
