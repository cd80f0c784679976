"""Rewrites the code within a scope, in memory, and says what is left for a person."""

import functools
from collections.abc import Iterable, Iterator
from pathlib import Path

from jaxlock import api
from jaxlock.api import Symbol, release_sets
from jaxlock.catalog import Catalog
from jaxlock.diagnosis.advice import in_words
from jaxlock.errors import UsageError
from jaxlock.migrate import documents
from jaxlock.migrate.documents import Document
from jaxlock.migrate.report import Edited, Remaining, Skipped
from jaxlock.migrate.scope import Scope
from jaxlock.rewrite import rules, target
from jaxlock.rewrite.rewriter import Outcome, Rewritten, rewrite
from jaxlock.rewrite.target import Target


class Code:
    def __init__(self, scope: Scope, to: Target) -> None:
        self.scope, self.to = scope, to
        self.documents: dict[Path, Document] = {}
        """By real path."""
        self.results: list[tuple[Document, Rewritten]] = []
        self.skipped = [Skipped(*note.split(" was not read: ", 1)) for note in scope.unread]
        for path in scope.code():
            if (real := path.resolve()) not in self.documents:
                self._read(path, real)

    def _read(self, path: Path, real: Path) -> None:
        name = self.scope.name(path)
        try:
            document = self.document(real)
            result = rewrite(document.program, self.to, is_package=path.stem == "__init__")
        except UsageError as error:
            self.skipped.append(Skipped(name, str(error)))
            return
        except SyntaxError as error:
            where = f"line {error.lineno} " if error.lineno and path.suffix != ".ipynb" else "it "
            self.skipped.append(Skipped(name, f"{where}does not parse: {error.msg}"))
            return
        self.skipped += (Skipped(name, f"cell {n} does not parse") for n in document.unread_cells)
        if result.edits and not document.is_writable:
            result.remaining += (x._replace(text="The file is read-only.") for x in result.done)
            result.edits, result.done = [], []
        document.edits += result.edits
        self.results.append((document, result))

    def document(self, real: Path) -> Document:
        """Return the file at a resolved path, if it may be edited. Raises UsageError if not."""
        if real not in self.documents:
            if not self.scope.contains(real):
                raise UsageError("it lies outside the given paths, or is a link to such a file")
            self.documents[real] = documents.load(real, self.scope.name(real))
        return self.documents[real]

    def edited(self) -> list[Document]:
        return sorted((x for x in self.documents.values() if x.edits), key=lambda x: x.name)

    def edits(self) -> Iterator[Edited]:
        for document, result in self.results:
            places = document.places([each.offset for each in result.done])
            for at, each in zip(places, result.done, strict=True):
                yield Edited(*at, each.symbol.name, each.text)

    def remaining(self, is_written: bool) -> Iterator[Remaining]:
        for document, result in self.results:
            places = document.places([each.offset for each in result.remaining], is_written)
            for at, each in zip(places, result.remaining, strict=True):
                last = self.last_line(each.symbol)
                yield Remaining(*at, each.symbol.name, self._advice(each), last)

    def last_line(self, symbol: Symbol) -> str | None:
        return next(iter(self._lines_with(symbol)), None)

    def reachable(self, of_dependencies: Iterable[Symbol]) -> str | None:
        """Return the newest line, up to the target, that has all that remains."""
        symbols = {each.symbol for _, result in self.results for each in result.remaining}
        having = [*map(self._lines_with, [*symbols, *of_dependencies])]
        return next((x for x in self._lines if all(x in lines for lines in having)), None)

    @functools.cached_property
    def _lines(self) -> list[str]:
        lines = Catalog().lines_with(self.to.line)
        return lines[lines.index(self.to.line) :]

    def _lines_with(self, symbol: Symbol) -> list[str]:
        if target.package_of(symbol.name) in (None, "jax"):
            return [line for line in self._lines if not symbol.lacks & self.to.bit(line)]
        return [line for line in self._lines if not target.of_line(line).lacks(symbol.name)]

    def _advice(self, each: Outcome) -> str:
        symbol = each.symbol
        if each.text:
            rule = rules.BY_SYMBOL.get(symbol.name)
            return f"{each.text} {rule.advice}" if rule else each.text
        if how := rules.how_to_port(symbol.name):
            return how
        package = target.package_of(symbol.name) or "jax"
        index = api.load(package)
        symbol = symbol if package == "jax" else index.name(symbol.name)
        so_far = index.up_to(self.to.versions.get(package, "0"))
        works = f"It works in {in_words(index.span(symbol), package)}."
        if not symbol.has & so_far:
            return f"{works} Take a newer line."
        if symbol.replacement:
            return f"{works} Its maintainers point to {symbol.replacement}, which may differ."
        if symbol.name.endswith(")") and symbol.parent:
            now = (
                x for x, where in symbol.parent.signatures if where & release_sets.newest(so_far)
            )
            return " ".join([works, *(f"The call now takes ({each})." for each in now)])
        return f"{works} No replacement is known: copy what it did from that release's source."
