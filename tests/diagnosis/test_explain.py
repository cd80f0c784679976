"""`explain` on each kind of error, with the shipped index."""

import pytest
from support import logs
from support.logs import HOOK, plain

from jaxlock import compatibility
from jaxlock.compatibility import Failure, Span, Table
from jaxlock.diagnosis.explain import explain

NO_ATTRIBUTE = "AttributeError: module '{}' has no attribute '{}'".format
KEYWORD = "TypeError: {}() got an unexpected keyword argument '{}'".format
UNHASHABLE = (
    "ValueError: Non-hashable static arguments are not supported. An error occurred while trying "
    "to hash an object of type <class '{}'>, x. The error was:\nTypeError: unhashable type"
).format


def facts(finding):
    return finding.severity, finding.kind, finding.package, finding.symbol, finding.jax[1]


@pytest.mark.parametrize("form", logs.FORMS)
def test_every_form_of_a_traceback(form):
    name = form(
        NO_ATTRIBUTE("jax", "linear_util"), ("haiku/_src/dot.py", "f", "jax.linear_util.x"), HOOK
    )
    assert list(map(facts, explain(name))) == [
        ("error", "removed_api", "dm-haiku", "jax.linear_util", "0.4.23")
    ]
    call = form(KEYWORD("clip", "a_max"), ("new_lib/a.py", "f", "jnp.clip(x, a_max=1)"))
    assert list(map(facts, explain(call))) == [
        ("error", "changed_signature", "new-lib", "jax.numpy.clip(a_max=)", "0.9.2")
    ]


@pytest.mark.parametrize(
    ("error", "symbol", "last"),
    [
        ("AttributeError: jax.tree_map was removed in JAX v0.6.0: use x", "jax.tree_map", "0.5.3"),
        (
            "AttributeError: jax.device_put_replicated is deprecated; use x",
            "jax.device_put_replicated",
            "0.9.2",
        ),
        (NO_ATTRIBUTE("jax.core", "JaxprEqn"), "jax.core.JaxprEqn", "0.5.3"),
        (
            NO_ATTRIBUTE("jax.experimental.hijax", "HiPrimitive"),
            "jax.experimental.hijax.HiPrimitive",
            "0.11.1",
        ),
        (
            NO_ATTRIBUTE("jax.interpreters.xla", "pytype_aval_mappings"),
            "jax.interpreters.xla.pytype_aval_mappings",
            "0.6.2",
        ),
        (
            "ImportError: cannot import name 'ShapedArray' from 'jax' (x)",
            "jax.ShapedArray",
            "0.4.13",
        ),
        (
            "ModuleNotFoundError: No module named 'jax.experimental.maps'",
            "jax.experimental.maps",
            "0.4.30",
        ),
        (
            "AttributeError: 'Config' object has no attribute 'define_bool_state'",
            "jax.config.define_bool_state",
            "0.4.24",
        ),
        (
            "AttributeError: 'jaxlib._jax.ArrayImpl' object has no attribute 'tile'",
            "jax.Array.tile",
            "0.3.16",
        ),
        (
            "AttributeError: Unrecognized config option: jax_experimental_name_stack",
            "jax_experimental_name_stack",
            "0.3.24",
        ),
    ],
)
def test_removed_names(error, symbol, last):
    (found,) = explain(plain(error, ("flax/a.py", "f", "")).replace("3.11", "3.12"))
    assert facts(found) == ("error", "removed_api", "flax", symbol, last)


@pytest.mark.parametrize(
    ("error", "source", "symbol", "first"),
    [
        (NO_ATTRIBUTE("jax", "tree"), "", "jax.tree", "0.4.25"),
        (
            NO_ATTRIBUTE("jax.monitoring", "record_scalar"),
            "",
            "jax.monitoring.record_scalar",
            "0.6.0",
        ),
        (KEYWORD("clip", "max"), "jnp.clip(x, max=1)", "jax.numpy.clip(max=)", "0.4.27"),
    ],
)
def test_a_library_that_is_too_new(error, source, symbol, first):
    (found,) = explain(plain(error, ("orbax/checkpoint/a.py", "f", source)))
    assert facts(found) == ("error", "library_too_new", "orbax-checkpoint", symbol, None)
    assert found.jax[0] == first


@pytest.mark.parametrize(
    ("error", "path", "package", "kept", "lost"),
    [
        (NO_ATTRIBUTE("jax.core", "extract_call_jaxpr"), "kfac/a.py", "kfac", "0.2.26", "0.2.27"),
        (
            "TypeError: unmapped_aval() missing 1 required positional argument: 'aval'",
            "trax/a.py",
            "trax",
            "0.2.20",
            "0.2.21",
        ),
        (
            "TypeError: As of JAX v0.7, parameters to jaxpr equations must have __hash__ and",
            "enzyme_ad/a.py",
            "enzyme-ad",
            "0.6.2",
            "0.7.0",
        ),
        (
            "ValueError: Expected None, got 2.0.\n\nflatten-up-to",
            "optax/a.py",
            "optax",
            "0.4.33",
            "0.4.34",
        ),
    ],
)
def test_changed_calls_and_behaviour(error, path, package, kept, lost):
    for known in (None, lost):
        (found,) = explain(
            plain(error, (path, "f", "")).replace("3.11", "3.8" if kept < "0.3" else "3.11"), known
        )
        assert (found.severity, found.package, found.jax[1]) == ("error", package, kept)


def test_a_jaxlib_older_than_any_that_is_left():
    (found,) = explain(
        plain(
            NO_ATTRIBUTE("jaxlib.xla_extension", "PmapFunction"), ("haiku/a.py", "f", "")
        ).replace("3.11", "3.7")
    )
    assert (found.kind, found.package) == ("library_too_new", "dm-haiku")


def test_an_old_pickle():
    frame = ("jax/_src/array.py", "_reconstruct_array", "")
    (found,) = explain(plain(KEYWORD("ShapedArray.__init__", "named_shape"), frame))
    assert facts(found) == (
        "error",
        "behaviour_change",
        "jax",
        "jax.core.ShapedArray(named_shape=)",
        "0.7.2",
    )


def test_numpy_and_scipy():
    (scipy,) = explain(
        plain(NO_ATTRIBUTE("scipy.linalg", "tril"), ("jax/_src/scipy/linalg.py", "f", ""))
    )
    assert (scipy.package, scipy.jax[0], scipy.fix) == ("jax", "0.4.24", 'pip install "scipy<1.13"')
    banner = "A module that was compiled using NumPy 1.x cannot be run in\nNumPy 2.0.0\n"
    (numpy,) = explain(
        banner + plain("AttributeError: _ARRAY_API not found", ("jaxlib/xla_client.py", "f", ""))
    )
    assert (numpy.package, numpy.jax[0], numpy.fix) == ("jaxlib", "0.4.26", 'pip install "numpy<2"')


@pytest.mark.parametrize(
    ("line", "kind", "advice"),
    [
        (
            "jaxlib version 0.4.38 is newer than and incompatible with jax version 0.4.26.",
            "jax_jaxlib_mismatch",
            "jaxlib==0.4.26",
        ),
        (
            "jaxlib is version 0.4.20, but this version of jax requires version >= 0.4.27.",
            "jax_jaxlib_mismatch",
            "jaxlib==0.4.27",
        ),
        (
            "JAX plugin jax_cuda13_plugin version 0.8.1 is installed, but it is not compatible "
            "with the installed jaxlib version 0.8.0",
            "plugin_mismatch",
            "jax-cuda13-pjrt==0.8.0",
        ),
        (
            "Mismatched PJRT plugin PJRT API version (0.70) and framework PJRT API version 0.60)",
            "plugin_mismatch",
            "the same version",
        ),
        ("but a CUDA-enabled jaxlib is not installed.", "cuda_environment", "jax[cuda12]"),
        ("Unable to load cuSOLVER. Is it installed?", "cuda_environment", "LD_LIBRARY_PATH"),
        (
            "Found cuDNN version 8500, but JAX was built against version 8900",
            "cuda_environment",
            "torch",
        ),
        ("DNN library initialization failed", "cuda_environment", "memory"),
        ("Unsupported .version 8.7; current version is '8.0'", "cuda_environment", "ptxas"),
        (
            "cloud_tpu_init failed: AttributeError(\"module 'libtpu' has no attribute 'x'\")",
            "tpu_environment",
            "tensorflow-tpu",
        ),
    ],
)
def test_messages_of_jaxlib_and_the_accelerators(line, kind, advice):
    (found,) = explain(f"RuntimeError: {line}")
    assert (found.severity, found.kind) == ("error", kind)
    assert advice in " ".join(found.text().split())


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        (plain(NO_ATTRIBUTE("jax", "flatten_util"), HOOK), "not_skew"),
        (plain(UNHASHABLE("list")), "not_skew"),
        (plain(KEYWORD("clip", "maximum"), ("a/b.py", "f", "jnp.clip(x, maximum=1)")), "not_skew"),
        (
            plain(
                "TypeError: zeros() missing 1 required positional argument: 'shape'",
                ("a/b.py", "f", "jnp.zeros()"),
            ),
            "not_skew",
        ),
        (plain("XlaRuntimeError: RESOURCE_EXHAUSTED: Out of memory"), "not_skew"),
        (plain(KEYWORD("clip", "max"), ("a/b.py", "f", "np.clip(x, max=1)")), "third_party_skew"),
        (plain(NO_ATTRIBUTE("jax.numpy", "arrray")), "unknown"),
        (plain(NO_ATTRIBUTE("torch", "tree_map")), "third_party_skew"),
        (plain("AttributeError: 'Config' object has no attribute 'learning_rate'"), "unknown"),
        (
            plain("AttributeError: partially initialized module 'jax' has no attribute 'tree'"),
            "unknown",
        ),
        (plain("AssertionError: 0.94"), "unknown"),
    ],
)
def test_look_alikes_are_not_blamed_on_jax(text, kind):
    (found,) = explain(text)
    assert (found.severity, found.kind, found.jax, found.line) == (
        "warning",
        kind,
        (None, None),
        None,
    )
    assert kind == "not_skew" or found.fix.startswith("jaxlock doctor")


def test_jax_calling_numpy_is_not_the_callers_fault():
    frames = [("a/b.py", "f", "jnp.asarray(x)"), ("jax/_src/a.py", "f", "np.asarray(x, copy=1)")]
    (found,) = explain(plain(KEYWORD("asarray", "copy"), *frames))
    assert facts(found) == ("error", "third_party_skew", "jax", "numpy.asarray(copy=)", None)


@pytest.mark.parametrize(("error", "offered"), [("no attribute 'linear_util'", True), ("", False)])
def test_a_library_release_is_offered_only_on_evidence(monkeypatch, error, offered):
    span = Span("0.0.13", "0.0.11", "0.0.13", (), failed={"0.0.10": Failure("test", error)})
    table = Table("0.4.25", "3.11", "2026-01-01", {"dm-haiku": span})
    monkeypatch.setattr(compatibility, "read", {"0.4.25": table}.get)
    (found,) = explain(plain(NO_ATTRIBUTE("jax", "linear_util"), ("haiku/a.py", "f", "")))
    assert any("0.0.11 and 0.0.13" in way for way in found.ways) == offered


def test_a_release_that_was_only_read_makes_no_gap():
    (found,) = explain(NO_ATTRIBUTE("jax", "linear_util"))
    assert found.jax == ("0.1.1", "0.4.23")


def test_a_static_dict_has_two_causes():
    found = explain(plain(UNHASHABLE("dict")))
    assert [(x.kind, x.jax[1], x.line) for x in found] == [
        ("not_skew", None, None),
        ("behaviour_change", "0.2.5", None),
    ]


def test_a_deprecation_is_a_warning():
    (found,) = explain(
        f"{logs.SITE}chex/a.py:3: DeprecationWarning: jax.tree_map is deprecated: use x"
    )
    assert facts(found) == ("warning", "deprecated_api", "chex", "jax.tree_map", "0.5.3")


def test_a_mixed_install_is_not_blamed_on_a_library():
    frames = [("flax/a.py", "f", ""), ("jax/_src/api.py", "<module>", "")]
    (found,) = explain(
        plain("ImportError: cannot import name 'Jaxpr' from 'jax._src.core' (x)", *frames)
    )
    assert (found.kind, found.package) == ("broken_install", "jax")
