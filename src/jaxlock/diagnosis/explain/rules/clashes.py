"""Two packages that do not fit together, for any packages: one uses what the other lacks.

These rules come last, so they get only what the indexes and the table of known failures cannot
date. The one that uses a name is the caller, and the one that lacks it is the provider.
"""

import re
import sys
from collections.abc import Iterator
from dataclasses import replace

from jaxlock._util.versions import allows
from jaxlock.diagnosis.explain import frames
from jaxlock.diagnosis.explain.event import Event, owner, rule, whose
from jaxlock.diagnosis.explain.frames import Frame
from jaxlock.diagnosis.finding import Finding
from jaxlock.diagnosis.fix import DOCTOR, REPAIR
from jaxlock.libraries import INDEXED

#: The names by which code customarily imports a module.
_ALIASES = {"np": "numpy", "onp": "numpy", "sp": "scipy", "pd": "pandas", "xr": "xarray"}
_ALIASES |= {"plt": "matplotlib", "sns": "seaborn", "az": "arviz", "pm": "pymc", "pt": "pytensor"}
_ALIASES |= {"tf": "tensorflow", "tfp": "tensorflow_probability", "tfds": "tensorflow_datasets"}
_ALIASES |= {"sc": "scanpy", "ad": "anndata", "mjx": "mujoco.mjx", "eqx": "equinox", "hk": "haiku"}
_ALIASES |= {"nnx": "flax", "ocp": "orbax.checkpoint", "dfx": "diffrax", "wp": "warp"}
#: A missing attribute of one of these means a wrong value, and not another release of its class.
_PLAIN_VALUES = re.compile(
    r"NoneType|bool|int\d*|float\d*|str|bytes|list|tuple|dict|set|function|method|generator|type"
    r"|Namespace|(\w+\.)*(ndarray|float\d+|int\d+|Array|ArrayImpl|DeviceArray|ShapedArray|\w*Tracer)"
)
_CALLED = r"(?<![\w.<>])((?:[\w<>]+\.)*[\w<>]+)\(\)"
_JAX = ("jax", "jaxlib")
#: People state these versions whatever has failed.
_OF_ALL = (*_JAX, "numpy", "scipy")


@rule(
    "cannot import name|has no attribute|No module named",
    r"cannot import name '(\w+)' from '([\w.]+)'|module '([\w.]+)' has no attribute '(\w+)'"
    r"|No module named '([\w.]+)\.(\w+)'",
    role="fallback",
)
def missing_name(event: Event, found: re.Match[str]) -> Iterator[Finding]:
    module, name = found[2] or found[3] or found[5], found[1] or found[4] or found[6]
    root, symbol, frame = module.partition(".")[0], f"{module}.{name}", event.last
    caller, provider = owner(frame), event.distribution_of(symbol if found[6] else module)
    if "partially initialized" in event.line or not provider:
        return
    if root in sys.stdlib_module_names:
        yield _of_python(event, symbol)
    elif caller == provider or (not caller and _is_in_checkout(event, root)):
        yield _within_one_package(event, provider, symbol)
    else:
        finding = _clash(event, frame, provider, f"uses {symbol}", symbol)
        if event.installed and not found[6]:
            moved = (file for _, file in event.installed.defining(name, [provider]))
            finding = finding.with_ways(*[f"It is now defined in {x}." for x in moved][:1])
        # A file of the user's may shadow the provider, and a submodule may lack its import.
        is_shadowed = re.search(r"\((?![^()]*-packages)[^()]*(\.py|unknown location)\)", event.line)
        is_submodule = found[3] and re.search(rf"[/\\]{root}[/\\]{name}\b", event.near)
        is_doubtful = is_shadowed or is_submodule
        yield replace(finding, severity="error") if caller and not is_doubtful else finding


@rule(
    "unexpected keyword|invalid keyword|no keyword arg|nrecognized keyword|nknown keyword",
    rf"(?:{_CALLED}:? )?(?:got an? (?:unexpected|invalid)|[Uu]n(?:recognized|known|expected))"
    r" keyword arguments?(?:\(s\))?(?: passed to (\w+))?:? [{\[(]?['\"`]?(\w+)",
    role="fallback",
)
def refused_keyword(event: Event, found: re.Match[str]) -> Iterator[Finding]:
    function, keyword = found[1] or found[2] or "a function", found[3]
    outside = [x for x in event.frames if x.can_be_a_caller]
    last = outside[-1] if outside else None
    outer = next((x for x in reversed(outside) if x.package != owner(last)), None)
    frame = next((x for x in reversed(outside) if re.search(rf"\b{keyword} ?=", x.source)), None)
    is_shown = bool(frame)
    if not frame and last and _only_passes_on(event, last, function, keyword):
        frame = outer
    frame = frame or last
    provider = owner(last) if owner(last) != owner(frame) else _provider(event, frame, function)
    called = (
        function.rpartition("<locals>.")[2].removesuffix(".__init__").replace("__init__", "a class")
    )
    if provider not in _JAX:
        finding = _clash(event, frame, provider, f"passes {keyword}= to {called}")
        is_open = not is_shown and not provider and owner(last) and outer
        source = owner(outer) or "your own code"
        way = f"If the keyword comes from {source}, {owner(last)} no longer takes it."
        yield finding.with_ways(way if is_open else None)


def _only_passes_on(event: Event, frame: Frame, function: str, keyword: str) -> bool:
    """Whether a package got a keyword from its caller. An inner function is seldom another's."""
    if event.installed and frame.package and not event.installed.mentions(frame, keyword):
        return True
    return "**" in frame.source or "raise " in frame.source or "<locals>" in function


@rule(
    "required positional arg|required keyword-only arg|positional argument|got multiple values"
    "|incompatible function arguments|incompatible constructor arguments",
    rf"{_CALLED}:? (missing \d+ required [\w -]+: .*|takes .* positional arguments? but \d+.*"
    r"|got multiple values for .*|incompatible \w+ arguments)",
    role="fallback",
)
def refused_arguments(event: Event, found: re.Match[str]) -> Iterator[Finding]:
    """Only a library's own call counts: a user's is more often a slip, and so is a callback."""
    frame = event.last
    is_passed_on = frame and re.search(r"\*\w*args|\b(f|fn|fun|func|\w+_fn)\(", frame.source)
    if frame and frame.package and not is_passed_on and not frame.in_jax:
        provider = _provider(event, frame, found[1])
        if provider not in _JAX:
            yield _clash(event, frame, provider, f'makes a call that fails with "{found[0][:200]}"')


@rule(
    "has no attribute",
    r"(?:'([\w.]+)' object|type object '([\w.]+)') has no attribute '(\w+)",
    role="fallback",
)
def missing_member(event: Event, found: re.Match[str]) -> Iterator[Finding]:
    kind, frame = found[1] or found[2], event.last
    if _PLAIN_VALUES.fullmatch(kind):
        return
    if not frame:  # with no traceback, nothing shows whose class it is
        yield _of_an_unknown_class(kind, found[3])
        return
    provider = event.distribution_of(kind) if "." in kind else _provider(event, frame, kind)
    below = event.frames[event.frames.index(frame) + 1 :]  # the class's own `__getattr__`
    provider = provider or next(filter(None, map(owner, below)), None)
    if frame.package or provider:
        symbol = f"{kind.rpartition('.')[2]}.{found[3]}"
        other = f"If the {kind} is one that you passed, check that it is of the right class."
        yield _clash(event, frame, provider, f"uses {symbol}").with_ways(other)


@rule(
    "instantiate abstract class",
    r"instantiate abstract class (\w+) with.*methods? (.*)",
    role="fallback",
)
def new_abstract_method(event: Event, found: re.Match[str]) -> Iterator[Finding]:
    if owner(frame := event.last):
        does = f"makes a {found[1]} without {found[2][:100]}, which its base class requires"
        yield _clash(event, frame, None, does)


def _provider(event: Event, frame: Frame | None, qualified: str) -> str | None:
    """Return the distribution of a function or class, if the log or the source shows it."""
    parts = [
        each for each in qualified.split(".") if each not in ("__init__", "__new__", "__call__")
    ]
    name, source, caller = (
        next(iter(parts), r"[A-Z]\w*"),
        frame.source if frame else "",
        owner(frame),
    )
    if written := re.search(rf"(?<![\w.])(\w+)((?:\.\w+)*)\.{name}\b", source):
        module = _ALIASES.get(written[1], written[1]) + written[2]
        seen = {*map(owner, event.frames), *event.stated, *INDEXED, *_JAX}
        package = "jax" if written[1] in ("jnp", "lax") else event.distribution_of(module)
        if written[1] in _ALIASES or package in seen or frames.distribution_of(written[1]):
            return package if package != caller else None
    if event.installed and caller and parts:
        among = {
            caller,
            *event.installed.stack.demands(caller),
            *event.installed.stack.optional(caller),
        }
        defining = {package for package, _ in event.installed.defining(name, among - {*_JAX})}
        return defining.pop() if len(defining) == 1 and caller not in defining else None
    return None


def _clash(
    event: Event, frame: Frame | None, provider: str | None, does: str, symbol: str | None = None
) -> Finding:
    caller = owner(frame)
    finding = Finding("warning", "third_party_skew", "", caller, symbol, remedy=REPAIR)
    if not provider or provider == caller:
        return _with_an_unnamed_package(finding, event, frame, does)
    opening = (
        f"{whose(frame)} {does}, which does not work with the installed {event.named(provider)}."
    )
    if caller and (declared := _by_the_metadata(finding, event, caller, provider)):
        return replace(declared, message=f"{opening} {declared.message}")
    if not caller:
        message = (
            f"{opening} Unless that is a mistake, it was written for another version of {provider}."
        )
        stated = [x for x in event.setting.versions if x not in (provider, "python", *_OF_ALL)]
        if not frame and 0 < len(stated) <= 2:
            message += f" That code may be in {' or '.join(map(event.named, stated))}."
        return replace(finding, message=message).with_ways(
            f"If the code is older than this {provider}, that was removed or renamed: downgrade "
            f"to an older {provider}, or update the code.",
            f"If the code is newer, upgrade {provider}. Check the spelling too.",
        )
    # An installer enforces the oldest release that a package needs, but few declare a newest.
    message = (
        f"{opening} Most likely {provider} is too new for {event.named(caller)}, and has removed, "
        "renamed or changed it."
    )
    return replace(finding, message=message).with_ways(
        f"Upgrade {caller}, or pin an older {provider}: downgrade {provider} to a release of about "
        f"the same date as this {caller}.",
        f"If {caller} is the newer of the two, {provider} is too old instead: upgrade {provider}.",
    )


def _by_the_metadata(finding: Finding, event: Event, caller: str, provider: str) -> Finding | None:
    """Return the finding where the caller's metadata rules out the installed provider."""
    if not event.installed or not (version := event.stated.get(provider)):
        return None
    stack = event.installed.stack
    required = stack.demands(caller).get(provider)
    bounds = [("", required)] if required else []
    for extra, bound in (*bounds, *stack.optional(caller).get(provider, ())):
        if not allows(bound, version):
            under = (
                f", under its extra {extra}, which an installer ignores unless asked"
                if extra
                else ""
            )
            message = f"{event.named(caller)} requires {provider}{bound}{under}."
            return replace(finding, severity="error", message=message).fixed_by(
                f"{provider}{bound}"
            )
    return None


def _with_an_unnamed_package(
    finding: Finding, event: Event, frame: Frame | None, does: str
) -> Finding:
    if not (caller := owner(frame)):
        message = (
            f"{whose(frame)} {does}, which does not take it. Unless that is a mistake, the code "
            "was written for another version of the package that it calls."
        )
        return replace(finding, message=message).with_ways(
            "If the argument was removed or renamed, update the code or downgrade that package.",
            "If the argument is new, upgrade that package.",
        )
    message = (
        f"{whose(frame)} {does}. Most likely {event.named(caller)} was written for another version "
        "of the package that it calls there, and that one is too new for it."
    )
    return replace(finding, message=message).with_ways(
        f"Upgrade {caller}, or downgrade its dependencies to the versions of its release date.",
        f"If {caller} is recent, upgrade the package that it calls instead.",
    )


def _of_an_unknown_class(kind: str, name: str) -> Finding:
    message = (
        f"The code uses {name}, which this {kind} does not have. If {kind} is a library's class, "
        "the code was probably written for another version of that library."
    )
    return Finding("warning", "third_party_skew", message, remedy=REPAIR).with_ways(
        f"If {name} was removed or renamed, update the code or downgrade that library.",
        f"If it is new, upgrade that library. If {kind} is your own class, check the spelling.",
    )


def _is_in_checkout(event: Event, root: str) -> bool:
    """Whether a module's source is in the user's folders, by the message's path or the frames'."""
    if path := re.search(r"\(([^()]*\.py)\)", event.line):
        return "-packages" not in path[1] and f"{root}/" in path[1].replace("\\", "/") + "/"
    return bool(
        event.last
        and f"/{root}/" in event.last.path
        and not any((each.inside or "").startswith(f"{root}/") for each in event.frames)
    )


def _within_one_package(event: Event, package: str, symbol: str) -> Finding:
    message = f"{package} does not find its own {symbol}, so its files may be from two versions."
    ways = (
        "If it was changed while Python ran, as in a notebook, restart Python.",
        f"Otherwise upgrade or reinstall {package}, and remove any second copy of it.",
    )
    return Finding(
        "warning", "broken_install", message, owner(event.last), remedy=DOCTOR, ways=ways
    )


def _of_python(event: Event, symbol: str) -> Finding:
    python, caller = f"Python {event.python}" if event.python else "this Python", owner(event.last)
    message = (
        f"{whose(event.last)} uses {symbol}, which the standard library of {python} does not have. "
        "Most likely it was written for another version of Python."
    )
    return Finding("warning", "third_party_skew", message, caller, symbol).with_ways(
        "If the name is new, use a newer Python" + (f", or downgrade {caller}." if caller else "."),
        "If it was removed, use an older Python" + (f", or upgrade {caller}." if caller else "."),
    )
