"""The site as a whole, in a real headless Chromium. The screenshots go to dist/screenshots."""

import re
import shutil
from dataclasses import replace

import pytest
from support.browser import DOWN, ENTER, ESCAPE, RIGHT, SCREENS, TAB, served
from support.product import ROOT

from jaxlock import compatibility, guests
from jaxlock._util import files
from jaxlock.catalog import Catalog
from jaxlock.compatibility import Failure
from scripts.site import build, libraries, offered
from scripts.site.inputs import Inputs

LINES = Catalog().lines()
MARKUP = '<img src=x onerror="document.title=1"></pre></script><b>bold</b> &amp;'
#: The least contrast of any text against what lies behind it.
LEAST_CONTRAST = """
const light = (colour) => colour.match(/[\\d.]+/g).slice(0, 3).map((x) => x / 255)
  .map((x) => (x <= 0.04045 ? x / 12.92 : ((x + 0.055) / 1.055) ** 2.4))
  .reduce((sum, x, i) => sum + x * [0.2126, 0.7152, 0.0722][i], 0.05);
const behind = (element) => {
  const colour = getComputedStyle(element).backgroundColor;
  return colour.startsWith("rgba") ? behind(element.parentElement) : colour;
};
const hasText = (element) => [...element.childNodes].some((node) => node.data?.trim());
return Math.min(...[...document.querySelectorAll("body *")]
  .filter((element) => element.checkVisibility() && hasText(element))
  .map((element) => light(getComputedStyle(element).color) / light(behind(element)))
  .map((ratio) => Math.max(ratio, 1 / ratio)));
"""
BOX = "return document.querySelector(arguments[0]).getBoundingClientRect().toJSON()"
PROSE = """
const copy = document.querySelector("main").cloneNode(true);
const quoted = copy.querySelectorAll("code, pre, .name, .fault, #known-faults li");
for (const each of quoted) each.remove();
return copy.textContent;
"""
VIEWS = {
    "start": "",
    "libraries": "#install?jax=0.4.30&library=diffrax,equinox&hardware=cuda12-win-64&tool=uv",
    "dead-end": "#install?jax=0.4.38&library=flax&version=0.10.4",
    "matrix": "#matrix",
    "cell": "#matrix?library=optax&line=0.4.30",
    "name": "#names?q=jax.tree_map",
    "faults": "#faults?jax=0.10.2",
    "changes": "#changes?from=0.4.30&to=0.6.2",
}


def is_wider_than_the_screen(page, screen):
    return page.script("return document.documentElement.scrollWidth") > SCREENS[screen][0]


@pytest.mark.parametrize("screen", SCREENS)
@pytest.mark.parametrize("view", VIEWS)
def test_view_is_small_fits_the_screen_and_is_legible(page, website, view, screen):
    page.emulate(*SCREENS[screen])
    website.sent.clear()
    page.visit(VIEWS[view])
    assert 20_000 < sum(website.sent) < 300_000
    asked = page.script("return performance.getEntriesByType('resource').map((x) => x.name)")
    assert all(url.startswith(website.url) for url in asked)
    assert not is_wider_than_the_screen(page, screen)
    own_words = r"(?i)\b(lines?|locks?|locked|recipes?|guests?|holds|smoke|targets?)\b"
    assert re.findall(own_words, page.script(PROSE)) == []
    grounds = set()
    for scheme in ("light", "dark"):
        page.emulate(*SCREENS[screen], scheme)
        grounds.add(page.style("body", "background-color"))
        assert page.script(LEAST_CONTRAST) >= 4.5
        page.screenshot(ROOT / "dist" / "screenshots" / f"{view}-{screen}-{scheme}.png")
    assert len(grounds) == 2


def test_link_with_every_library_is_small_too(page, website):
    page.visit("#install?jax=0.6.2")
    names = {*page.texts("#libraries .tile:not(.unfit)")} - {"jaxopt"}
    website.sent.clear()
    page.visit(f"#install?jax=0.6.2&library={','.join(sorted(names))}&keep=numpy&version=2.2.0")
    assert sum(website.sent) < 300_000
    assert "This mixture was not checked" in page.text("#evidence")


def test_first_screen_says_what_jaxlock_is_and_ends_in_one_command(page, website):
    page.visit()
    assert "jaxlock installs JAX" in page.text(".hero")
    assert "nothing has run on a real GPU, TPU" in page.text(".hero")
    assert page.script(BOX, "#known-faults")["bottom"] < SCREENS["desktop"][1]
    (command,) = page.copy_commands()
    wheel = re.match(rf"pip install {website.url}(\S+\.whl) &&\n", command)[1]
    assert (website.folder / wheel).is_file()
    assert command.endswith(f"jaxlock install env --line {LINES[0]} --target cpu")
    assert page.texts(".elsewhere a") == ["Manual"]
    page.open_document(page.script("return document.querySelector('.hero a').href"))
    assert page.text("h1") == "jaxlock"


def test_first_screen_links_to_the_repository_of_the_build(page, website, tmp_path):
    folder = shutil.copytree(website.folder, tmp_path / "site")
    catalog = folder / "data" / "catalog.js"
    url = "https://example.org/a/b"
    catalog.write_text(catalog.read_text().replace('"repository":null', f'"repository":"{url}"'))
    page.open((folder / "index.html").as_uri())
    assert page.texts(f'a[href="{url}"]') == ["Source", "See the source"]


@pytest.mark.parametrize("screen", SCREENS)
def test_manual_fits_the_screen(page, website, screen):
    page.emulate(*SCREENS[screen])
    for path in sorted((website.folder / "manual").glob("*.html")):
        page.open_document(f"{website.url}manual/{path.name}")
        assert not is_wider_than_the_screen(page, screen), path.name


def test_choices_stay_when_the_view_changes(page):
    page.visit()
    page.pick("device", "cuda12")
    page.pick("library", "equinox")
    shown = page.text("#answer")
    for view in ("matrix", "names", "faults", "changes", "install"):
        page.click(f'.views a[href^="#{view}"]')
        page.wait_for_link(view)
    assert page.text("#answer") == shown


def test_range_that_is_opened_from_a_cuda_answer_leads_back_to_cuda(page):
    page.visit("#install?jax=0.6.2&hardware=cuda12-linux-64")
    page.click('#versions a[href*="library=flax"]')
    page.wait_for_link("matrix")
    page.open(page.url)
    page.click('dialog a[href*="version=0.10.0"]')
    page.wait_for_link("install")
    assert page.text("#answer h2") == "jax 0.6.2 with flax 0.10.0, for CUDA 12 on Linux x86-64"


@pytest.mark.parametrize("opener", ["table", "install"])
def test_back_does_not_open_a_closed_dialog(page, opener):
    page.visit("#install?jax=0.6.2")
    if opener == "table":
        page.click('.views a[href="#matrix"]')
        page.wait_for_link("matrix")
    page.click('main a[href^="#matrix?library=flax&line=0.6.2"]')
    page.wait_for_link("library=flax")
    page.click("dialog button")
    page.wait_until("return !document.querySelector('dialog').open")
    page.back()
    assert page.url.endswith("#install?jax=0.6.2")


def test_history_has_one_entry_for_a_run_of_arrow_keys(page):
    page.visit()
    start = page.steps_in_history()
    page.pick("tool", "uv")
    page.pick("tool", "pip")
    assert page.steps_in_history() == start + 2
    for steps, control, key in ((3, "[name=jax]:checked", RIGHT), (4, "#jax", DOWN)):
        page.script("document.querySelector(arguments[0]).focus()", control)
        page.press(key, key, key)
        assert page.steps_in_history() == start + steps
    page.back()
    assert page.text("#answer h2").startswith(f"jax {LINES[2]} ")


def test_keyboard_alone_does_each_job(page):
    def tab_to(selector):
        for _ in range(45):
            if page.is_focused(selector):
                assert page.style(selector, "outline-style") == "solid"
                return
            page.press(TAB)
        pytest.fail(f"Tab does not reach {selector}")

    page.visit()
    tab_to("[name=device]:checked")
    page.press(RIGHT)
    page.wait_for_link("hardware=cuda")
    tab_to("[value=clu]")
    page.press(" ")
    page.wait_for_link("library=clu")
    tab_to(".command button")
    page.visit("#matrix")
    tab_to('.matrix a[tabindex="0"]')
    page.press(RIGHT, DOWN, ENTER)
    page.wait_for_link(f"library=dm-haiku&line={LINES[1]}")
    assert page.is_focused("dialog[open] *")
    page.press(ESCAPE)
    page.wait_until("return document.activeElement.matches('.matrix a')")
    page.visit("#names")
    tab_to("#name")
    page.press(*"jnp.product", ENTER)
    page.wait_for_link("q=jax.numpy.product")
    page.visit("#faults")
    tab_to("[name=jax]:checked")
    page.press(RIGHT)
    page.wait_for_link(f"jax={LINES[1]}")
    page.visit("#changes")
    tab_to("#from")
    page.press(DOWN)
    page.wait_for_link("from=")


def test_matrix_shows_every_line_with_its_headings_in_view(page):
    page.visit("#matrix")
    width, height = SCREENS["desktop"]
    assert page.texts(".matrix thead th")[1:] == LINES
    assert page.script(BOX, ".matrix thead th:last-child")["right"] <= width
    boxes = "return [...document.querySelectorAll('[data-name]')].map((x) => x.getBoundingClientRect().bottom)"  # noqa: E501
    assert sum(bottom <= height for bottom in page.script(boxes)) >= 15
    page.script("scrollTo(0, document.body.scrollHeight)")
    assert page.script(BOX, ".matrix thead th")["top"] == pytest.approx(0, abs=3)
    page.emulate(*SCREENS["phone"])
    page.script("document.querySelector('.matrix').scrollTo(500, 300)")
    frame = page.script(BOX, ".matrix")
    assert page.script(BOX, ".matrix thead th")["top"] == pytest.approx(frame["top"], abs=3)
    assert page.script(BOX, "[data-name] th")["left"] == pytest.approx(frame["left"], abs=3)


def test_matrix_filter(page):
    page.visit("#matrix")
    page.paste("#filter", "Flax, equi")
    page.open(page.url)
    assert page.texts("[data-name]:not([hidden]) th") == ["flax", "equinox"]
    page.paste("#filter", "pandas")
    assert "No tested library matches" in page.text(".notice")


def test_cell_opens_the_error_beyond_its_edge(page):
    flax = compatibility.read("0.4.38").libraries["flax"]
    guest = guests.read("0.4.30").guests["equinox"]
    for name, line, found in (("flax", "0.4.38", flax), ("equinox", "0.4.30", guest)):
        page.visit("#matrix")
        cell = f'.matrix a[href="#matrix?library={name}&line={line}"]'
        page.click(cell)
        page.wait_for_link(name)
        assert page.texts("dialog[open] pre")[0] == found.failed[found.after].error
        page.open(page.url)
        assert page.text("dialog[open] h2") == f"{name} with jax {line}"
        page.click("dialog button")
        assert page.is_focused(cell)


def test_links_of_the_manual_and_earlier_ones_work(page):
    shown = re.findall(r"`(#\w+\?\S+)`", (ROOT / "docs" / "site.md").read_text("utf-8"))
    earlier = "#install?jax=0.4.30&library=equinox&hardware=cuda12-linux-64&tool=uv"
    assert len(shown) >= 5
    for link in [*shown, earlier, "#install?library=flax&version=0.8.0", "#install?tool=colab"]:
        page.visit(link)
        assert page.texts("[role=alert], .stop") == [], link
        assert page.texts(".command, dialog[open], .use, .totals"), link


def test_page_needs_no_server(page, website):
    page.open(f"{(website.folder / 'index.html').as_uri()}#install?tool=uv")
    assert f"-r {website.folder}/files/{LINES[0]}/cpu/requirements.txt" in page.copy_commands()[0]
    page.open(f"{(website.folder / 'index.html').as_uri()}#names?q=jax.tree_map")
    assert "0.5.3" in page.text(".use")


@pytest.mark.parametrize(
    "link",
    [
        "#{}",
        "#install?jax={}",
        "#install?hardware={}",
        "#install?library=flax&version={}",
        "#matrix?library={}",
        "#faults?jax={}",
        "#changes?from={}",
    ],
)
def test_bad_link_is_named_as_text(page, link):
    page.visit(link.format("%3Cb%3Ex"))
    assert re.search("“(<b>|%3Cb%3E)x”", page.text(".notice, .problem"))
    assert page.texts("main b") == []


def test_error_in_the_data_is_shown_as_text(page, website, tmp_path):
    page.emulate(*SCREENS["phone"])
    failed = {"2.0": Failure(MARKUP, MARKUP + "x" * 300)}
    results = {"equinox": guests.Result("2.0", "2026-01-01", "", "1.0", failed=failed)}
    table = replace(guests.read(LINES[0]), guests=results)
    files.write_text(guests.path_of(LINES[0], "cpu", tmp_path / "guests"), table.dumps())
    folder = shutil.copytree(website.folder, tmp_path / "site")
    inputs = replace(Inputs.find(ROOT), guests=tmp_path / "guests")
    for name, value in libraries.data(libraries.read(inputs, offered.read(inputs))).items():
        files.write_text(folder / "data" / f"{name}.js", build.script(name, value))
    with served(folder) as server:
        for view in ("matrix?line={}&", "install?jax={}&version=2.0&"):
            page.open(f"{server.url}#{view.format(LINES[0])}library=equinox")
            assert page.text(".failure pre") == failed["2.0"].error
            assert page.texts("main img, main b, main script") == []
            assert not is_wider_than_the_screen(page, "phone")
