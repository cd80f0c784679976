"""Says whether a jaxlib refuses a flag in XLA_FLAGS, why, and what takes the flag's place."""

import difflib
import re
from dataclasses import dataclass
from typing import Literal

from packaging.version import Version

from jaxlock._util.versions import release_of
from jaxlock.measured import flag_table

VARIABLE = "XLA_FLAGS"

#: Flags that have a new name and take the same values. Unless a comment gives another source,
#: both names stand for the same numbered field of `DebugOptions` in xla.proto.
RENAMED = {
    "xla_cpu_use_mkl_dnn": "xla_cpu_use_onednn",
    "xla_experimental_ignore_channel_id": "xla_ignore_channel_id",
    "xla_gpu_cuda_graph_capture_threshold": "xla_gpu_graph_min_graph_size",
    "xla_gpu_cuda_graph_enable_concurrent_region": "xla_gpu_graph_enable_concurrent_region",
    "xla_gpu_cuda_graph_instantiation_threshold": "xla_gpu_graph_num_runs_to_instantiate",
    "xla_gpu_dump_autotuned_triton_fusions": "xla_gpu_dump_autotuned_gemm_fusions",
    "xla_gpu_enable_address_computation_fusion": "xla_gpu_enable_dynamic_slice_fusion",
    "xla_gpu_enable_data_parallel_collective_optimizer": "xla_gpu_enable_pipelined_all_reduce",
    # https://github.com/NVIDIA/JAX-Toolbox/pull/827
    "xla_gpu_simplify_all_fp_conversions": "xla_allow_excess_precision",
}
#: Settings that other flags express. The levels are those of `setter_for_xla_gpu_graph_level` in
#: XLA's debug_options_flags.cc.
REPLACED = {
    "--xla_gpu_cuda_graph_level=0": "--xla_gpu_enable_command_buffer=",
    "--xla_gpu_graph_level=0": "--xla_gpu_enable_command_buffer=",
    "--xla_gpu_graph_level=1": "--xla_gpu_enable_command_buffer=FUSION",
    "--xla_gpu_graph_level=2": "--xla_gpu_enable_command_buffer=FUSION,CUBLAS",
    "--xla_gpu_graph_level=3": "--xla_gpu_enable_command_buffer=FUSION,CUBLAS,CUDNN",
}

_AFFECTS_RESULTS = re.compile(
    r"determinis|precision|fast_math|fast_min_max|ftz|fp_conversions|bf16|tf32|conv_math|_rng"
)
_OF_LIBTPU = ("xla_tpu_", "xla_jf_", "xla_sc_")
_FORMS = {
    "bool": ("true or false", r"(?i)true|false|0|1"),
    "int": ("an integer", r"[-+]?\d+"),
    "float": ("a number", r"(?i)[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|nan)"),
}
#: A value with one of these is filled in when the program runs, so it cannot be judged.
_COMPUTED = re.compile(r"[${%`]")
_FLAG = re.compile(r"""-[\w-]*=(?:"(?:\\.|[^"\\])*"|'[^']*')|\S+""")

Cause = Literal["removed", "too_new", "value", "libtpu", "misspelt", "never_seen"]


@dataclass(frozen=True)
class Refusal:
    name: str
    """Without its dashes."""
    cause: Cause
    reason: str
    """The cause, as a sentence."""
    jaxlibs: tuple[str, ...] = ()
    """The measured releases that accept the flag as it is written, oldest first."""
    replacement: str | None = None
    """What to write in its place. It is certain, unless the cause is `misspelt`."""

    @property
    def affects_results(self) -> bool:
        return bool(_AFFECTS_RESULTS.search(self.name))


def split(value: str) -> list[str]:
    """Return the flags in a value of XLA_FLAGS. XLA reads no further than the first other word."""
    words = _FLAG.findall(value)
    return words[: next((i for i, word in enumerate(words) if word[0] != "-"), None)]


def named_as_unknown(log: str) -> list[str]:
    """Return the flags that XLA's abort lists. Older releases go on after two spaces."""
    listed = re.search(rf"Unknown flags? in {VARIABLE}: (.*)", log)
    return split(listed[1].partition("  ")[0]) if listed else []


def name_of(flag: str) -> str:
    return flag.partition("=")[0].lstrip("-")


def is_measured(jaxlib: str) -> bool:
    """Whether the index has this release. A build with a local version, as for CUDA, counts."""
    return jaxlib.partition("+")[0] in flag_table.read().jaxlibs


def refusal(flag: str, jaxlib: str) -> Refusal | None:
    """Return why a jaxlib refuses a flag, or None if it accepts it or was not measured."""
    if not is_measured(jaxlib) or _accepts(jaxlib.partition("+")[0], flag):
        return None
    return explained(flag, jaxlib)


def explained(flag: str, jaxlib: str | None) -> Refusal:
    """Return why a flag is refused that is known to be. The jaxlib may be any, or unknown."""
    table, name = flag_table.read(), name_of(flag)
    history, newest = table.history(name), table.jaxlibs[-1]
    having = tuple(each for each in history if _accepts(each, flag))
    if jaxlib and jaxlib.partition("+")[0] in having:  # so it is not the one that refused the flag
        jaxlib = None
    here = jaxlib.partition("+")[0] if jaxlib and is_measured(jaxlib) else newest
    if not history or not flag.startswith(f"--{name}"):
        return _unknown(flag, here)
    if here in history and here not in having:
        reason = f"In jaxlib {here}, --{name} takes {_in_words(history[here])}."
        return Refusal(name, "value", reason, having, _with_known_values(flag, history[here]))
    first, last = min(history, key=Version), max(history, key=Version)
    reason = f"--{name} exists in {_releases(first, last)}."
    if (release_of(jaxlib) < Version(last)) if jaxlib else last == newest:
        return Refusal(name, "too_new", reason, having)
    return Refusal(name, "removed", reason, having, _successor(flag, here))


def _unknown(flag: str, jaxlib: str) -> Refusal:
    """Return the refusal of a flag that no measured jaxlib has."""
    table, name = flag_table.read(), name_of(flag)
    if name.startswith(_OF_LIBTPU):
        reason = f"--{name} is a flag of libtpu, which {VARIABLE} does not accept."
        return Refusal(name, "libtpu", reason)
    written, equals, value = flag.partition("=")
    reason = f"No jaxlib that was measured has the flag {written}."
    for near in difflib.get_close_matches(name.replace("-", "_"), table.flags, 1, 0.93):
        if jaxlib in table.history(near):
            return Refusal(name, "misspelt", reason, replacement=f"--{near}{equals}{value}")
    return Refusal(name, "never_seen", reason)


def _releases(first: str, last: str) -> str:
    jaxlibs = flag_table.read().jaxlibs
    if last == jaxlibs[-1]:
        return f"jaxlib {first} and later"
    if first == jaxlibs[0]:
        return f"jaxlib up to {last}"
    return f"jaxlib {first}" if first == last else f"jaxlib {first} to {last}"


def _in_words(takes: str) -> str:
    if takes in _FORMS:
        return _FORMS[takes][0]
    return "a value after `=`" if takes == "text" else f"one of {takes.replace('|', ', ')}"


def _accepts(jaxlib: str, flag: str) -> bool:
    written, equals, value = flag.partition("=")
    history = flag_table.read().history(written.removeprefix("--"))
    if not written.startswith("--") or not (takes := history.get(jaxlib)):
        return False
    if not equals:
        return takes == "bool"
    value = value.strip("\\\"'")
    if takes == "text" or _COMPUTED.search(value):
        return True
    if takes in _FORMS:
        return bool(re.fullmatch(_FORMS[takes][1], value))
    # XLA also takes short forms of the values, so only one that another release lists is refused.
    lost = {each for other in history.values() for each in other.split("|")} - {*takes.split("|")}
    if "bool" in lost:
        lost |= {"TRUE", "FALSE"} - {*takes.upper().split("|")}
    return not any(item.lstrip("+-").upper() in lost for item in value.split(","))


def _with_known_values(flag: str, takes: str) -> str | None:
    """Return a flag that lists values without those that are gone, if any is left."""
    written, _, value = flag.partition("=")
    kept = [x for x in value.split(",") if x.lstrip("+-").upper() in takes.split("|")]
    return f"{written}={','.join(kept)}" if "|" in takes and kept else None


def _successor(flag: str, jaxlib: str) -> str | None:
    """Return the flag that does the same on a jaxlib. It may have been renamed more than once."""
    name = name_of(flag)
    renamed = flag.replace(name, RENAMED[name], 1) if name in RENAMED else None
    for each in filter(None, (REPLACED.get(flag), renamed)):
        if found := each if _accepts(jaxlib, each) else _successor(each, jaxlib):
            return found
    return None
