"""What `init` takes from the shell commands of a notebook."""

import pytest
from support.repositories import answer, notebook

PIN = "jax==0.4.23"


@pytest.mark.parametrize(
    "cell",
    [
        f"!pip install tqdm \\\n  {PIN}",
        f"!{{sys.executable}} -m pip install {PIN}",
        f"!pip -qq install {PIN}",
        f"!pip uninstall -y jax && pip install {PIN}",
        f"%%bash\nset -e  # it's needed\npip install {PIN}\n",
        f"%conda install -y -c conda-forge {PIN}",
        "!mamba install -n base jax=0.4.23",
        f"!pip install git+https://example.org/b.git#subdirectory=python {PIN}",
        "!pip install -r pins/colab.list",
        "!pip install -qr pins/colab.list",
        "%pip install --requirement=pins/colab.list",
        f"!cd /content; python3 -m pip install -U '{PIN}' 2>&1 | tail -1",
        f"!uv pip install --system {PIN} > /dev/null",
        f"if True:\n    !sudo -H pip3 install {PIN}",
        f"pip install {PIN}",
        f"%%capture\n!pip install {PIN}  # not tqdm",
        f"import os\nos.system('pip install {PIN}')",
        f"!pip install\xa0{PIN}\r\nimport jax",
    ],
)
def test_pin_is_found(init, cell):
    assert init({"a.ipynb": notebook(cell), "pins/colab.list": PIN})["line"] == "0.4.23"


@pytest.mark.parametrize(
    "command",
    [
        "pip install --progress-bar off --upgrade-strategy eager jax; echo done",
        "pip install jax --root-user-action ignore --timeout 60 || echo failed",
        "pip install -t vendor -i https://example.org/simple jax | grep Successfully",
        "pip install --no-binary numpy --only-bin scipy jax &> log",
        "pip install --an-option-of-tomorrow value jax",
        "pip install jax $MORE {others} `cat names`",
        "apt-get install -y ffmpeg && pip install jax && pip show flax",
        "pip uninstall -y tensorflow; pip download six; pip install jax",
        "echo pip install six; pip install jax # and tqdm",
        "conda install --channel nvidia --name base --yes jax",
    ],
)
def test_no_other_word_becomes_a_package(init, command):
    report = init({"a.ipynb": notebook(f"!{command}")})
    assert [each["requirement"] for each in report["requirements"] if each["requirement"]] == [
        "jax"
    ]


def test_bound_with_no_quotes_is_read_as_meant(init):
    assert answer(init({"a.ipynb": notebook("!pip install tqdm>=4.60")}))[2] == ["tqdm>=4.60"]


def test_command_that_cannot_be_read_is_reported(init):
    printed = init({"a.ipynb": notebook(f"!pip install '{PIN}", "!pip install -r gone")}, text=True)
    assert "A shell cannot read it: no closing quotation" in printed
    assert "-r gone (a.ipynb, cell 2)\n    left out: That file cannot be read." in printed


def test_lone_carriage_return_ends_a_line(init):
    report = init({"a.ipynb": notebook("import jax\rx = 1\rjax.tree_map")})
    assert (report["line"], report["reasons"][0]["line"]) == ("0.5.3", 3)
