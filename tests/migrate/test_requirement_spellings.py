"""Accelerators, Python and new requirements in each syntax, by the real tables and no index."""

from pathlib import Path

import pytest
from support.repositories import notebook

from jaxlock import measured
from jaxlock.catalog import Catalog

LINE = Catalog().lines()[0]
VALUES = {
    "@": LINE,
    "LIBTPU": Catalog().outline(LINE, "tpu").first.versions["libtpu"],
    "NIGHTLY": measured.best("tfp-nightly", LINE),
    "PYTHON": Catalog().outline(LINE).request.python,
}
ARCHIVE = "https://storage.example/jax-releases"
POETRY = "[tool.poetry.dependencies]\n"
CONDA = "dependencies:\n"


@pytest.fixture
def becomes(migrate):
    def check(name, before, after, code="import jax\n"):
        report = migrate({"a.py": code, name: before}, "--write", "--no-keep-numbers")
        for mark, value in VALUES.items():
            after = after.replace(mark, value)
        assert Path(name).read_bytes().decode() == after
        assert all(each["edited"] for each in report["pins"])
        assert migrate({}, "--no-keep-numbers")["diff"] == ""

    return check


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("jaxlib==0.4.14+cuda12.cudnn89", "jax[cuda12]==@"),
        (
            "jax==0.2.18\r\njaxlib==0.1.69+cuda111 # gpu\r\n",
            "jax[cuda12]==@\r\njaxlib==@ # gpu\r\n",
        ),
        (f"jax\n{ARCHIVE}/cuda110/jaxlib-0.1.55-cp37-none-any.whl\n", "jax[cuda12]\njaxlib==@\n"),
        (f"jaxlib @ {ARCHIVE}/jaxlib-0.4.7%2Bcuda11.cudnn86-cp39-none-any.whl", "jax[cuda12]==@"),
        (f"jaxlib @ {ARCHIVE}/nocuda/jaxlib-0.4.7-cp39-none-any.whl", "jaxlib==@"),
        ("jax[cuda11_pip]>=0.4", "jax[cuda12]>=0.4"),
        ("jax[cuda]==0.3.17", "jax[cuda]==@"),
        ("jax[cuda12_local]==0.4.30", "jax[cuda12_local]==@"),
        (
            f"-f {ARCHIVE}/jax_cuda_releases.html\njax==0.4.7\njaxlib==0.4.7\n",
            "jax[cuda12]==@\njaxlib==@\n",
        ),
        ("jax[tpu]==0.4.7\nlibtpu-nightly==0.1.dev20230327", "jax[tpu]==@\nlibtpu==LIBTPU"),
        (
            "jax==0.4.25\njax-cuda11-plugin==0.4.25\nnvidia-cudnn-cu11==8.9.6.50\n",
            "jax[cuda12]==@\njax-cuda12-plugin==@\n",
        ),
        (
            "jax==0.4.7\njaxlib==0.4.7+cuda11.cudnn86; sys_platform == 'linux'\n",
            "jax==@\njax[cuda12]==@; sys_platform == 'linux'\n",
        ),
    ],
)
def test_an_accelerator_stays_asked_for(becomes, before, after):
    becomes("requirements.txt", before, after)


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        (
            "environment.yml",
            CONDA + "- python=3.9.7=h12_0\n- jaxlib=0.4.7=cuda112py39h1_0\n- cudatoolkit=11.2\n",
            CONDA + "- python=PYTHON\n- jaxlib=@=*cuda*\n",
        ),
        (
            "environment.yml",
            CONDA + "- jax=0.4.7\n- jaxlib=*=*cuda*\n",
            CONDA + "- jax=@\n- jaxlib=*=*cuda*\n",
        ),
        (
            "pyproject.toml",
            POETRY + 'python = "~3.9"\njax = "^0.4.7"  # why\n'
            f'jaxlib = {{url = "{ARCHIVE}/jaxlib-0.4.7+cuda11-cp39-none-any.whl"}}\n',
            POETRY + 'python = "~PYTHON"\njax = {version = "^@", extras = ["cuda12"]}  # why\n'
            'jaxlib = {version = "==@"}\n',
        ),
        (
            "setup.py",
            'setup(name="jax", python_requires="<3.11",\n'
            '  install_requires=["jax", "jaxlib==0.4.7+cuda11", "nvidia-cublas-cu11==11.1"])',
            'setup(name="jax", python_requires="<3.14",\n'
            '  install_requires=["jax[cuda12]", "jaxlib==@", ])',
        ),
        (
            "pyproject.toml",
            '[project]\nrequires-python = ">=3.8,<3.11"\ndependencies = ["jax==0.4.7"]\n',
            '[project]\nrequires-python = ">=3.12,<3.14"\ndependencies = ["jax==@"]\n',
        ),
        (
            "Dockerfile",
            "RUN echo jax && \\\n  pip install jax jaxlib==0.1.69+cuda111 six==1\n",
            "RUN echo jax && \\\n  pip install jax[cuda12] jaxlib==@ six==1\n",
        ),
        (".python-version", "3.10.4\n", "PYTHON\n"),
        (".python-version", "3.12.1\n", "3.12.1\n"),
        ("Pipfile", '[requires]\npython_version = "3.9"', '[requires]\npython_version = "PYTHON"'),
    ],
)
def test_in_other_files(becomes, name, before, after):
    becomes(name, before, after)


def test_in_a_notebook(becomes):
    before = "!pip install jax jaxlib==0.4.7+cuda11 nvidia-cudnn-cu11==8.6 tensorflow_probability"
    after = "!pip install jax[cuda12] jaxlib==@ tfp-nightly==NIGHTLY"
    code = "import jax, tensorflow_probability"
    becomes("a.ipynb", notebook(before, code), notebook(after, code))


def test_a_line_with_no_such_build_keeps_the_pin_and_says_so(migrate):
    pin = "jaxlib==0.4.7+cuda11.cudnn86\n"
    files = {"a.py": "import jax\n", "requirements.txt": pin}
    report = migrate(files, "--write", "--to", "0.4.13", status=1)
    assert "keeps the accelerator" in report["unresolved"][0]["reason"]
    assert Path("requirements.txt").read_text() == pin


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("requirements.txt", "tensorflow-probability==0.21.0\n", "tfp-nightly==NIGHTLY\n"),
        ("requirements.txt", "tensorflow_probability[jax]>=0.19", "tfp-nightly[jax]==NIGHTLY"),
        (
            "pyproject.toml",
            POETRY + 'tensorflow-probability = "*"\n',
            POETRY + 'tfp-nightly = "==NIGHTLY"\n',
        ),
    ],
)
def test_a_package_with_no_working_release_is_replaced(becomes, name, before, after):
    becomes(name, before, after, "import tensorflow_probability\n")


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("requirements.txt", "jax", "jax\nsetuptools"),
        (
            "setup.py",
            "setup(install_requires=['jax'])",
            "setup(install_requires=['jax', 'setuptools'])",
        ),
        (
            "pyproject.toml",
            '[project]\ndependencies = [\n  "jax",  # why\n]\n',
            '[project]\ndependencies = [\n  "jax",  # why\n  "setuptools",\n]\n',
        ),
        ("pyproject.toml", POETRY + 'jax = "*"\n', POETRY + 'jax = "*"\nsetuptools = "*"\n'),
        (
            "setup.cfg",
            "[options]\ninstall_requires =\n  jax\n",
            "[options]\ninstall_requires =\n  jax\n  setuptools\n",
        ),
        (
            "environment.yml",
            CONDA + "- pip:\n  - jax\n- numpy\n",
            CONDA + "- pip:\n  - jax\n  - setuptools\n- numpy\n",
        ),
    ],
)
def test_a_requirement_is_added_in_the_syntax_of_the_file(becomes, name, before, after):
    becomes(name, before, after, "from distutils.util import strtobool\n")
