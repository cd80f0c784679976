"""The site's views "Faults" and "Changes" say of a release what the package does."""

import pytest

from jaxlock import api, faults
from jaxlock.catalog import Catalog
from jaxlock.measured import changes, xla_flags


@pytest.mark.parametrize("release", ["0.10.2", "0.7.2", "0.4.35", "0.2.18"])
def test_faults_of_a_release_come_with_their_cures(page, release):
    page.visit(f"#faults?jax={release}")
    cases = faults.in_versions({"jax": release})
    assert page.text("#answer h2").startswith(f"jax {release} has {len(cases) or 'no'} known fault")
    shown = page.texts("#on-cpu .fault")
    assert len(shown) == len(cases)
    for case in cases:
        (item,) = (text for text in shown if case.fault.entry.summary in text)
        assert ("has a cure" in item) == bool(case.fix)
    variables = faults.as_variables(case.fix for case in cases if case.fix)
    expected = [f"export {name}='{value}'" for name, value in variables.items()]
    assert [line.strip() for line in page.texts("#on-cpu .command code")] == expected


def test_reported_faults_are_not_called_reproduced(page):
    page.visit("#faults?jax=0.10.2")
    assert "We have not run them on a GPU" in page.text("#on-gpu")


def test_release_that_was_not_measured_is_not_called_safe(page):
    page.visit("#faults?jax=0.4.8")
    assert page.text("#answer h2") == "Not known"
    page.click(".notice a")
    page.wait_until("return document.querySelector('#overview')")


@pytest.mark.parametrize(
    ("old", "new"),
    [("0.4.30", "0.6.2"), ("0.2.18", "0.12.1"), ("0.4.35", "0.4.36"), ("0.7.2", "0.9.2")],
)
def test_changed_results_are_those_of_the_package(page, old, new):
    page.visit(f"#changes?from={old}&to={new}")
    ends = [Catalog().outline(release).first.python_packages for release in (old, new)]
    ends = [each | {"jax": release} for each, release in zip(ends, (old, new), strict=True)]
    between = [change for change in changes.load().values() if change.lies_between(*ends)]
    for card, alters in (("#numbers", True), ("#behaviour", False)):
        own = [change for change in between if change.alters_results == alters]
        assert len(page.texts(f"{card} .change")) == len({id(x.row or x) for x in own})
        text = page.text(card)
        assert [x.name for x in own if (x.concerns[0] if x.row else x.summary) not in text] == []


def test_removed_names_and_flags(page):
    page.visit("#changes?from=0.4.30&to=0.10.2")
    linked = "return [...document.querySelectorAll(arguments[0])].map((x) => decodeURIComponent(x.hash.slice(9)))"  # noqa: E501
    names, index = page.script(linked, "#names a"), api.load()
    assert {"jax.tree_map", "jax.random.shuffle"} <= {*names}
    for symbol in (index.name(name) for name in names if not name.startswith("jax.Array.")):
        assert symbol.has & index.bit("0.4.30"), symbol.name
        assert symbol.lacks & index.bit("0.10.2"), symbol.name
    assert "jax.numpy.clip(a_max=)" in page.script(linked, "#arguments a")
    flags = page.script(linked, "#flags a")
    assert "--xla_gpu_graph_level" in flags
    assert all(xla_flags.refusal(f"{flag}=0", "0.10.2") for flag in flags)
    page.click("#other-names summary")
    page.wait_until("return document.querySelector('#other-names a')")
    page.paste("#filter", "jnp.clip")
    assert page.texts("#answer a.name") == ["clip(a=)", "clip(a_max=)", "clip(a_min=)"]
    page.click("#answer a.name")
    page.wait_for_link("names")
    assert "removed" in page.text(".use .bar")


def test_changes_in_the_other_order_or_of_one_release(page):
    page.visit("#changes?from=0.6.2&to=0.4.30")
    assert page.text("#answer h2").startswith("From jax 0.4.30 to 0.6.2")
    page.choose("from", "0.4.30")
    assert page.text("#answer") == "Choose two different releases"
