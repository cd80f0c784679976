"""Runs uv with the given sources, and with none of the machine's own settings."""

import contextlib
import datetime
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from jaxlock._util import places, process
from jaxlock._util.cache import cache_dir, scratch_dir
from jaxlock._util.console import say, waiting
from jaxlock.errors import JaxlockError, redact
from jaxlock.errors.credentials import has_secret_beyond_login, urls
from jaxlock.registry import sources as registries
from jaxlock.resolve import messages, network

_LASTING = {"cache-control": {"files": "max-age=365000000, immutable"}}
#: The setting for the system's certificate store, once an index has been found to need it.
_system_certificates: dict[str, str] = {}


def era_options(cutoff: datetime.date | str | None, undated: Iterable[str] = ()) -> list[str]:
    """Return the options that hide releases after a date, also from a build's tools.

    uv also hides every file that has no upload date, unless its package is exempt as `=false`.
    """
    if not cutoff:
        return []
    end = datetime.date.fromisoformat(str(cutoff)) + datetime.timedelta(days=1)
    exempt = (f"--exclude-newer-package={name}=false" for name in undated)
    return [f"--exclude-newer={end}T00:00:00Z", *exempt]


def run(
    arguments: Sequence[str | Path],
    sources: registries.Sources,
    *,
    check: bool = False,
    on_line: process.OnLine | None = None,
    keep_open: Sequence[int] = (),
    lasting: bool = False,
    listed: Iterable[str] = (),
    main_index_only: bool = False,
) -> process.Finished:
    """Run uv. Settings go through variables, since other users can read a command line.

    `lasting` is for a call that may build. Where an index does not say that its files never
    change, uv would build each source release again. `listed` has the requirements that uv reads
    from a file.
    """
    several = bool(sources.order) and not main_index_only
    settings, logins = _all_indexes(sources) if several else (_main_index(sources, lasting), {})
    given = [*map(str, arguments), *listed]
    reads_index = "--no-index" not in given and given[0] != "cache" and "uninstall" not in given
    is_online = reads_index and "--offline" not in given
    # uv's cache keeps each URL, less only its login.
    private = any(map(has_secret_beyond_login, given)) or (reads_index and has_token(sources))
    with contextlib.ExitStack() as stack:
        if settings:
            import tomli_w

            config = stack.enter_context(scratch_dir()) / "uv.toml"
            config.touch(0o600)
            config.write_text(tomli_w.dumps(settings), "utf-8")
            arguments = [f"--config-file={config}", *arguments]
        cache = cache_dir()
        if private:
            (cache := stack.enter_context(scratch_dir()) / "private").mkdir(0o700)
        command = [registries.uv_program(), "--no-config", "--color=never", *arguments]
        env = _variables(sources, cache / places.UV_CACHE) | logins
        if several:
            env.pop("UV_DEFAULT_INDEX", None)
        if is_online and not on_line:
            stack.enter_context(waiting("uv, which is downloading or building,", after=10))

        def start(env: dict[str, str]) -> process.Finished:
            watching = network.watching_the_index(sources)
            with watching if is_online else contextlib.nullcontext() as over:
                return process.run(
                    command,
                    env=env,
                    check=False,
                    on_line=on_line,
                    keep_open=keep_open,
                    abandon=over,
                )

        finished = start(env | _system_certificates)
        # uv trusts either its own authorities or the system's, and pip trusts both.
        if finished.status and "UnknownIssuer" in finished.output and not _system_certificates:
            finished = start(env | {"UV_SYSTEM_CERTS": "1"})
            _system_certificates.update({} if finished.status else {"UV_SYSTEM_CERTS": "1"})
    if finished.status:
        if is_online:
            finished = network.missing_login(finished, given, sources) or finished
        # Callers cut the output up, and some store a piece of it in the lock.
        finished = replace(finished, output=redact(finished.output))
    if check and finished.status:
        raise JaxlockError(f"uv failed:\n{finished.tail()}")
    return finished


def build(
    attempt: Callable[[list[str]], process.Finished],
    cutoff: str | None,
    undated: Iterable[str] = (),
) -> process.Finished:
    """Try a build with today's tools and, if that fails, with those of a cutoff."""
    finished = attempt([])
    return (with_older_tools(attempt, cutoff, undated) or finished) if finished.status else finished


def with_older_tools(
    attempt: Callable[[list[str]], process.Finished],
    cutoff: str | None,
    undated: Iterable[str] = (),
) -> process.Finished | None:
    """Repeat a failed build with the tools of a cutoff. Returns None if that cannot be tried."""
    if not cutoff:
        return None
    finished = attempt(era_options(cutoff, undated))
    if finished.status and (tools := sorted(messages.undated(finished.output))):
        say(
            f"warning: a build failed, and cannot be tried with the tools of {cutoff}, "
            f"since the index gives no upload dates for {', '.join(tools)}"
        )
        return None
    return finished


def has_token(sources: registries.Sources) -> bool:
    """Whether the URL of an index has a token, so that uv must cache nothing that it serves."""
    named = filter(None, (*sources.indexes, *sources.find_links))
    return any(urls.for_export(x) != urls.without_login(x) for x in named if x.startswith("http"))


def _with_login(index: str) -> str:
    """Return the URL with its login from netrc.

    uv itself looks there only after an error status, which a login page does not have.
    """
    parts = urlsplit(index)
    if "@" in parts.netloc or not parts.hostname:
        return index
    from requests.utils import get_netrc_auth

    if not (login := get_netrc_auth(index)):
        return index
    user, password = (quote(each, safe="") for each in login)
    return parts._replace(netloc=f"{user}:{password}@{parts.netloc}").geturl()


def _main_index(sources: registries.Sources, lasting: bool) -> dict[str, Any]:
    first = next(iter(sources.index_addresses()), "") if lasting else ""
    entry = {"url": urls.without_login(first), "default": True, **_LASTING}
    return {"index": [entry]} if first.startswith("http") else {}


def _all_indexes(sources: registries.Sources) -> tuple[dict[str, Any], dict[str, str]]:
    """Return uv's settings for every place in order, and the variables that hold their logins."""
    from jaxlock.registry.places import answering

    entries, links, logins = list[dict[str, Any]](), [], dict[str, str]()
    for number, place in enumerate(answering(sources)):
        parts = urlsplit(_with_login(place.address or ""))
        if place.flat and place.optional:
            links.append(parts.geturl())
            continue
        address = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
        entries.append({"name": f"place{number}", "url": address, **_LASTING})
        if place.flat:
            entries[-1]["format"] = "flat"
        elif place != sources.main_place():  # some answer 403 for every package that they lack
            entries[-1]["ignore-error-codes"] = [403]
        for key, value in (("USERNAME", parts.username), ("PASSWORD", parts.password)):
            logins |= {f"UV_INDEX_PLACE{number}_{key}": unquote(value)} if value else {}
    if entries:
        entries[-1]["default"] = True  # which uv tries last
    strategy = "unsafe-best-match" if sources.best_match else "first-index"
    settings = {"index": entries, "find-links": links, "index-strategy": strategy}
    return settings | ({} if entries else {"no-index": True}), logins


def install_into(
    folder: Path,
    requirements: Iterable[str],
    python: str | Path,
    sources: registries.Sources,
    *,
    check: bool = False,
) -> process.Finished:
    """Install these packages, and none of their dependencies, into a plain folder."""
    command = ["pip", "install", "--no-deps", f"--python={python}", f"--target={folder}"]
    return run([*command, *build_options(sources), "--", *requirements], sources, check=check)


def build_options(sources: registries.Sources) -> list[str]:
    """Return the options that keep uv from building what the user has forbidden."""
    exceptions = sources.build_anyway if sources.no_build else ()
    forbidden = (f"--only-binary={name}" for name in sources.no_build)
    return [*forbidden, *(f"--no-binary={name}" for name in exceptions if name != ":all:")]


def _variables(sources: registries.Sources, cache: Path) -> dict[str, str]:
    transport = sources.for_wheels
    settings = {
        "UV_CACHE_DIR": str(cache),
        # Each connection looks its host up, and at uv's own 50 a resolver may drop some for 5 s.
        "UV_CONCURRENT_DOWNLOADS": os.environ.get("UV_CONCURRENT_DOWNLOADS", "16"),
        "UV_PYTHON_DOWNLOADS": "never",  # they would come from a host that is not the user's
        "UV_NO_GITHUB_FAST_PATH": "1",  # it would go around the mirror in git's own settings
        "UV_NO_WRAP": "1",  # a secret that is broken over two lines cannot be recognised
        "UV_DEFAULT_INDEX": next((x and _with_login(x) for x in sources.indexes), None),
        "UV_INSECURE_HOST": " ".join(transport.insecure_hosts),
        "SSL_CERT_DIR" if os.path.isdir(transport.cert or "") else "SSL_CERT_FILE": transport.cert,
        "SSL_CLIENT_CERT": transport.client_cert,
        "HTTP_PROXY": transport.proxy,
        "HTTPS_PROXY": transport.proxy,
    }
    return registries.without_uv_settings() | {k: v for k, v in settings.items() if v}
