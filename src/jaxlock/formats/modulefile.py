"""Writes the modulefile of an environment, for Lmod or for Environment Modules."""

import re
from dataclasses import dataclass, field
from pathlib import Path

#: What sites call the modules whose libraries have the names of those in NVIDIA's wheels.
_CUDA_MODULES = ("cuda", "CUDA", "cudatoolkit", "cudnn", "cuDNN", "nccl", "NCCL")
_ABOUT = "Written by `jaxlock module`."
_GUARD = "JAX brings NVIDIA's libraries as wheels, and a site's CUDA module would shadow them."


@dataclass(frozen=True)
class Module:
    title: str
    programs: Path
    """The folder to put on PATH."""
    cuda_libraries: tuple[Path, ...] = ()
    variables: dict[str, str] = field(default_factory=dict)


def lua(module: Module) -> str:
    title = _in_lua(module.title)
    rows = [f"-- {_ABOUT}", f"whatis({title})", f"help({title})", 'family("jaxlock")']
    rows.append(f'prepend_path("PATH", {_in_lua(module.programs)})')
    rows += (f'pushenv("{name}", {_in_lua(value)})' for name, value in module.variables.items())
    if module.cuda_libraries:
        rows += (f"-- {_GUARD}", f"conflict({', '.join(map(_in_lua, _CUDA_MODULES))})")
        rows.append("-- The priority keeps them ahead of a module that is loaded later.")
    for folder in module.cuda_libraries:
        rows.append(f'prepend_path{{"LD_LIBRARY_PATH", {_in_lua(folder)}, priority = 100}}')
    return "\n".join(rows) + "\n"


def tcl(module: Module) -> str:
    rows = ["#%Module", f"# {_ABOUT}", f"module-whatis {_in_tcl(module.title)}"]
    rows.append(f"proc ModulesHelp {{}} {{ puts stderr {_in_tcl(module.title)} }}")
    rows.append(f"prepend-path PATH {_in_tcl(module.programs)}")
    rows += (f"setenv {name} {_in_tcl(value)}" for name, value in module.variables.items())
    if module.cuda_libraries:
        rows += (f"# {_GUARD}", f"conflict {' '.join(_CUDA_MODULES)}")
    rows += (f"prepend-path LD_LIBRARY_PATH {_in_tcl(x)}" for x in module.cuda_libraries)
    return "\n".join(rows) + "\n"


def _in_lua(text: object) -> str:
    return '"' + re.sub(r'["\\\x00-\x1f]', lambda x: f"\\{ord(x[0]):03}", str(text)) + '"'


def _in_tcl(text: object) -> str:
    return '"' + re.sub(r'["\\$\[\]{}\x00-\x1f]', lambda x: f"\\{ord(x[0]):03o}", str(text)) + '"'
