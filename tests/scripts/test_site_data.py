"""The site's data says what the package says. The slow tests have the page itself."""

import json
import posixpath
import re

import pytest
from support.product import ROOT

from jaxlock import api, compatibility, guests
from jaxlock._util import swap
from jaxlock.catalog import Catalog
from jaxlock.errors import UsageError, handled
from scripts.site import build, names, output
from scripts.site.__main__ import main, repository_url
from scripts.site.inputs import Inputs


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    (wheel := tmp_path_factory.mktemp("wheel") / "jaxlock-0-py3-none-any.whl").touch()
    return build.site(Inputs.find(ROOT), "https://example.org/a/b", wheel)


def data(site, name):
    return json.loads(site[f"data/{name}.js"].partition(",")[2].removesuffix(");\n"))


def test_data_is_that_of_the_locks_and_the_measurements(site):
    catalog, rows = Catalog(), {(x["name"], x["target"]): x["cells"] for x in data(site, "matrix")}
    for line in catalog.lines():
        for target in catalog.targets(line):
            shown = data(site, f"releases/{line}")["hardware"][f"{target}-linux-64"]
            locked = catalog.record(line, target).on("linux-64").python_packages
            assert shown["versions"].items() <= locked.items()
            level = catalog.evidence(line, target).platforms["linux-64"].level
            assert shown["proofs"][0]["level"] == level
            table = guests.read(line, target)
            for name, result in table.guests.items() if table else ():
                assert rows[name, target][line]["newest"] == result.version
                if result.after:
                    error = data(site, f"errors/{name}/{line}-{target}")[result.after]["error"]
                    assert error == result.failed[result.after].error
        for name, span in compatibility.read(line).libraries.items():
            cell = rows[name, "cpu"][line]
            assert {cell["oldest"], cell["newest"]} <= {*span.installable}

    shards = (data(site, x[5:-3]) for x in site if re.fullmatch(r"data/names/\d+\.js", x))
    (row,) = (row for shard in shards for row in shard if row[0] == "jax.tree_map")
    states = "".join(state * int(times) for state, times in re.findall(r"(\D)(\d+)", row[2]))
    index = api.load()
    having = [x.version for x, state in zip(index.releases, states, strict=True) if state in "hw"]
    assert (having[0], having[-1]) == index.span(index.name("jax.tree_map"))
    assert names.key("jax.tree_map") == "treemap"

    # The page may name no host, and has no way to turn text into markup.
    page = "".join(text for path, text in site.items() if re.fullmatch(r"[\w-]+\.(?!svg)\w+", path))
    assert not re.search(r"https?://|innerHTML|outerHTML|insertAdjacentHTML|eval\(", page)
    downloads = (swap.as_bytes(text) for path, text in site.items() if path[:6] == "files/")
    assert not any(b"://" in content for content in downloads)


def test_manual_has_every_page_and_no_broken_link(site):
    pages = {path: text for path, text in site.items() if re.fullmatch(r"manual/[\w-]+.html", path)}
    assert len(pages) == len([*ROOT.glob("docs/*.md")]) + 1
    for path, text in pages.items():
        assert '<a href="https://example.org/a/b">' in text
        assert "generated:" not in text
        for link, anchor in re.findall(r'(?:href|src)="(?!https:)([^"#]*)#?([^"]*)"', text):
            target = posixpath.normpath(f"manual/{link}") if link else path
            assert target in site, (path, link)
            assert not anchor or target == "index.html" or f'id="{anchor}"' in site[target]


def test_build_replaces_only_an_earlier_build(tmp_path):
    folder = tmp_path / "site"
    output.write(folder, {"index.html": "one", "data/old.js": ""})
    output.write(folder, {"index.html": "two"})
    assert sorted(path.name for path in folder.rglob("*")) == ["index.html", output.LISTING]
    (folder / "CNAME").write_text("mine")
    with pytest.raises(UsageError, match="CNAME is not part of the site"):
        output.write(folder, {"index.html": "three"})
    assert (folder / "index.html").read_text() == "two"


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--output", "."], "is not a site that this task built"),
        (["--output", "notes.txt"], "is a file"),
        (["--output", ""], "name is empty"),
        (["--output=new", "--repository=https://me:secret@example.org/a/b"], "not a plain https"),
        (["--output=new", "--repository=https://example.org/a/b;reboot"], "not a plain https"),
    ],
)
def test_bad_input(tmp_path, monkeypatch, capsys, arguments, said):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    assert handled(lambda: main(arguments)) == 2
    printed = capsys.readouterr().err
    assert said in printed
    assert "secret" not in printed
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_repository_comes_from_the_workflow():
    variables = {"GITHUB_REPOSITORY": "a/b", "GITHUB_SERVER_URL": "https://example.org"}
    assert repository_url(None, variables) == "https://example.org/a/b"
    assert repository_url(None, {}) is None
