"""The tables of the releases between the lines."""

import itertools
from collections import Counter

from packaging.version import Version

from jaxlock.catalog import Catalog
from scripts.docs.figures import table


def summary(catalog: Catalog) -> str:
    recipes = [*map(catalog.shelf.recipe, catalog.shelf.releases())]
    kinds = Counter(bool(recipe.request.from_conda) for recipe in recipes)
    size = sum(len(path.read_text("utf-8")) for path in catalog.shelf.folder.glob("*.json"))
    return (
        f"Beside the {len(catalog.lines())} lines there are {len(recipes)} such releases: "
        f"{kinds[False]} with PyPI's jaxlib and {kinds[True]} with conda-forge's.\n"
        f"{sum(not recipe.defects for recipe in recipes)} of them pass the smoke tests with no "
        f"defect. Together they take {size / 1000:.0f} KB.\n"
    )


def findings(catalog: Catalog) -> str:
    """Return the holds and defects, with one row for the releases that share one."""
    releases: dict[tuple[str, str, str], list[str]] = {}
    for jax in catalog.shelf.releases():
        recipe = catalog.shelf.recipe(jax)
        found = [(f"needs `{x.requirement}`", x.check, x.error) for x in recipe.holds]
        found += (("has a defect", test, error) for test, error in recipe.defects.items())
        for what, test, error in found:
            cells = what, f"`{test.partition('::')[2]}`", "`" + error.replace("`", "'") + "`"
            releases.setdefault(cells, []).append(jax)
    rows = (
        [", ".join(names), *(x.replace("|", "\\|") for x in cells)]
        for cells, names in releases.items()
    )
    return table(["Releases", "Finding", "Test", "Error"], rows)


def unavailable(catalog: Catalog) -> str:
    reasons, runs = catalog.shelf.unavailable(), dict[str, list[str]]()
    every = sorted({*reasons, *catalog.releases()}, key=Version)
    for reason, group in itertools.groupby(every, reasons.get):
        first, *others = group
        if reason:
            runs.setdefault(reason, []).append(f"{first} to {others[-1]}" if others else first)
    return table(["Releases", "Why"], ([", ".join(names), why] for why, names in runs.items()))
