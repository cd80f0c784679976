"""The package of fixes, loaded by a stand-in for JAX. The slow tests have the real one."""

import json
import sys

import pytest
from support import ledger
from support.tools import run

from jaxlock._util import files
from jaxlock.faults import ledger as known
from jaxlock.faults import package, plugin

COMPILER = """
def compile_or_get_cached(backend, computation, devices, compile_options, host_callbacks=()):
    debug = compile_options.executable_build_options.debug_options
    return [debug.xla_disable_hlo_passes, dict(compile_options.env_option_overrides)]
"""
PROGRAM = """
import json, os, sys
from types import SimpleNamespace as Thing
import jax._src.compiler, jax_plugins.jaxlock_fixes as fixes

platform, capability, passes, overrides = json.loads(sys.argv[1])
config, before = {}, dict(os.environ)
jax.config = Thing(update=config.__setitem__)
fixes.initialize()
build = Thing(debug_options=Thing(xla_disable_hlo_passes=passes))
options = Thing(executable_build_options=build, env_option_overrides=[*overrides.items()])
devices = Thing(flat=[Thing(compute_capability=capability)])
found = jax._src.compiler.compile_or_get_cached(Thing(platform=platform), "", devices, options)
assert os.environ == before
print(json.dumps([*found, config]))
"""


@pytest.fixture
def compiled(tmp_path, home):
    """Return what one compilation is given: disabled passes, other flags, and JAX's options."""

    def compile_on(
        platform="cpu", fix=ledger.FIX, jax="1.2.3", gpu="", passes="", own=(), status=0, **env
    ):
        ledger.write(tmp_path / "ledger", tmp_path / "measured.json", fix)
        site = tmp_path / "site"
        package.build(known.read(tmp_path / "ledger", tmp_path / "measured.json")).install(site)
        for name in ("jax", "jaxlib"):
            files.write_text(site / name / "version.py", f"__version__ = {jax!r}")
        files.write_text(site / "jax" / "_src" / "compiler.py", COMPILER)
        metadata = f"Metadata-Version: 2.1\nName: jax-cuda12-plugin\nVersion: {jax}\n"
        files.write_text(site / f"jax_cuda12_plugin-{jax}.dist-info" / "METADATA", metadata)
        given = json.dumps([platform, gpu, passes, dict(own)])
        variables = {"PYTHONPATH": site, "XLA_FLAGS": "", "PYTHONDONTWRITEBYTECODE": 1, **env}
        output = run(sys.executable, "-c", PROGRAM, given, env=variables, status=status)
        if status or "Warning" in output:
            return output
        return json.loads(output)

    return compile_on


def test_fix_is_applied_to_its_release_and_backend_alone(compiled):
    assert compiled() == ["folding", {}, {}]
    assert compiled("gpu", gpu="9.0") == compiled("tpu") == ["", {}, {}]
    for other in ("1.2.4", "1.2.3.1", "1.2.3.dev20260101"):
        assert compiled(jax=other) == ["", {}, {}]


def test_devices_are_found_under_their_later_name(compiled, monkeypatch):
    later = COMPILER.replace(" devices,", " executable_devices,")
    monkeypatch.setitem(globals(), "COMPILER", later)
    monkeypatch.setitem(globals(), "PROGRAM", PROGRAM.replace('"", devices,', '"", devices.flat,'))
    assert "does not support this GPU" in compiled("gpu", gpu="10.0", status=1)


@pytest.mark.parametrize(("value", "passes"), [("0", ""), (" Off", ""), ("1", "folding")])
def test_one_variable_turns_the_fixes_off(compiled, value, passes):
    assert compiled(JAXLOCK_FIXES=value)[0] == passes


def test_users_disabled_passes_stay_disabled(compiled):
    assert compiled(passes="mine,folding")[0] == "mine,folding"
    assert compiled(passes="mine")[0] == "mine,folding"
    own = {"xla_disable_hlo_passes": "mine", "xla_other": 1}
    assert compiled(own=own)[1] == {"xla_disable_hlo_passes": "mine,folding", "xla_other": 1}


def test_settings_have_their_types(compiled):
    fix = "--xla_a=false --xla_b=3 --xla_c= jax_d=true"
    assert compiled(fix=fix) == ["", {"xla_a": False, "xla_b": 3, "xla_c": ""}, {"jax_d": True}]
    assert compiled(fix=fix, JAX_D="0")[2] == {}


def test_users_own_value_wins_with_a_warning(compiled):
    output = compiled(fix=f"{ledger.FIX} --xla_a=false", XLA_FLAGS="--xla_ab=1 --xla_a=true")
    assert "Your value of xla_a replaces jaxlock's fix for the known fault bad-sums" in output
    assert '["", {}, {}]' in output
    assert compiled(fix="--xla_a=false", XLA_FLAGS="--xla_a=false")[1] == {"xla_a": False}
    assert compiled(fix="--xla_a=false", XLA_FLAGS="--xla_ab=1")[1] == {"xla_a": False}


def test_faulty_gpu_is_refused_until_the_user_allows_it(compiled):
    for gpu in ("10.0", "11.0", "10.3a"):
        output = compiled("gpu", gpu=gpu, status=1, JAXLOCK_FIXES=0)
        assert "does not support this GPU. Products can be corrupted. Use cuda13." in output
    assert compiled("gpu", gpu="12.0") == ["", {}, {}]
    assert compiled("gpu", gpu="10.0", JAXLOCK_ALLOW_FAULTY_GPU=1) == ["", {}, {}]


@pytest.mark.parametrize(
    ("version", "specifier", "expected"),
    [
        ("12.8.4.1", ">=12.8,<13.2", True),
        ("13.2", ">=12.8,<13.2", False),
        ("12.10", ">=12.8", True),
        ("9.14.0.64", "==9.14.0.*", True),
        ("9.14.1", "==9.14.0.*", False),
        ("0.9.0.1", "==0.9.0", False),
        ("0.9", "==0.9.0", True),
        ("0.4.14+cuda12.cudnn89", "==0.4.14", True),
        ("", "<1", False),
    ],
)
def test_specifiers(version, specifier, expected):
    assert plugin.meets(version, specifier) is expected
