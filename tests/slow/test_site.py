"""The site's three jobs in a real headless Chromium. The screenshots go to dist/screenshots."""

import shutil
from dataclasses import replace

import pytest
from support.browser import DOWN, ENTER, ESCAPE, RIGHT, TAB, served
from support.product import ROOT

from jaxlock import compatibility, guests
from jaxlock._util import files
from jaxlock.catalog import Catalog
from jaxlock.compatibility import Failure
from scripts.site import build, libraries
from scripts.site.inputs import Inputs

SCREENS = {"desktop": (1280, 1000), "phone": (360, 780)}
CURRENT = Catalog().lines()[0]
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
VIEWS = {
    "start": "",
    "guest": "#install?jax=0.4.30&library=equinox&hardware=cuda12-linux-64&tool=uv",
    "kept": "#install?library=flax&version=0.8.0",
    "matrix": "#matrix",
    "cell": "#matrix?library=flax&line=0.4.38",
    "name": "#names?q=jax.tree_map",
}


@pytest.fixture(params=SCREENS)
def page(chromium, request):
    chromium.emulate(*SCREENS[request.param])
    chromium.screen = request.param
    yield chromium
    assert chromium.errors() == []


def is_wider_than_the_screen(page):
    return page.script("return document.documentElement.scrollWidth") > SCREENS[page.screen][0]


def test_choose_a_release_and_hardware_and_copy_the_command(page, website):
    page.open(website.url)
    assert page.text("#answer h2") == f"jax {CURRENT}, for CPU on Linux x86-64"
    page.choose("jax", "0.6.2")
    page.choose("hardware", "cuda12-linux-64")
    flax = Catalog().record("0.6.2", "cuda12").first.versions["flax"]
    assert f"flax\t{flax}\t" in page.text("#versions")
    level = Catalog().evidence("0.6.2", "cuda12").platforms["linux-64"].level
    assert page.text(".proof").startswith(level)
    assert ("It has not run on a real GPU." in page.text(".proof")) == (level != "ran")
    listed = f"{website.url}files/0.6.2/cuda12/requirements.txt"
    expected = {
        "jaxlock": "jaxlock install env --line 0.6.2 --target cuda12",
        "pixi": "pixi install -m lockfiles/0.6.2 -e cuda",
        "uv": f"uv pip install --python env --no-deps -r {listed}",
        "pip": f"-m pip install --no-deps -r {listed}",
        "colab": "%pip install -r ",
    }
    for tool, command in expected.items():
        page.click(f'input[value="{tool}"]')
        assert command in page.copy_commands()[-1]
    shown = page.text("#answer")
    page.open(page.url)
    assert page.text("#answer") == shown.replace("Copied", "Copy")


def test_keep_a_librarys_version(page, website):
    page.open(website.url)
    page.choose("library", "flax")
    page.type("#version", "==0.8.0")
    page.wait_for_link("0.8.0")
    spans = {line: compatibility.read(line).libraries["flax"] for line in Catalog().lines()}
    newest = next(line for line, span in spans.items() if "0.8.0" in span.installable)
    assert page.text("#answer h2").startswith(f"jax {newest} with flax 0.8.0")
    page.choose("jax", CURRENT)
    assert page.text("#commands:not([hidden])") == ""
    assert f"Take jax {newest}" in page.text("#verdict")
    page.back()
    assert "--with flax==0.8.0" in page.text("#commands")


def test_guest_is_offered_in_its_measured_release(page, website):
    page.open(f"{website.url}#install?jax=0.4.30")
    page.click('#guests th a[href*="library=equinox"]')
    page.wait_for_link("library=equinox")
    version = guests.read("0.4.30").guests["equinox"].version
    assert f"equinox {version} passed its test" in page.text("#verdict")
    assert f"jaxlock add --python env equinox=={version}" in page.text("#commands")


def test_cell_opens_the_error_beyond_its_edge(page, website):
    page.open(website.url)
    page.click('nav a[href="#matrix"]')
    page.wait_for_link("matrix")
    assert page.texts(".matrix thead th")[1:] == Catalog().lines()
    for name in ("border-top-style", "font-style"):
        assert page.style(".matrix .passed", name) != page.style(".matrix .inferred", name)
    assert page.text(".matrix .passed")[0] != page.text(".matrix .inferred")[0]
    flax, guest = (
        compatibility.read("0.4.38").libraries["flax"],
        guests.read("0.4.30").guests["equinox"],
    )
    for name, line, found in (("flax", "0.4.38", flax), ("equinox", "0.4.30", guest)):
        cell = f'.matrix a[href="#matrix?library={name}&line={line}"]'
        page.script(
            "document.querySelector(arguments[0]).scrollIntoView({block: 'center', inline: 'end'})",
            cell,
        )
        page.click(cell)
        page.wait_for_link(name)
        assert page.texts("dialog[open] pre")[0] == found.failed[found.after].error
        page.open(page.url)
        assert page.text("dialog[open] h2") == f"{name} on jax {line}"
        page.click("dialog button")
        assert page.is_focused(cell)


@pytest.mark.parametrize(
    "typed",
    [
        "jax.tree_map",
        " JAX.Tree_Map(f, x) ",
        "from jax import tree_map",
        "AttributeError: module 'jax' has no attribute 'tree_map'",
    ],
)
def test_search_for_a_name(page, website, typed):
    page.open(f"{website.url}#names")
    page.type("#name", typed + ENTER)
    page.wait_until("return document.querySelector('#history')")
    for _ in ("as typed", "from its link"):
        assert page.text("#answer h2") == "jax.tree_map"
        assert "jax 0.1.1 to 0.5.3" in page.text("#history dd")
        assert "jax.tree_util.tree_map" in page.text(".advice")
        page.open(page.url)


def test_keyboard_alone_does_each_job(page, website):
    def tab_to(selector):
        for _ in range(20):
            if page.is_focused(selector):
                assert page.style(selector, "outline-style") == "solid"
                return
            page.press(TAB)
        pytest.fail(f"Tab does not reach {selector}")

    page.open(website.url)
    tab_to("#jax")
    page.press(DOWN, DOWN)
    page.wait_for_link(f"jax={Catalog().lines()[1]}")
    tab_to("input:checked")
    page.press(RIGHT)
    page.wait_for_link("tool=pixi")
    tab_to(".step button")
    page.open(f"{website.url}#matrix")
    tab_to('.matrix a[tabindex="0"]')
    page.press(RIGHT, ENTER)
    page.wait_for_link(f"line={Catalog().lines()[1]}")
    assert page.is_focused("dialog[open] *")
    page.press(ESCAPE)
    assert page.is_focused(".matrix a")
    page.open(f"{website.url}#names")
    tab_to("#name")
    page.press(*"jnp.product", ENTER)
    page.wait_for_link("q=jnp.product")
    assert page.text("#answer h2") == "jax.numpy.product"


@pytest.mark.parametrize("view", VIEWS)
def test_view_is_small_fits_the_screen_and_is_legible(page, website, view):
    website.sent.clear()
    page.open(website.url + VIEWS[view])
    assert 20_000 < sum(website.sent) < 300_000
    asked = page.script("return performance.getEntriesByType('resource').map((x) => x.name)")
    assert all(url.startswith(website.url) for url in asked)
    assert not is_wider_than_the_screen(page)
    grounds = set()
    for scheme in ("light", "dark"):
        page.emulate(*SCREENS[page.screen], scheme)
        grounds.add(page.style("body", "background-color"))
        assert page.script(LEAST_CONTRAST) >= 4.5
        page.screenshot(ROOT / "dist" / "screenshots" / f"{view}-{page.screen}-{scheme}.png")
    assert len(grounds) == 2


def test_page_needs_no_server(page, website):
    page.open(f"{(website.folder / 'index.html').as_uri()}#install?tool=uv")
    assert f"-r {website.folder}/files/{CURRENT}/cpu/requirements.txt" in page.text("#commands")
    page.open(f"{(website.folder / 'index.html').as_uri()}#names?q=jax.tree_map")
    assert "0.5.3" in page.text("#history")


def test_every_release_hardware_and_library_gives_an_answer(page, website):
    page.open(website.url)
    walk = """
    const { releases, hardware, libraries } = Data.catalog;
    const choices = [
      ...releases.flatMap((x) => hardware.map((h) => ({ jax: x.version, hardware: h.id }))),
      ...Data.lines.flatMap((x) => libraries.map((l) => ({ jax: x.version, library: l.name }))),
    ];
    return (async () => {
      const odd = [];
      for (const [i, choice] of choices.entries()) {
        const tool = Commands.tools[(i + arguments[0]) % Commands.tools.length];
        (await InstallView.answer(new URLSearchParams({ ...choice, tool })))();
        const text = document.querySelector("#answer").textContent;
        if (/undefined|\\bnull\\b|NaN|\\[object|is not here/.test(text)) odd.push(choice);
      }
      return odd;
    })();
    """
    assert page.script(walk, [*SCREENS].index(page.screen)) == []


@pytest.mark.parametrize(
    "link", ["#{}", "#install?jax={}", "#install?library=flax&version={}", "#matrix?library={}"]
)
def test_bad_link_is_named_as_text(page, website, link):
    page.open(website.url + link.format("%3Cb%3Ex"))
    assert "b" in page.text(".notice").partition("“")[2]
    assert page.texts("main b") == []


def test_error_in_the_data_is_shown_as_text(page, website, tmp_path):
    failed = {"2.0": Failure(MARKUP, MARKUP + "x" * 300)}
    results = {"equinox": guests.Result("2.0", "2026-01-01", "", "1.0", failed=failed)}
    table = replace(guests.read(CURRENT), guests=results)
    files.write_text(guests.path_of(CURRENT, "cpu", tmp_path / "guests"), table.dumps())
    folder = shutil.copytree(website.folder, tmp_path / "site")
    inputs = replace(Inputs.find(ROOT), guests=tmp_path / "guests")
    for name, value in libraries.data(libraries.read(inputs)).items():
        files.write_text(folder / "data" / f"{name}.js", build.script(name, value))
    with served(folder) as server:
        for view in ("matrix?line={}&", "install?jax={}&version=2.0&"):
            page.open(f"{server.url}#{view.format(CURRENT)}library=equinox")
            assert page.text(".failure pre") == failed["2.0"].error
            assert page.texts("main img, main b, main script") == []
            assert not is_wider_than_the_screen(page)
