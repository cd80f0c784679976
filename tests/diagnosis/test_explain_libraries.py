"""`explain` on the names, keywords and demands of the libraries, and on the wrong Python."""

import pytest
from support.logs import plain

from jaxlock import guests
from jaxlock.diagnosis.explain import explain

NO_ATTRIBUTE = "AttributeError: module '{}' has no attribute '{}'".format
KEYWORD = "TypeError: {}() got an unexpected keyword argument '{}'".format


def answer(error, *frames, stated=""):
    first = explain(stated + "\n" + plain(error, *frames))[0]
    return first, " ".join(first.text().split())


@pytest.mark.parametrize(
    ("error", "kind", "advice"),
    [
        ("ModuleNotFoundError: No module named 'flax.optim'", "removed_api", "flax<0.6"),
        (NO_ATTRIBUTE("flax.nnx", "List"), "library_too_new", "flax to 0.12.0"),
        (NO_ATTRIBUTE("optax", "tree"), "library_too_new", "Upgrade optax"),
        (NO_ATTRIBUTE("optax", "additive_weight_decay"), "removed_api", "optax<"),
        (NO_ATTRIBUTE("ml_dtypes", "float8_e3m4"), "third_party_skew", "ml-dtypes>=0.5.0"),
        # 0.2.0 still gives this name, through `__getattr__`.
        (NO_ATTRIBUTE("ml_dtypes", "float8_e4m3b11"), "third_party_skew", "ml-dtypes<0.3"),
        (
            "ImportError: cannot import name 'FlaxBertModel' from 'transformers' (/e/t.py)",
            "third_party_skew",
            'pip install "transformers<5"',
        ),
        (KEYWORD("LayerNorm.__init__", "param_axis"), "library_too_new", "Upgrade dm-haiku"),
    ],
)
def test_a_name_or_keyword_of_a_library(error, kind, advice):
    first, text = answer(error)
    assert (first.severity, first.kind) == ("error", kind)
    assert advice in text


def test_a_stated_release_that_has_the_name_casts_doubt():
    first, text = answer(NO_ATTRIBUTE("flax.nnx", "List"), stated="flax==0.12.2")
    assert first.severity == "warning"
    assert "may be importing another copy" in text


def test_a_class_of_the_user_is_not_taken_for_a_library():
    first, text = answer(KEYWORD("Trainer.__init__", "param_axis"))
    assert first.severity == "warning"
    assert "haiku" not in text


def test_the_release_of_a_library_that_copes_is_named():
    frame = ("haiku/_src/dot.py", "f", "jax.linear_util.x")
    first, text = answer(NO_ATTRIBUTE("jax", "linear_util"), frame, stated="jax==0.4.25")
    assert "upgrade dm-haiku: 0.0.11 and newer do not use it" in text
    assert first.fix.startswith("pip install dm-haiku==")
    assert first.fix.endswith(" jax==0.4.25")


def test_with_no_frames_the_libraries_that_use_a_name_are_suspected():
    (found,) = explain(NO_ATTRIBUTE("jax", "linear_util"))
    assert "upgrade dm-haiku to 0.0.11" in " ".join(found.ways)


def test_a_name_that_went_and_came_back_has_both_directions():
    _, text = answer(NO_ATTRIBUTE("numpy", "bool"))
    assert "numpy<1.24" in text
    assert "numpy>=2.0" in text
    first, text = answer(NO_ATTRIBUTE("jax", "_src"), stated="jax==0.3.25")
    assert first.jax[1] == "0.3.24"
    assert "also works in jax 0.4.0 and later" in text


def test_the_line_has_the_name_that_is_imported_from_a_missing_module():
    error = "ModuleNotFoundError: No module named 'jax.experimental.maps'"
    lasts = [
        answer(error, ("a/b.py", "f", f"from jax.experimental.maps import {name}"))[0].jax[1]
        for name in ("xmap", "Mesh")
    ]
    assert lasts[0] == "0.4.30"
    assert lasts[1] < "0.4.30"


def test_a_library_that_is_too_new_for_its_python():
    error = "TypeError: unsupported operand type(s) for |: 'type' and 'NoneType'"
    text = plain(error, ("haiku/_src/a.py", "<module>", "")).replace("3.11", "3.9")
    (found,) = explain(text)
    assert (found.kind, found.package) == ("library_too_new", "dm-haiku")
    assert "Python 3.10 or later" in found.message
    assert explain(text.replace("3.9", "3.12"))[0].kind == "unknown"


def test_line_that_is_offered_is_one_on_which_the_guest_was_measured_to_work():
    (finding,) = explain(
        "Traceback (most recent call last):\n"
        '  File "/env/lib/python3.12/site-packages/kfac_jax/tags.py", line 3, in <module>\n'
        "AttributeError: module 'jax.core' has no attribute 'Effects'\n"
    )
    assert not guests.read(finding.jax[1]).guests["kfac-jax"].version
    assert guests.read(finding.line).guests["kfac-jax"].version
    assert finding.fix == "jaxlock doctor -- COMMAND"  # the line itself has no kfac-jax
