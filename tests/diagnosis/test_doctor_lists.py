"""`doctor FILE`: a pasted list of packages."""

import json
import random

import pytest
from support.product import Command
from support.toy_stack import summary

from jaxlock import compatibility
from jaxlock.catalog import Catalog
from jaxlock.compatibility import Failure, Span, Table
from jaxlock.diagnosis import advice, doctor, pasted, stack
from jaxlock.errors import UsageError

FORMS = {
    "freeze": "{}=={}",
    "hashes": "{}=={} \\\n    --hash=sha256:00",
    "list": "{}      {}",
    "conda list": "{}   {}   py311_0  conda-forge",
    "conda export": "  - {}={}=py311_0",
    "wheel": "{0} @ file:///wheels/{0}-{1}-py3-none-any.whl",
    "deferred": "{0} @ file:///code/jaxlock.d/deferred/{0}-{1}-0123abcd",
    "quoted": "> {}=={}  # via flax",
}


def examine(text):
    return doctor.examine(stack.of_list(pasted.lines([text.replace(" ", "\n")])))


@pytest.mark.parametrize("seed", range(10))
def test_every_form_of_a_list_gives_the_same_versions(seed):
    chance = random.Random(seed)
    names = ["jax", "jaxlib", "ml_dtypes", "Flax", "py3dmol"]
    given = {
        x: f"{chance.randrange(3)}.{chance.randrange(40)}.{chance.randrange(9)}" for x in names
    }
    wanted = {name.lower().replace("_", "-"): version for name, version in given.items()}
    noise = ["# Name  Version", "Package Version", "------- -----", "", "```", "WARNING: old pip"]
    texts = [json.dumps([{"name": k, "version": v} for k, v in given.items()], indent=2)]
    for form in FORMS.values():
        lines = [form.format(*pair) for pair in given.items()] + chance.sample(noise, 3)
        texts.append(chance.choice(["\n", "\r\n"]).join(chance.sample(lines, len(lines))))
    for text in texts:
        assert stack.of_list(pasted.lines([text])).versions == wanted, text


@pytest.mark.parametrize("seed", range(5))
def test_a_damaged_list_is_judged_or_refused(seed):
    chance, judged = random.Random(seed), 0
    whole = "jax==0.4.25 jaxlib==0.4.25 numpy==2.0.0 scipy==1.13.0 flax==0.8.0 libtpu==0.0.7 "
    whole += "jax-cuda12-plugin==0.4.25 nvidia-cudnn-cu12==9.1.0 python==3.11.2"
    for _ in range(40):
        text = list(whole)
        for _ in range(chance.randrange(1, 6)):
            text[chance.randrange(len(text))] = chance.choice(
                ["", ".", "9", "x", "+", "!", " ", ";"]
            )
        try:
            found = examine("".join(text)).findings
        except UsageError:
            continue
        judged += 1
        assert all(x.text() and ";" not in (x.fix or "") for x in found)
    assert judged > 20


@pytest.mark.parametrize(
    ("text", "kind", "package", "fix"),
    [
        ("jax==0.4.26 jaxlib==0.4.38", "jax_jaxlib_mismatch", "jax", "jaxlib==0.4.26"),
        ("jax==0.5.2 jaxlib==0.4.38", "jax_jaxlib_mismatch", "jax", "jaxlib==0.5.1"),
        ("jax==0.4.25 jaxlib==0.4.25 numpy==2.0.0", "third_party_skew", "jaxlib", '"numpy<2"'),
        ("jax==0.4.20 jaxlib==0.4.20 scipy==1.13.0", "third_party_skew", "jax", '"scipy<1.13"'),
        (
            "jax==0.9.0.1 jaxlib==0.9.0.1 jax-cuda12-plugin==0.9.2",
            "plugin_mismatch",
            "jaxlib",
            "pjrt==0.9.0.1",
        ),
        (
            "jax==0.4.33 jaxlib==0.4.33 jax-cuda12-plugin==0.4.33 nvidia-cudnn-cu12==8.9.2.26",
            "cuda_environment",
            "jaxlib",
            ">=9.1",
        ),
        (
            "jax==0.4.25 jaxlib==0.4.25+cuda11.cudnn86 nvidia-cudnn-cu11==9.1.0",
            "cuda_environment",
            "jaxlib",
            "<9",
        ),
        ("jax==0.12.1 jaxlib==0.12.1 libtpu==0.0.40", "tpu_environment", "jax", "libtpu==0.0.53.*"),
    ],
)
def test_what_versions_alone_show(text, kind, package, fix):
    report = examine(text)
    assert [x[:3] for x in summary(report)] == [("error", kind, package)]
    assert fix in report.fix


def test_a_libtpu_that_is_a_little_behind_is_a_warning():
    assert summary(examine("jax==0.7.2 jaxlib==0.7.2 libtpu==0.0.21")) == [
        ("warning", "tpu_environment", "jax", None)
    ]


def test_a_list_names_a_defect_of_its_recipe():
    assert "test_sharded_state_restores_equal fails" in str(examine("jax==0.4.12"))
    assert " fails" not in str(examine("jax==0.4.35"))


def test_the_compatibility_table(monkeypatch):
    failed = {"0.6.0": Failure("test_a", "AttributeError: x")}
    span = Span("0.8.0", "0.7.0", "0.8.0", ("0.7.0", "0.8.0"), failed=failed, before="0.6.0")
    table = Table("0.4.25", "3.11", "2026-01-01", {"flax": span})
    monkeypatch.setattr(compatibility, "read", {"0.4.25": table}.get)
    found = {
        x: examine(f"jax==0.4.25 jaxlib==0.4.25 flax=={x}") for x in ("0.5.0", "0.6.0", "0.8.0")
    }
    assert [[x.severity for x in each.findings] for each in found.values()] == [
        ["warning"],
        ["error"],
        [],
    ]
    assert found["0.6.0"].fix == "pip install flax==0.8.0"
    assert "0.7.0 and 0.8.0 passed the smoke tests" in found["0.6.0"].findings[0].message


@pytest.mark.parametrize("line", Catalog().lines())
def test_no_record_has_an_error(line):
    for target in Catalog().targets(line):
        for platform, lock in Catalog().record(line, target).platforms.items():
            report = examine(" ".join(f"{x.name}=={x.version}" for x in lock.packages))
            assert [x for x in report.findings if x.severity == "error"] == [], (target, platform)


def test_the_command(tmp_path):
    path = tmp_path / "freeze.txt"
    path.write_text("jax==0.4.26\r\njaxlib==0.4.38\r\n", "utf-16")
    output = Command()("doctor", path, status=1)
    assert "nothing was run" in output
    assert "Smallest fix: pip install jaxlib==0.4.26" in output
    refused = {
        "flax==0.8": "no version of jax",
        "jax @ file:///x": "no version for jax",
        "jax==0.4.1\njax==0.5.0": "twice",
    }
    for text, reason in refused.items():
        path.write_text(text)
        assert reason in Command()("doctor", path, status=2)


def read(text):
    return stack.of_list(pasted.lines([text]))


@pytest.mark.parametrize(
    "text",
    [
        "Jax - 0.5.2\nJaxlib - 0.5.1\nFlax - 0.10.4",
        "jax==0.5.2 jaxlib==0.5.1 flax==0.10.4",
        "pip install jax==0.5.2, jaxlib==0.5.1, flax==0.10.4",
        "jax 0.5.2, jaxlib 0.5.1 and flax 0.10.4",
        "- `jax` version: 0.5.2\n* **jaxlib**: v0.5.1\n- Flax: '0.10.4'",
        "jax, jaxlib, flax versions: 0.5.2, 0.5.1, 0.10.4",
        "flax==0.10.4\n\u251c\u2500\u2500 jax [required: >=0.4.27, installed: 0.5.2]\n"
        "\u2502   \u2514\u2500\u2500 jaxlib [required: >=0.5.1,<=0.5.2, installed: 0.5.1]",
        "flax v0.10.4\n\u251c\u2500\u2500 jax v0.5.2\n\u2502   \u2514\u2500\u2500 jaxlib v0.5.1",
        "jax:    0.5.2\njaxlib: 0.5.1\nflax: 0.10.4\nprocess_count: 1\n"
        "platform: uname_result(system='Linux', release='6.1.0')",
        "Name: jax\nVersion: 0.5.2\n---\nName: jaxlib\nVersion: 0.5.1\n---\n"
        "Name: flax\nVersion: 0.10.4",
        "Successfully installed flax-0.10.4 jax-0.5.2 jaxlib-0.5.1",
    ],
)
def test_a_list_as_people_type_it(text):
    versions = read(text).versions
    assert [versions.get(x) for x in ("jax", "jaxlib", "flax")] == ["0.5.2", "0.5.1", "0.10.4"]


def test_a_package_that_stands_twice_is_judged_as_pip_left_it():
    rows = "jax 0.4.26 pyh_0 conda-forge\njaxlib 0.4.26 cpu_0 conda-forge\n"
    assert doctor.examine(read(rows + "jaxlib 0.4.26 pypi_0 pypi")).findings == []
    report = doctor.examine(read(rows + "jaxlib 0.4.38 pypi_0 pypi"))
    assert [x[:2] for x in summary(report)] == [
        ("error", "jax_jaxlib_mismatch"),
        ("warning", "broken_install"),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "jax==0.4.31.dev1 jaxlib==0.4.31.dev2 jax-cuda12-plugin==0.4.30",
        "jax==0.4.31.dev1 jaxlib==0.6.2",
        "jax==0.3.25 jaxlib==0.4.7",
        "jax==0.4.16 jaxlib==0.4.16+cuda12.cudnn89 jax-cuda12-plugin==0.4.30",
    ],
)
def test_no_version_is_prescribed_that_the_index_lacks(text):
    report = examine(text)
    pins = [pin for each in report.findings for pin in (each.fix or "").split() if "==" in pin]
    assert report.findings[0].severity == "error"
    assert report.fix
    assert [pin for pin in pins if not advice.is_published(pin)] == []


@pytest.mark.parametrize(
    ("bad", "good"),
    [
        ("jax==0.5.3 jaxlib==0.5.3 jax-metal==0.1.1", ("0.5.3", "0.5.0")),
        (
            "jax==0.6.1 jaxlib==0.6.1 jax-cuda12-plugin==0.6.1 nvidia-cublas-cu12==12.8.4.1",
            ("12.8.4.1", "12.9.1.4"),
        ),
    ],
)
def test_a_combination_in_the_table_of_known_failures(bad, good):
    (found,) = examine(bad).findings
    assert found.severity == "error"
    assert "We have not reproduced this" in found.text()
    assert examine(bad.replace(*good)).findings == []


@pytest.mark.parametrize(
    ("machine", "words"),
    [
        ("| NVIDIA-SMI 470.82   Driver Version: 470.82 |", "needs driver 525"),
        ("GPU: NVIDIA GeForce RTX 5090", "CUDA 12.8"),
        ("Linux orin 5.15.136-tegra aarch64", "Jetson"),
        ("GPU: NVIDIA A100, Driver Version: 550.54", None),
    ],
)
def test_the_machine_that_a_list_describes(machine, words):
    pins = "jax==0.4.25\njaxlib==0.4.25\njax-cuda12-plugin==0.4.25\n"
    found = doctor.examine(read(pins + machine)).findings
    assert [words in each.message for each in found] == [True] * bool(words)


@pytest.mark.parametrize(
    ("library", "words"),
    [("equinox==0.13.0", "declares jax"), ("numpyro==0.12.1", "which jax 0.4.30 lacks")],
)
def test_a_listed_library_is_judged_by_its_index(library, words):
    report = examine(f"jax==0.4.30 jaxlib==0.4.30 {library}")
    assert [words in each.message for each in report.findings] == [True]
    assert examine(f"jax==0.4.30 jaxlib==0.4.30 {report.fix.split()[-1]}").findings == []


@pytest.mark.parametrize(("chex", "count"), [("chex==0.1.89", 1), ("chex==0.1.90", 0), ("", 0)])
def test_measured_conflict_counts_only_beside_the_version_that_caused_it(chex, count):
    report = examine(f"jax==0.6.2 jaxlib==0.6.2 distrax==0.1.7 {chex}")
    assert sum(each.package == "distrax" for each in report.findings) == count


def test_guest_that_works_in_no_release_gets_its_substitute():
    (finding,) = examine("jax==0.8.3 jaxlib==0.8.3 tensorflow-probability==0.25.0").findings
    assert "In its place, tfp-nightly" in finding.plain()["message"]
