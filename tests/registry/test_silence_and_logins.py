"""An index that never answers, and a login page in place of what was asked for."""

import socket
import threading
import time

import pytest
from support import product
from support.mirror import LOGIN_PAGE

from jaxlock._util import console
from jaxlock.errors import JaxlockError
from jaxlock.project.solve import conda
from jaxlock.registry import fetch, http, index, places, sources
from jaxlock.registry.releases import System
from jaxlock.resolve import messages, network, uv
from jaxlock.resolve.messages import Conflict
from jaxlock.resolve.resolver import Resolver


@pytest.fixture
def stalled(mirror, monkeypatch):
    monkeypatch.setattr(http, "_TIMEOUT", 1)
    mirror.flowing.clear()
    yield mirror
    mirror.flowing.set()


def answer_with(mirror, page, where=""):
    usual = mirror.page
    mirror.page = lambda path, as_json: page if where in path else usual(path, as_json)
    mirror.speaks_json = False


def resolve(*requirements):
    return Resolver(System("3.12", product.HERE), sources.configured()).resolve(requirements)


def test_silence_is_reported_within_seconds_and_ends_the_command(jaxlock, project, stalled):
    start = time.monotonic()
    said = jaxlock("init", status=1, env={"UV_HTTP_TIMEOUT": "6"})
    assert f"still waiting for {stalled.host} after" in said
    assert "did not answer and timed out" in said
    assert time.monotonic() - start < 40


def test_a_silent_index_is_waited_for_only_once(stalled):
    configured = sources.configured()
    for name in ("a", "b", "c"):
        with pytest.raises(http.Stalled):
            places.links(name, configured)
    assert len(stalled.requests) == 1


def test_a_server_that_accepts_no_connection(home, monkeypatch):
    monkeypatch.setattr(http, "_TIMEOUT", 1)
    with socket.create_server(("127.0.0.1", 0), backlog=0) as server:
        address = server.getsockname()
        # This one fills the queue.
        with socket.create_connection(address), pytest.raises(http.Stalled):
            http.Client(sources.Transport()).size(f"http://127.0.0.1:{address[1]}/x")


def test_uv_is_not_left_to_wait_for_a_silent_index(stalled, monkeypatch):
    monkeypatch.setattr(network, "_PATIENCE", 0.1)
    with pytest.raises(http.Stalled, match=stalled.host):
        resolve("flax")


def test_rattler_is_not_left_to_wait_for_a_silent_channel(stalled):
    with pytest.raises(http.Stalled):
        conda.has("jax", "1.0", System("3.12", product.HERE), sources.configured())


def test_threads_report_one_wait_once(capsys):
    def wait():
        with console.waiting("the server", after=0.6):
            time.sleep(0.9)

    threads = [threading.Thread(target=wait) for _ in range(4)]
    for step in (threading.Thread.start, threading.Thread.join):
        [*map(step, threads)]
    assert capsys.readouterr().err == "  still waiting for the server after 1 s\n"


@pytest.mark.parametrize("command", [["init"], ["install", "env", "--target", "cpu"]])
def test_login_page_is_named(jaxlock, project, mirror, command):
    answer_with(mirror, LOGIN_PAGE, "/simple/")
    said = jaxlock(*command, status=1)
    assert ("answered with a login page" in said, "~/.netrc" in said) == (True, True)


def test_login_page_in_place_of_a_file(mirror):
    answer_with(mirror, LOGIN_PAGE, ".whl")
    with pytest.raises(http.LoginWanted):
        fetch.fetch([product.WHEELS["flax"].package], sources.configured())


@pytest.mark.parametrize("how", ["page", "401"])
def test_login_is_named_through_uv(mirror, how):
    """Only a dependency asks for it, so that nothing but uv looks there."""
    if how == "page":
        answer_with(mirror, LOGIN_PAGE, "/jaxlib/")
    else:
        mirror.errors["jaxlib"] = 401
    with pytest.raises(JaxlockError, match="wants a login") as raised:
        resolve("flax")
    assert not isinstance(raised.value, Conflict)
    assert raised.value.tip == http.LOGIN_TIP


def test_login_page_at_a_requirements_url(mirror, tmp_path):
    answer_with(mirror, LOGIN_PAGE)
    wanted = f"x @ {mirror.address}/x-1.0-py3-none-any.whl"
    command = ["pip", "install", f"--target={tmp_path / 'x'}", wanted]
    failed = uv.run(command, sources.configured())
    assert f"cannot get {mirror.address}/x-1.0-py3-none-any.whl" in failed.output
    cause = messages.fetch_failure(failed)
    assert cause.startswith("the server wants a login")
    assert mirror.host not in cause  # it is stored in the lock


def test_an_empty_page_is_no_login_page(mirror):
    answer_with(mirror, b"<h1>Links for flask-login</h1><a href='..'>Up</a>")
    page = index.project_page(mirror.index, "flask-login")
    assert len(index.links(places.client(sources.configured()), page)) == 1
    with pytest.raises(Conflict):
        resolve("flask-login")
