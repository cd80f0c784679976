"""Finds, for each node of an edited file, the node that it was before the edit."""

from __future__ import annotations

import ast
import difflib
from collections import Counter
from collections.abc import Iterator, Sequence

#: An edited statement shares at least this much of its text with the one that it was.
_LEAST_SIMILARITY = 0.5


def aligned(old: ast.AST, new: ast.AST) -> dict[ast.AST, ast.AST]:
    """Return the old node for each new one that has the same value. Added code has none."""
    return dict(_pairs(old, new))


def _pairs(old: ast.AST, new: ast.AST) -> Iterator[tuple[ast.AST, ast.AST]]:
    yield new, old
    if not _has_same_parts(old, new):
        yield from _moved_parts(old, new)
        return
    for name, before in ast.iter_fields(old):
        after = getattr(new, name, None)
        if isinstance(before, ast.AST) and isinstance(after, ast.AST):
            yield from _pairs(before, after)
        elif isinstance(before, list) and isinstance(after, list):
            nodes = ([x for x in each if isinstance(x, ast.AST)] for each in (before, after))
            for one, other in _matched(*nodes):
                yield from _pairs(one, other)


def _has_same_parts(old: ast.AST, new: ast.AST) -> bool:
    """Whether their parts have the same roles. A rewritten call may take them in another order."""
    if isinstance(old, ast.Call) and isinstance(new, ast.Call):
        forms = [(len(x.args), [each.arg for each in x.keywords]) for x in (old, new)]
        is_renamed = [*map(_calls_in, (old, old.func))] == [*map(_calls_in, (new, new.func))]
        return forms[0] == forms[1] and (is_renamed or ast.dump(old.func) == ast.dump(new.func))
    return type(old) is type(new)


def _calls_in(node: ast.AST) -> int:
    return sum(isinstance(each, ast.Call) for each in ast.walk(node))


def _moved_parts(old: ast.AST, new: ast.AST) -> Iterator[tuple[ast.AST, ast.AST]]:
    """Pair the parts of a rewritten expression that it holds unchanged, and only once."""
    before, after = ([(ast.dump(x), x) for x in [*ast.walk(each)][1:]] for each in (old, new))
    counts = Counter(text for text, _ in before), Counter(text for text, _ in after)
    by_text = dict(before)
    for text, node in after:
        if counts[0][text] == counts[1][text] == 1:
            yield from zip(ast.walk(node), ast.walk(by_text[text]))


def _matched(old: Sequence[ast.AST], new: Sequence[ast.AST]) -> Iterator[tuple[ast.AST, ast.AST]]:
    matcher = difflib.SequenceMatcher(None, [*map(ast.dump, old)], [*map(ast.dump, new)], False)
    for _, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        before, after = old[old_start:old_end], [*new[new_start:new_end]]
        if [*map(_role, before)] == [*map(_role, after)]:
            yield from zip(before, after)
            continue
        for node in before:
            alike = [each for each in after if _role(each) == _role(node)]
            scores = [_similarity(node, each) for each in alike]
            if scores and max(scores) >= _LEAST_SIMILARITY:
                best = alike[scores.index(max(scores))]
                after = after[after.index(best) + 1 :]
                yield node, best


def _role(node: ast.AST) -> object:
    return ast.expr if isinstance(node, ast.expr) else (type(node), getattr(node, "name", None))


def _similarity(old: ast.AST, new: ast.AST) -> float:
    return difflib.SequenceMatcher(None, ast.unparse(old), ast.unparse(new), False).quick_ratio()
