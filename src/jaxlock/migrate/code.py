"""Rewrites the code within a scope, in memory, and says what is left for a person."""

import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from jaxlock import api
from jaxlock._util.versions import release_of
from jaxlock.api import Symbol, release_sets, syntax
from jaxlock.api.edits import Edit
from jaxlock.catalog import Catalog
from jaxlock.diagnosis.advice import in_words
from jaxlock.errors import UsageError
from jaxlock.migrate import documents, sharing
from jaxlock.migrate.documents import Document
from jaxlock.migrate.report import Edited, Remaining, Skipped
from jaxlock.migrate.scope import Scope
from jaxlock.project.read import notebook
from jaxlock.project.read.unread import Unread, names_jax
from jaxlock.rewrite import line_index, rules
from jaxlock.rewrite.editing import Origin
from jaxlock.rewrite.imports import Shared
from jaxlock.rewrite.line_index import LineIndex, Outdated
from jaxlock.rewrite.rewriter import Rewritten, UseResult, rewrite

_OUTSIDE = "A link leads to it, and it lies outside the given paths. Give its own path too."
_HIDDEN = "It is in a hidden folder, which is edited only if you give its path."


class Code:
    def __init__(self, scope: Scope, to: LineIndex) -> None:
        self.scope, self.to = scope, to
        self.documents: dict[Path, Document] = {}
        """By real path."""
        self.results: list[tuple[Document, Rewritten]] = []
        self.skipped: list[Skipped] = []
        self.unresolved: list[Skipped] = []
        """Those of them that were not read, and may use JAX."""
        for each in scope.walk.unread:
            self._not_read(each)
        seen = set[Path]()
        with syntax.sharing_trees():
            for path in (*scope.code(), *scope.walk.hidden):
                if (real := path.resolve()) not in seen:
                    seen.add(real)
                    self._read(path, real)

    def with_origin(self, origin: Origin) -> None:
        """Finish the edits, once it is known what the code was written for. Call it once.

        That settles which helpers the files need, so those that several need get their module.
        """
        self._rewrite_again(origin, {x: {} for x, own in self.results if own.depends_on(origin)})
        self._rewrite_again(
            origin, sharing.share(self.scope, self.to, self.results, self.documents)
        )

    def _rewrite_again(self, origin: Origin, which: Mapping[Document, Shared]) -> None:
        """Replace their results. The edits that others have added to a document stay."""
        for position, (document, old) in enumerate(self.results):
            if old.again and document in which:
                new = old.again(origin, which[document])
                if document.obstacle:
                    new.withdraw(document.obstacle)
                ours = {*map(id, old.edits)}
                document.edits[:] = *new.edits, *(x for x in document.edits if id(x) not in ours)
                self.results[position] = document, new

    def _not_read(self, each: Unread) -> None:
        reason = f"cell {each.cell} does not parse" if each.cell else each.reason
        self.skipped.append(Skipped(each.file, reason))
        self.unresolved += self.skipped[-1:] if each.may_use_jax else []

    def _read(self, path: Path, real: Path) -> None:
        name, is_inside = self.scope.name(path), self.scope.contains(real)
        try:
            if is_inside:
                own = name if path == real else self.scope.name(real)
                document = self.documents[real] = documents.load(real, own)
            else:
                document = documents.load(path, name)
        except UsageError as error:
            return self._not_read(Unread(name, str(error)))
        try:
            result = rewrite(document.program, self.to, is_package=path.stem == "__init__")
        except SyntaxError as error:
            where = f"line {error.lineno}" if error.lineno and path.suffix != ".ipynb" else "it"
            why = f"{where} does not parse: {error.msg.partition('. ')[0]}"
            return self._not_read(Unread(name, why, may_use_jax=names_jax(document.program)))
        for number in document.unread_cells:
            self._not_read(notebook.unread_cell(name, number, (x.text for x in document.parts)))
        if not is_inside:
            document.obstacle, document.is_foreign = _OUTSIDE, True
            self.skipped += (
                [Skipped(name, "it lies outside the given paths")] if result.edits else []
            )
        elif path in self._hidden:
            document.obstacle, document.is_foreign = _HIDDEN, True
        if document.obstacle:
            result.withdraw(document.obstacle)
        document.edits += result.edits
        self.results.append((document, result))

    @functools.cached_property
    def _hidden(self) -> set[Path]:
        """The code in hidden folders, but for any that was given by name."""
        return {*self.scope.walk.hidden} - {*self.scope.files}

    def take_back(self, document: Document, result: Rewritten, removals: Sequence[Edit]) -> None:
        """Forget all that was found in the spans of a file that are to be removed."""

        def stays(start: int, end: int) -> bool:
            return not any(x.start < end and start < x.end for x in removals)

        document.edits[:] = (x for x in document.edits if stays(x.start, x.end))
        for outcomes in (result.done, result.remaining):
            outcomes[:] = (x for x in outcomes if stays(x.offset, x.offset + 1))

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
        return next((x for x in self.lines if all(x in lines for lines in having)), None)

    @functools.cached_property
    def lines(self) -> list[str]:
        """The target and the lines before it, newest first."""
        lines = Catalog().lines_with(self.to.line)
        return lines[lines.index(self.to.line) :]

    def _lines_with(self, symbol: Symbol) -> list[str]:
        package = line_index.package_of(symbol.name) or "jax"
        if isinstance(symbol, Outdated):
            locked = ((x, line_index.load(x).versions.get(package, "0")) for x in self.lines)
            return [x for x, version in locked if release_of(version) <= release_of(symbol.last)]
        if package == "jax":
            return [line for line in self.lines if not symbol.lacks & self.to.bit(line)]
        return [line for line in self.lines if not line_index.load(line).lacks(symbol.name)]

    def _advice(self, each: UseResult) -> str:
        symbol = each.symbol
        if each.text:
            rule = rules.BY_SYMBOL.get(symbol.name)
            return f"{each.text} {rule.advice}" if rule else each.text
        if how := rules.how_to_port(symbol.name):
            return how
        package = line_index.package_of(symbol.name) or "jax"
        index = api.load(package)
        symbol = symbol if package == "jax" else index.name(symbol.name)
        so_far = index.up_to(self.to.versions.get(package, "0"))
        works = f"It works in {in_words(index.span(symbol), package)}."
        if not symbol.has & so_far:
            return f"{works} Choose a newer line."
        if symbol.replacement:
            return f"{works} Its maintainers point to {symbol.replacement}, which may differ."
        if symbol.name.endswith(")") and symbol.parent:
            now = (
                x for x, where in symbol.parent.signatures if where & release_sets.newest(so_far)
            )
            return " ".join([works, *(f"The call now takes ({each})." for each in now)])
        return f"{works} No replacement is known: copy what it did from that release's source."
