"""Each rule's example is rewritten as it says. tests/slow/test_rules_real.py runs them."""

import pytest
from support import examples

from jaxlock.api.edits import applied
from jaxlock.rewrite import rules


@pytest.mark.parametrize("rule", rules.RULES, ids=lambda rule: rule.symbol)
def test_example(rule):
    last, by_line = examples.history(rule)
    assert last, "no line has it, so the rule cannot be tested"
    assert by_line, "no line lacks it"
    *_, newest = by_line.values()
    assert newest.remaining == []
    assert any(each.symbol.name.startswith(rule.symbol) for each in newest.done)
    assert applied(examples.program(rule.before, last), newest.edits).endswith(f"\n{rule.after}\n")


def test_no_symbol_has_two_rules():
    assert len(rules.BY_SYMBOL) == len(rules.RULES)
    assert not rules.BY_SYMBOL.keys() & rules.BY_HAND.keys()
