"""A wheel's metadata is read wherever its index allows, and the wheel is never taken for it."""

from dataclasses import replace

import pytest
from support import product

from jaxlock._util import cache, files
from jaxlock.registry import fetch, http, index, releases, sources, store

WHEEL = product.WHEELS["jaxlib"]


def link():
    return releases.look_up("jaxlib", sources.configured())["1.2.3"].wheels[0]


def name_in(wheel):
    return releases.metadata(wheel, sources.configured())["Name"]


@pytest.mark.parametrize("query", ["", "?signature=abc"])
def test_metadata_that_is_advertised(mirror, query):
    found = link()
    mirror.requests.clear()
    assert name_in(replace(found, address=found.address + query)) == "jaxlib"
    assert [path.rpartition(".whl")[2] for path, _ in mirror.requests] == [f".metadata{query}"]


@pytest.mark.parametrize("serves_ranges", [True, False])
def test_metadata_that_is_not_advertised_is_not_asked_for(mirror, serves_ranges):
    mirror.speaks_json, mirror.serves_ranges = False, serves_ranges
    assert name_in(link()) == "jaxlib"
    assert not mirror.was_asked_for(".metadata")
    assert all(span for path, span in mirror.requests if path.endswith(".whl"))


def test_an_answer_that_is_not_metadata(mirror, monkeypatch):
    page = mirror.page
    monkeypatch.setattr(
        mirror, "page", lambda path, form: page(path.removesuffix(".metadata"), form)
    )
    assert name_in(link()) == "jaxlib"


def test_a_wheel_that_was_cached_as_metadata_is_replaced(mirror):
    kept = cache.cache_dir() / "metadata" / f"{WHEEL.package.sha256}.txt"
    files.write_text(kept, WHEEL.data.decode(errors="replace"))
    assert name_in(link()) == "jaxlib"
    assert kept.stat().st_size < 1000


def test_a_page_with_a_base_address(tmp_path):
    page = '<base href="http://files.test/a/"><a href="x-1-py3-none-any.whl" data-core-metadata>'
    (tmp_path / "index.html").write_text(page)
    (found,) = index.links(None, tmp_path.as_uri())
    assert (found.address, found.has_metadata) == ("http://files.test/a/x-1-py3-none-any.whl", True)


@pytest.mark.parametrize("status", [400, 405, 416, 501])
@pytest.mark.parametrize("refused", ["suffix", "suffix HEAD", "range", "range HEAD"])
def test_a_server_that_refuses_ranges_or_head(mirror, refused, status):
    mirror.speaks_json, mirror.serves_ranges = False, True
    mirror.refuses = dict.fromkeys(refused.split(), status)
    assert name_in(link()) == "jaxlib"
    _, last_span = mirror.requests[-1]
    assert bool(last_span) == ("suffix" in refused)
    assert releases.locked("jaxlib", "1.2.3", link(), sources.configured()).size == len(WHEEL.data)


def test_a_broken_download_starts_again_where_ranges_are_refused(mirror):
    mirror.refuses, mirror.drops = {"range": 416}, {WHEEL.package.filename: 1}
    fetch.fetch([WHEEL.package], sources.configured())
    assert store.path(WHEEL.package).read_bytes() == WHEEL.data


@pytest.mark.parametrize("how", ["page", "redirect"])
def test_a_login_page_is_taken_for_neither_metadata_nor_a_size(mirror, how):
    mirror.speaks_json, mirror.login, mirror.guarded, mirror.asks_by = False, "a:b", "/store/", how
    with pytest.raises(http.LoginWanted):
        name_in(link())
    with pytest.raises(http.LoginWanted):
        releases.locked("jaxlib", "1.2.3", link(), sources.configured())
