"""`explain` and `doctor` on what XLA refuses in XLA_FLAGS. The messages are real ones."""

import sys

import pytest
from support.product import Command
from support.toy_stack import Toy, summary

from jaxlock.diagnosis.explain import explain

GONE = "--xla_gpu_enable_async_collectives=true"
DEVICES = "--xla_force_host_platform_device_count=2"
ABORT = "F0101 11:44:47.843271   14663 parse_flags_from_env.cc:234] Unknown flag in XLA_FLAGS: "
#: A JAX that aborts as XLA does on the flags that its jaxlib lacks.
ABORTS = f"""
import os, sys
if unknown := [x for x in os.environ.get("XLA_FLAGS", "").split() if "async" in x or "graph" in x]:
    print({ABORT!r} + " ".join(unknown), file=sys.stderr, flush=True)
    os._exit(1)
"""


def test_a_removed_flag_is_dated():
    (found,) = explain(ABORT + GONE)
    assert (found.kind, found.jax[1], found.fix) == ("removed_api", "0.4.26", "jaxlock migrate")
    assert "to 0.4.26" in found.message
    assert found.ways == ("Take it out of XLA_FLAGS.",)


@pytest.mark.parametrize(
    ("flag", "jax", "kind", "says"),
    [
        ("--xla_gpu_graph_level=0", None, "removed_api", "Write --xla_gpu_enable_command_buffer= "),
        ("--xla_gpu_enable_bf16_3way_gemm", None, "removed_api", "It affects results"),
        ("--xla_gpu_enable_command_buffer=", "0.4.13", "removed_api", "Use a newer JAX"),
        ("--xla_gpu_enable_command_buffer=", None, "removed_api", "and later. Use a newer JAX"),
        ("--xla_gpu_graph_level=0", "0.4.13", "removed_api", "Use a newer JAX"),
        ("--xla_force_host_platform_devices_count=2", None, "not_skew", f"mean {DEVICES}?"),
        ("-xla_force_host_platform_device_count=2", None, "not_skew", f"mean {DEVICES}?"),
        ("--xla_gpu_autotune_level", "0.6.2", "not_skew", "takes an integer"),
        (
            "--xla_tpu_enable_data_parallel_all_reduce_opt=true",
            None,
            "not_skew",
            "LIBTPU_INIT_ARGS",
        ),
        ("--xla_of_a_fork=1", None, "removed_api", "No jaxlib that was measured has"),
    ],
)
def test_each_cause_has_its_answer(flag, jax, kind, says):
    (found,) = explain(ABORT + flag, jax)
    assert (found.severity, found.kind) == ("error", kind)
    assert says in found.plain()["message"]


def test_a_flag_that_is_too_new_gets_a_line_that_has_it():
    (found,) = explain(f"jaxlib 0.4.13\n{ABORT}--xla_gpu_enable_command_buffer=")
    assert (found.line, found.jax[1]) == ("0.4.23", None)


def test_every_unknown_flag_is_named_but_not_what_an_old_release_lists_after_them():
    listed = f"{GONE} --xla_gpu_graph_level=0  {DEVICES} --xla_gpu_graph_level=0  "
    found = explain(ABORT.replace("flag in", "flags in") + listed)
    assert [each.symbol for each in found] == [GONE.partition("=")[0], "--xla_gpu_graph_level"]


def test_a_refused_value():
    (found,) = explain(
        "F0101 11:44:48.340857   14668 parse_flags_from_env.cc:220] Check failed: "
        "tsl::Flags::Parse(&env_argv->argc, env_argv->argv.data(), flag_list) Flag parsing failed."
        f"\nusage: {DEVICES} --xla_gpu_autotune_level=false\nFlags:\n"
    )
    assert "--xla_gpu_autotune_level takes an integer" in found.message


def test_a_blank_value():
    (found,) = explain(
        'F0101 11:44:48.094999   14666 parse_flags_from_env.cc:171] Could not open file " " to '
        'read flags for environment variable "XLA_FLAGS". (We assumed " " was a file name because '
        'it did not start with a "--".)'
    )
    assert (found.kind, found.message.partition(",")[0]) == ("not_skew", "XLA_FLAGS is blank")


linux_only = pytest.mark.skipif(sys.platform != "linux", reason="the toy environments are Linux's")


@linux_only
def test_doctor_corrects_the_variable_and_prescribes_no_line(tmp_path):
    toy = Toy(tmp_path / "env").jax("0.12.1", ABORTS)
    variables = {"XLA_FLAGS": f"{GONE} {DEVICES} --xla_gpu_graph_level=0"}
    output = Command()("doctor", "--python", toy.prefix, env=variables, status=1)
    fix = f"export XLA_FLAGS='{DEVICES} --xla_gpu_enable_command_buffer='"
    assert output.splitlines()[-1] == f"Smallest fix: {fix}"
    assert "XLA aborts on --xla_gpu_enable_async_collectives" in output
    assert "jaxlock install" not in output


@linux_only
def test_doctor_goes_on_to_what_the_flag_hid(tmp_path, monkeypatch):
    monkeypatch.setenv("XLA_FLAGS", GONE)
    toy = Toy(tmp_path / "env").jax("0.6.2", ABORTS).add("lib", "1.0", "from jax import tree_map")
    report = toy.examine()
    assert [each[3] for each in summary(report)] == ["jax.tree_map", GONE.partition("=")[0]]
    assert report.fix.endswith(" && unset XLA_FLAGS")


@linux_only
def test_doctor_reads_the_abort_of_a_release_that_was_not_measured(tmp_path, monkeypatch):
    monkeypatch.setenv("XLA_FLAGS", f"{GONE} --xla_of_the_future")
    report = Toy(tmp_path / "env").jax("99.0.0", ABORTS).examine()
    assert report.fix == "export XLA_FLAGS=--xla_of_the_future"
