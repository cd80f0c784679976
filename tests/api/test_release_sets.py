"""Each operation on a set of releases agrees with the same on a set of positions."""

import ast

from hypothesis import given
from hypothesis import strategies as st
from support.product import ROOT

from jaxlock.api import release_sets

POSITIONS = st.sets(st.integers(0, 40), min_size=1)


def packed(positions):
    return sum(2**position for position in positions)


@given(POSITIONS, POSITIONS)
def test_operations(one, other):
    a, b = packed(one), packed(other)
    assert release_sets.oldest(a) == packed({min(one)})
    assert release_sets.newest(a) == packed({max(one)})
    assert release_sets.is_single(a) == (len(one) == 1)
    assert release_sets.without(a, b) == packed(one - other)
    assert release_sets.older_than(a, b) == packed(x for x in one if x < min(other))
    assert release_sets.newer_than(a, b) == packed(x for x in one if x > max(other))
    assert release_sets.previous(a) == packed({min(one) - 1} - {-1})
    assert release_sets.following(a) == packed({max(one) + 1})
    assert release_sets.ends_later(a, b) == (max(one ^ other, default=None) in one)
    nearest = min(abs(min(one) - end) for end in (min(other), max(other)))
    assert release_sets.distance(packed({min(one)}), b) == nearest


def test_runs():
    assert release_sets.runs(packed({0, 1, 4, 6, 7})) == [*map(packed, ({0, 1}, {4}, {6, 7}))]


def test_no_other_package_takes_a_set_apart():
    def is_arithmetic(node):
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.LShift | ast.RShift):
            return not isinstance(node.left, ast.Constant) or not isinstance(
                node.right, ast.Constant
            )
        is_method = isinstance(node, ast.Attribute) and node.attr in ("bit_length", "bit_count")
        return is_method or isinstance(node, ast.Invert)

    paths = (path for path in ROOT.glob("src/jaxlock/**/*.py") if path.parent.name != "api")
    found = [x.name for x in paths if any(map(is_arithmetic, ast.walk(ast.parse(x.read_text()))))]
    assert found == []
