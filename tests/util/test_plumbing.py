"""Text files, the cache folder and progress."""

import io
import sys
import threading

import platformdirs.macos
import pytest
from tqdm import TMonitor

from jaxlock._util import cache, files
from jaxlock._util.console import Progress
from jaxlock.errors import UsageError

ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_text_is_the_same_however_it_was_saved(tmp_path, encoding, ending):
    text = "jax  # caf\xe9, \u65e5\u672c\n"
    (tmp_path / "file").write_bytes(text.replace("\n", ending).encode(encoding))
    assert files.read_text(tmp_path / "file") == text


def test_settings_in_a_code_page_are_refused_and_not_guessed(tmp_path):
    (tmp_path / "pip.conf").write_bytes("password = caf\xe9".encode("cp1252"))
    with pytest.raises(UsageError, match="is not UTF-8 text"):
        files.read_text(tmp_path / "pip.conf")


@pytest.mark.skipif(sys.platform != "linux", reason="the folders are those of Linux")
def test_cache_folder(home, monkeypatch):
    assert cache.cache_dir() == home / ".cache" / "jaxlock"
    monkeypatch.setenv("XDG_CACHE_HOME", str(home / "xdg"))
    assert cache.cache_dir() == home / "xdg" / "jaxlock"
    monkeypatch.setenv("JAXLOCK_CACHE_DIR", "mine")
    assert cache.cache_dir() == home.parent / "work" / "mine"


def test_cache_folder_is_the_one_that_platformdirs_gives(home, monkeypatch):
    assert cache.cache_dir() == platformdirs.user_cache_path("jaxlock", False, opinion=False)
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(platformdirs, "PlatformDirs", platformdirs.macos.MacOS)
    (home / ".cache" / "jaxlock").mkdir(parents=True)
    assert cache.cache_dir() == home / "Library" / "Caches" / "jaxlock"


def run_progress(label):
    with Progress(label, 1000) as progress:
        for _ in range(120):  # a download that starts again goes past the total
            progress.advance(10, "jaxlib.whl")


def test_log_gets_a_line_for_each_tenth(capsys):
    run_progress("wheels")
    assert capsys.readouterr() == (
        "",
        "".join(f"  wheels {percent:3d}%, jaxlib.whl\n" for percent in range(10, 101, 10)),
    )
    run_progress(None)
    assert capsys.readouterr() == ("", "")


def test_terminal_gets_one_bar_that_is_cleared(monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    run_progress("wheels")
    assert terminal.getvalue().startswith("\rwheels:")
    assert "\n" not in terminal.getvalue()
    assert not terminal.getvalue().split("\r")[-2].strip()


def test_no_monitor_can_make_a_slow_download_flood_the_log(capsys):
    with Progress("wheels", 1000) as progress:
        progress.advance(1, "jaxlib.whl")
        assert not [each for each in threading.enumerate() if isinstance(each, TMonitor)]
