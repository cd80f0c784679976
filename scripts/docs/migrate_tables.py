"""The tables of docs/migrate.md, from the rules and the changes of behaviour."""

from jaxlock import api
from jaxlock.rewrite import rules
from jaxlock.rewrite.behaviours import BEHAVIOURS, Behaviour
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
    if not each.option:
        return each.instead or "There is none."
    index = api.load()
    last = index.span(index.listed("options", each.option.partition("=")[0]))[1]
    until = f", before {each.ended}" if each.ended else f", up to {last}" if last else ""
    return f"`{each.option}`{until}"


def behaviours() -> str:
    rows = ([x.change, f"{x.package} {x.since}", _way_back(x)] for x in BEHAVIOURS)
    return table(["Change", "From", "Way back"], rows)
