"""Turns on the settings that cure the known faults of the installed JAX, and stops on a GPU
whose results the installed libraries can corrupt.

jaxlock copies this file into an environment as `jax_plugins.jaxlock_fixes`, which JAX loads just
before it starts a backend. It runs from Python 3.9, with the standard library alone.

The settings go into the options of each compilation, and not into XLA_FLAGS. So a program may
assign that variable, each backend gets only its own settings, they are part of the key of JAX's
compilation cache, and neither TensorFlow nor a child process meets a flag that would abort it.
Releases before 0.4.13 have no such options, and `import_hook` starts another way for them.
"""

from __future__ import annotations

import functools
import importlib
import inspect
import json
import operator
import os
import re
import sys
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

#: With the value 0, no setting is applied.
FIXES_VARIABLE = "JAXLOCK_FIXES"
#: With the value 1, work may run on a GPU that the environment does not support.
OVERRIDE_VARIABLE = "JAXLOCK_ALLOW_FAULTY_GPU"
#: Beside this file, the list of rules. `jaxlock.faults.package` describes their fields.
RULES = "rules.json"

Rule = Mapping[str, Any]

DISABLED_PASSES = "xla_disable_hlo_passes"
_OLD_CLIENTS = ("get_interpreter_client", "get_cpu_client", "get_tfrt_cpu_client")
_COMPARISONS = {
    "==": operator.eq,
    "!=": operator.ne,
    ">=": operator.ge,
    "<=": operator.le,
    ">": operator.gt,
    "<": operator.lt,
}
_CLAUSE = re.compile(r"\s*(==|!=|>=|<=|>|<)\s*(\d+(?:\.\d+)*)(\.\*)?\s*")


def fixes_are_on() -> bool:
    return os.environ.get(FIXES_VARIABLE, "").strip().lower() not in ("0", "off", "false", "no")


def faulty_gpu_is_allowed() -> bool:
    return os.environ.get(OVERRIDE_VARIABLE, "").strip().lower() in ("1", "on", "true", "yes")


def meets(version: str, specifier: str) -> bool:
    """Return whether a version meets a specifier such as `>=12.8,<13.2` or `==9.14.*`.

    A nightly build meets none, since nothing is known of it.
    """
    release = re.fullmatch(r"(\d+(?:\.\d+)*)(\.post\d+)?(\+.*)?", version)
    have = [int(part) for part in release[1].split(".")] if release else []
    for text in specifier.split(","):
        if not (clause := _CLAUSE.fullmatch(text)):
            raise ValueError(f"expected a comparison with a release, such as >=12.8, not {text!r}")
        bound = [int(part) for part in clause[2].split(".")]
        width = len(bound) if clause[3] else max(len(bound), len(have))
        left, right = ((numbers + [0] * width)[:width] for numbers in (have, bound))
        if not _COMPARISONS[clause[1]](left, right):
            return False
    return bool(have)


def matches(
    conditions: Iterable[Mapping[str, str]], version_of: Callable[[str], str | None]
) -> bool:
    """Return whether the packages meet all the specifiers of any one of these tables."""
    return any(
        all(meets(version_of(name) or "", specifier) for name, specifier in table.items())
        for table in conditions
    )


@functools.cache
def _installed_version(package: str) -> str | None:
    if package in ("jax", "jaxlib"):  # some conda builds of these have no metadata
        return str(importlib.import_module(f"{package}.version").__version__)
    from importlib import metadata

    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def _matching_rules() -> list[Rule]:
    """Return the rules for the installed versions, less those that the user has turned off."""
    with open(os.path.join(os.path.dirname(__file__), RULES), encoding="utf-8") as file:
        rules = [rule for rule in json.load(file) if matches(rule["when"], _installed_version)]
    return [x for x in rules if (not faulty_gpu_is_allowed() if "refusal" in x else fixes_are_on())]


def _is_old() -> bool:
    """Whether this jaxlib takes its flags from XLA_FLAGS alone."""
    return meets(_installed_version("jaxlib") or "", "<0.4.13")


def initialize() -> None:
    """Apply the rules that match the installed versions. An upgrade of JAX leaves them behind."""
    rules = [] if _is_old() else _matching_rules()
    for rule in rules:
        for name, value in rule.get("config", {}).items():
            if name.upper() not in os.environ:
                sys.modules["jax"].config.update(name, value)
    if rules := [rule for rule in rules if "flags" in rule or "refusal" in rule]:
        _intercept_compilation(rules)


def initialize_old_release() -> None:
    """Have XLA_FLAGS hold the CPU's fixes just while a client starts, which is when it is read."""
    rules = _matching_rules() if _is_old() else []
    flags = [x for rule in rules if rule["backend"] == "cpu" for x in rule.get("flags", {}).items()]

    def with_flags(start: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        own = os.environ.get("XLA_FLAGS")
        os.environ["XLA_FLAGS"] = as_variable(flags, own or "")
        try:
            return start(*args, **kwargs)
        finally:
            del os.environ["XLA_FLAGS"]
            os.environ.update({} if own is None else {"XLA_FLAGS": own})

    for name in _OLD_CLIENTS if flags else ():
        if start := getattr(extension := sys.modules["jaxlib.xla_extension"], name, None):
            setattr(extension, name, functools.partial(with_flags, start))


def as_variable(flags: Iterable[tuple[str, object]], own: str = "") -> str:
    """Return a value for XLA_FLAGS with these flags, and with the user's own."""
    values: dict[str, str] = {}
    passes = re.findall(rf"--{DISABLED_PASSES}=(\S*)", own)
    for name, value in flags:
        text = str(value).lower() if isinstance(value, bool) else str(value)
        if name == DISABLED_PASSES:
            passes.append(text)
        elif not re.search(rf"--{name}\b", own):
            values[name] = text
    values |= {DISABLED_PASSES: _joined(*passes)} if passes else {}
    others = re.sub(rf"--{DISABLED_PASSES}=\S*", "", own)
    return " ".join([others, *(f"--{name}={text}" for name, text in values.items())]).strip()


def _intercept_compilation(rules: Sequence[Rule]) -> None:
    """Wrap the function through which JAX compiles every program, or finds it in its cache."""
    module: Any = sys.modules.get("jax._src.compiler") or sys.modules["jax._src.dispatch"]
    original = module.compile_or_get_cached
    signature = inspect.signature(original)
    if not {"backend", "compile_options"} <= signature.parameters.keys():
        raise RuntimeError("jaxlock-fixes does not know this JAX, so it does nothing.")

    @functools.wraps(original)
    def compile_or_get_cached(*args: Any, **kwargs: Any) -> Any:
        given = signature.bind(*args, **kwargs).arguments
        backend, devices = given["backend"], given.get("executable_devices")
        if devices is None:
            devices = given["devices"].flat if "devices" in given else backend.local_devices()
        _apply(rules, backend.platform, devices, given["compile_options"])
        return original(*args, **kwargs)

    module.compile_or_get_cached = compile_or_get_cached


def _apply(rules: Iterable[Rule], platform: str, devices: Iterable[Any], options: Any) -> None:
    """Add the rules' flags to the options of one compilation, or refuse its devices."""
    backend = "gpu" if platform == "cuda" else platform
    chips = {_architecture(device) for device in devices} if backend == "gpu" else set()
    for rule in rules:
        lowest, highest = rule.get("architectures", (0, 0))
        on_its_chips = not highest or any(lowest <= chip <= highest for chip in chips)
        if rule["backend"] == backend and on_its_chips:
            if "refusal" in rule:
                raise RuntimeError(rule["refusal"])
            _add_flags(options, rule["flags"], rule["fault"])


def _architecture(device: Any) -> int:
    """Return the compute capability without its dot, or 0 if this JAX does not tell it."""
    found = re.match(r"(\d+)\.(\d)", str(getattr(device, "compute_capability", "")))
    return int(found[1] + found[2]) if found else 0


def _add_flags(options: Any, flags: Mapping[str, Any], fault: str) -> None:
    """Set a fix's flags. If the user gives one of them another value, none is set.

    Half of a fix can make the compiler abort.
    """
    overrides = dict(options.env_option_overrides)
    plain = {name: value for name, value in flags.items() if name != DISABLED_PASSES}
    for name, value in plain.items():
        in_variable = re.findall(rf"--{name}(?:=(\S*))?(?!\S)", os.environ.get("XLA_FLAGS", ""))
        own = overrides.get(name, in_variable[-1] if in_variable else value)
        if str(own).strip("'\"").lower() != str(value).lower():
            warnings.warn(
                f"Your value of {name} replaces jaxlock's fix for the known fault {fault}, which "
                "may then show. `jaxlock list --faults` describes it.",
                stacklevel=1,
            )
            return
    if DISABLED_PASSES in flags and DISABLED_PASSES in overrides:
        overrides[DISABLED_PASSES] = _joined(overrides[DISABLED_PASSES], flags[DISABLED_PASSES])
    elif DISABLED_PASSES in flags:  # many releases abort if a list is among the overrides
        debug = options.executable_build_options.debug_options
        debug.xla_disable_hlo_passes = _joined(debug.xla_disable_hlo_passes, flags[DISABLED_PASSES])
    options.env_option_overrides = [*{**overrides, **plain}.items()]


def _joined(*lists: str) -> str:
    return ",".join(dict.fromkeys(name for each in lists for name in each.split(",") if name))
