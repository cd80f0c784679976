"""Tells which files may have a library draw random numbers, with no use of `jax.random`."""

import functools
import re
import sys
from collections.abc import Collection

from jaxlock.api.bindings import Import, bindings
from jaxlock.migrate.code import Code
from jaxlock.migrate.documents import Document
from jaxlock.project.read import well_known
from jaxlock.rewrite.source import Source

_OF_JAX = {"jax", *well_known.BUILT_ON_JAX}
#: Their draws are not JAX's, or else the scan sees them by name.
_KNOWN = {*sys.stdlib_module_names, *well_known.PACKAGES, *well_known.IN_A_LINE, "google"}
_SEED = re.compile(r"(?i)seed|rng")
#: What shows a draw in a file that takes JAX from another of the user's modules.
_PASSED_ON = re.compile(r"(?m)^[^#\n]*?(\bjax\.random\.|\bPRNGKey\(|\brandom\.key\()")
_PASSING_ON = {".*", ".jax", ".random", ".PRNGKey"}
_BY_A_CALL = re.compile(r"""(?:import_module|__import__|importorskip)\(\s*["'](\w+)""")


def _imported(source: Source) -> set[str]:
    """Return the top-level modules that a text imports, from the tree that it has already."""
    every = (x for each in source.statements() if isinstance(each, Import) for x in bindings(each))
    by_call = _BY_A_CALL.findall(source.text)
    return {*(each.imported.partition(".")[0] for each in every), *by_call} - {""}


class Draws:
    def __init__(self, migrated: Code, is_pinned: bool, is_project: bool) -> None:
        self.documents = [document for document, _ in migrated.results]
        self.is_pinned, self.is_project = is_pinned, is_project
        names = (part for each in self.documents for part in each.name.split("/"))
        self.own = {
            name.removesuffix(".py") for name in names if "." not in name.removesuffix(".py")
        }
        sources = {document: result.source for document, result in migrated.results}
        self.imports = functools.cache(lambda each: _imported(sources[each]))

    def through_libraries(self) -> dict[Document, int]:
        """Return those files, each with the offset of what shows it."""
        found = {}
        for each in self.documents:
            if suspects := self._suspects(each):
                naming = re.search(rf"(import|from|,) +({'|'.join(suspects)})\b", each.program)
                found[each] = naming.start() if naming else 0
            elif "random" in each.program or "PRNGKey" in each.program:
                is_passed_on = "jax" not in self.imports(each) and _PASSED_ON.search(each.program)
                found |= {each: is_passed_on.start(1)} if is_passed_on else {}
        return found

    def _suspects(self, document: Document) -> set[str]:
        """Return the libraries that it imports, and that draw with JAX or may do so.

        Any that we do not know may. A variable in the lock costs nothing, but a line in the code
        imports JAX, so that takes a sign that the file has to do with JAX or with seeds.
        """
        imports = self.imports(document)
        unknown = imports - _KNOWN - self.own
        unknown |= imports & {"transformers"} if "Flax" in document.program else set()
        has_seed = self.is_pinned and _SEED.search(document.program)
        if not (self.is_project or imports & _OF_JAX or has_seed):
            unknown = set()
        return unknown | (imports & well_known.DRAWING)

    def modules(self, document: Document) -> list[Collection[str]]:
        """Return the imports that a setting may follow, as `Settings.addition` takes them."""
        return [_OF_JAX, self._suspects(document), _PASSING_ON]
