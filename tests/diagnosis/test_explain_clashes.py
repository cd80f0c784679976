"""`explain` on two packages that do not fit together, where no index knows either of them."""

import pytest
from support import logs
from support.logs import plain

from jaxlock.diagnosis.explain import explain

NO_ATTRIBUTE = "AttributeError: module '{}' has no attribute '{}'".format
KEYWORD = "TypeError: {}() got an unexpected keyword argument '{}'".format
REPAIR = "jaxlock doctor -- COMMAND"


def answer(error, *frames):
    (found,) = explain(plain(error, *frames))
    return found, " ".join(found.text().split())


@pytest.mark.parametrize("form", logs.FORMS)
def test_a_missing_name_names_both_and_the_one_that_is_too_new(form):
    frame = ("sax/backends/klu.py", "<module>", "f = klujax.coo_mul_vec")
    (found,) = explain(form(NO_ATTRIBUTE("klujax", "coo_mul_vec"), frame))
    assert (found.severity, found.kind, found.package) == ("error", "third_party_skew", "sax")
    assert "klujax is too new for sax" in found.message
    assert (found.line, found.fix) == (None, REPAIR)


@pytest.mark.parametrize(
    ("error", "frames", "verdict"),
    [
        (
            "ImportError: cannot import name 'concat' from 'arviz' (/e/site-packages/arviz/a.py)",
            [("pymc/backends/arviz.py", "<module>", "from arviz import concat")],
            "arviz is too new for pymc",
        ),
        (
            KEYWORD("build_kernel.<locals>.kernel", "progress_bar"),
            [("pymc/a.py", "f", "adapt.run(key)"), ("blackjax/a.py", "step", "x = mcmc_kernel(")],
            "blackjax is too new for pymc",
        ),
        (
            KEYWORD("Trainer.__init__", "gpus"),
            [("scvi/a.py", "f", "super().__init__("), ("lightning/a.py", "g", "fn(**kwargs)")],
            "lightning is too new for scvi-tools",
        ),
        (
            KEYWORD("summary", "hdi"),
            [("bambi/a.py", "f", "az.summary(x, hdi=1)")],
            "arviz is too new for bambi",
        ),
        (
            "TypeError: fit() takes 1 positional argument but 2 were given",
            [("scvi/a.py", "f", "sklearn.base.fit(x, y)")],
            "scikit-learn is too new for scvi-tools",
        ),
        (
            "AttributeError: 'mujoco._structs.MjModel' object has no attribute 'colours'",
            [("brax/a.py", "f", "model.colours")],
            "mujoco is too new for brax",
        ),
        (
            "ModuleNotFoundError: No module named 'mujoco.mjx._src.old'",
            [("brax/a.py", "<module>", "import mujoco.mjx._src.old")],
            "mujoco-mjx is too new for brax",
        ),
        (
            "TypeError: Can't instantiate abstract class Euler with abstract method step",
            [("solvers/a.py", "f", "Euler()")],
            "solvers was written for another version",
        ),
        (
            "TypeError: metaclass conflict",
            [("scvi/a.py", "<module>", "import anndata"), ("anndata/a.py", "<module>", "class A:")],
            "anndata (anndata/a.py:7) fails while it is imported",
        ),
        (
            "ValueError: A mesh is needed here.",
            [("trainer/a.py", "f", "build()"), ("flax/a.py", "g", "raise ValueError(")],
            "trainer was written for another version of flax",
        ),
    ],
)
def test_other_forms_of_a_clash(error, frames, verdict):
    found, text = answer(error, *frames)
    assert (found.kind, found.line, found.fix) == ("third_party_skew", None, REPAIR)
    assert verdict in text


def test_own_code_may_be_the_older_or_the_newer():
    found, text = answer(NO_ATTRIBUTE("diffrax", "Gone"))
    assert (found.severity, found.kind) == ("warning", "third_party_skew")
    assert "older diffrax" in text
    assert "upgrade diffrax" in text


def test_a_name_of_the_standard_library_points_to_python():
    _, text = answer(NO_ATTRIBUTE("math", "sumprod"), ("a/b.py", "f", "math.sumprod"))
    assert "another version of Python" in text


def test_a_file_that_may_shadow_the_provider_casts_doubt():
    error = "ImportError: cannot import name 'concat' from 'arviz' (/home/ada/arviz.py)"
    assert answer(error, ("pymc/a.py", "<module>", ""))[0].severity == "warning"


@pytest.mark.parametrize(
    ("error", "source"),
    [
        ("AttributeError: 'NoneType' object has no attribute 'shape'", "x.shape"),
        ("TypeError: model() missing 1 required positional argument: 'y'", "self.fn(*args)"),
    ],
)
def test_a_wrong_value_or_callback_is_no_clash(error, source):
    assert answer(error, ("numpyro/a.py", "f", source))[0].kind == "unknown"


def test_a_launcher_is_not_blamed_for_the_program_that_it_starts():
    frames = ("absl/app.py", "run", "main(argv)"), ("trainer/a.py", "f", "x[0]")
    assert answer("TypeError: 'int' object is not subscriptable", *frames)[0].kind == "unknown"


def test_a_mistake_inside_a_library_may_be_its_own():
    error = "TracerBoolConversionError: Attempted boolean conversion of traced array"
    assert "upgrade cells" in answer(error, ("cells/a.py", "f", "if x:"))[1]
    assert "upgrade" not in answer(error)[1]


def test_the_links_of_a_notebook_in_vs_code_are_read():
    link = "(https://file+.vscode-resource.vscode-cdn.net/e/site-packages/pymc/a.py:9)"
    text = f"File [/e/site-packages/pymc/a.py:9]{link}, in f()\n--> [9]{link} az.concat\n\n"
    assert explain(text + NO_ATTRIBUTE("arviz", "concat"))[0].package == "pymc"


def test_a_missing_member_with_no_traceback_gets_a_hedged_answer():
    (found,) = explain("AttributeError: 'Model' object has no attribute 'nflex'")
    assert (found.severity, found.kind) == ("warning", "third_party_skew")
    assert "If Model is a library's class" in found.message
    assert explain("AttributeError: 'NoneType' object has no attribute 'x'")[0].kind == "unknown"


def test_a_nan_in_the_repr_of_a_type_does_not_rule_out_versions():
    (found,) = explain("TypeError: Cannot interpret '<Text(missing=nan)>' as a data type")
    assert found.kind != "not_skew"


def test_the_helpers_of_a_modules_getattr_are_not_the_caller():
    found, _ = answer(
        NO_ATTRIBUTE("pymc", "callbacks"),
        ("curves/fit.py", "fit", "pm.callbacks.Check()"),
        ("pymc/__init__.py", "__getattr__", "return _resolve(name)"),
        ("pymc/_old.py", "_resolve", "raise AttributeError(name)"),
    )
    assert "pymc is too new for curves" in found.message


@pytest.mark.parametrize(
    ("path", "shown"),
    [
        ("model/nn/layers.py", "at model/nn/layers.py:3"),
        ("/content/my-model/my_model/nn.py", "at my_model/nn.py:3"),
        ("/home/ann/ann/nn.py", "at nn.py:3"),
    ],
)
def test_a_checkout_is_named_without_the_folders_above_it(path, shown):
    (found,) = explain(f'  File "{path}", line 3, in f\n    x.y\n{NO_ATTRIBUTE("tool", "y")}')
    assert shown in found.message


@pytest.mark.parametrize(
    ("log", "kind", "words"),
    [
        ("AttributeError: 'ArrayImpl' object has no attribute 'iloc'", "not_skew", "in no release"),
        ("AttributeError: 'Namespace' object has no attribute 'rate'", "not_skew", "its parser"),
        ("TypeError: add requires ndarray or scalar arguments, got Table", "not_skew", "an array"),
        ("ValueError: too many values to unpack (expected 4)", "third_party_skew", "length"),
        (f"{NO_ATTRIBUTE('anndata', 'x')}\nscanpy==1.9.0", "third_party_skew", "in scanpy 1.9.0"),
    ],
)
def test_a_single_line_gets_what_it_shows(log, kind, words):
    found = explain(log)[0]
    assert (found.severity, found.kind, words in found.message) == ("warning", kind, True)
