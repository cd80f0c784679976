"""Keeps each module that has moved importable at its old path, with a DeprecationWarning."""

import importlib
import sys
import warnings
from importlib.machinery import ModuleSpec
from types import ModuleType

# Each row has an old place, a new one, and the modules or names that went from one to the other.
# OLD=NEW was renamed too. `~` stands for jaxlock. scripts.pipeline exists in a checkout only.
_TABLE = """
~                    ~._util                   console files process schema sealed swap
~.files              ~._util                   cache_dir=cache.cache_dir scratch=cache.scratch_dir
~.files              ~._util.locks             locked=file_lock
~                    ~.registry                bundle store
~                    ~.resolve                 resolver uv
~.resolver           ~.resolve.messages        Conflict
~                    scripts.pipeline          sdist solve=pixi_solver
~.smoke              ~.install                 pytest_set
~.diagnosis          ~.diagnosis               ways=advice
~.diagnosis          ~.diagnosis.doctor        accelerators cuda faults=source_checks libraries
~.diagnosis          ~.diagnosis.doctor        pairs=versions prescription=report remedy=fixes
~.diagnosis          ~.diagnosis.doctor        probe trial=probe_runner
~.diagnosis          ~.diagnosis.explain       event frames messages=rules.versions
~.diagnosis          ~.diagnosis.explain.rules behaviours calls devices names numerical
~.project            ~                         trying=trial wanted=requirement
~.project.wanted     ~.requirement             Wanted=Requirement
~.project            ~.candidates              library=package_index newest
~.project.library    ~.candidates              Registry=package_index.PackageIndex
~.project            ~.project                 attempt=attempts failure=check_failure
~.project            ~.project.rank            dependencies fit ranking
~.project            ~.project.read            bounds=version_hints code known=well_known
~.project            ~.project.read            declared survey tree
~.project.declared   ~.project.read.declared   conda listing locks pyproject setuptools
~.project            ~.project.solve           addresses=urls building=source_builds conda records
~.project            ~.project.solve           lookup=availability relax=relaxation terms=inputs
~.project            ~.project.store           folder logins render
"""


class Redirects:
    """An import hook. An old path gives the very same module, with its former names added."""

    def __init__(self, table: str) -> None:
        rows = map(str.split, table.replace("~", "jaxlock").strip().splitlines())
        self.moved = {
            f"{old}.{member.partition('=')[0]}": f"{new}.{member.rpartition('=')[2]}"
            for old, new, *members in rows
            for member in members
        }

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in self.moved else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, placeholder: ModuleType) -> None:
        from pkgutil import resolve_name

        old, new = placeholder.__name__, self.moved[placeholder.__name__]
        warnings.warn(f"{old} has moved to {new}", DeprecationWarning, stacklevel=2)
        module = sys.modules[old] = importlib.import_module(new)
        for former, now in self.moved.items():
            if former.rpartition(".")[0] == old:
                setattr(module, former.rpartition(".")[2], resolve_name(now))


def install(table: str = _TABLE) -> None:
    sys.meta_path.insert(0, Redirects(table))
