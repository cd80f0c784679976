"""The tables of docs/migrate.md, from the rules and the changes of behaviour."""

from jaxlock.measured.changes import Behaviour
from jaxlock.rewrite import rules
from jaxlock.rewrite.behaviours import BEHAVIOURS
from jaxlock.rewrite.rules.kinds import Keyword, Rename, Rule
from scripts.docs.figures import table


def _becomes(rule: Rule) -> tuple[str, str]:
    """Return what is shared with its neighbours in a row, and what sets it apart."""
    module, _, name = rule.symbol.partition("(")[0].rpartition(".")
    if isinstance(rule, Rename):
        new_module, _, new_name = rule.to.rpartition(".")
        if new_name == name and new_module:
            return f"the same in `{new_module}`", name
        return f"`{rule.replacement}`", name
    own = rule.symbol.removeprefix(f"{module}.")
    if isinstance(rule, Keyword) and rule.position is not None and rule.to:
        return f"a positional argument, or `{rule.to}=`", own
    is_words = rule.replacement.startswith(("a positional", "a small", "nothing", "keywords"))
    return rule.replacement if is_words else f"`{rule.replacement}`", own


def rewrites() -> str:
    groups: dict[tuple[str, str], list[str]] = {}
    for rule in rules.RULES:
        module = rule.symbol.partition("(")[0].rpartition(".")[0]
        becomes, name = _becomes(rule)
        groups.setdefault((f"`{module}`" if module else "an option", becomes), []).append(name)
    rows = (
        [module, ", ".join(f"`{name}`" for name in names), becomes]
        for (module, becomes), names in sorted(groups.items(), key=lambda group: group[0][0])
    )
    return table(["In", "Removed", "Becomes"], rows)


def _way_back(each: Behaviour) -> str:
    if each.undo:
        ways = (
            f"`{x.wrap.format('x') or x.keyword or x.rename}`" if not x.helper else "a small helper"
            for x in each.undo
        )
        return f"`migrate` writes {' or '.join(ways)}."
    if not each.option:
        return each.advice or "There is none."
    return ", ".join(filter(None, [f"`{each.setting}`", each.option_limit()]))


def behaviours() -> str:
    rows = ([x.summary, f"{x.package} {x.since}", _way_back(x)] for x in BEHAVIOURS if not x.row)
    return table(["Change", "From", "Way back"], rows)
