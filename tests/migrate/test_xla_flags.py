"""`migrate` and the flags of XLA that the new line refuses."""

import json
import os
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from jaxlock.catalog import Catalog
from jaxlock.migrate.code import Code
from jaxlock.migrate.flags import Flags
from jaxlock.migrate.scope import Scope
from jaxlock.rewrite import line_index

GONE = "--xla_gpu_enable_async_collectives=true"
ALSO = "--xla_gpu_enable_triton_softmax_fusion"
GOOD = "--xla_gpu_triton_gemm_any=True"
DEVICES = "--xla_force_host_platform_device_count=2"
PRECISE = "--xla_gpu_triton_gemm_disable_reduced_precision_reduction=true"
MAIN = {"main.py": "import jax\n"}


def spelt(text):
    for name, flag in {"GONE": GONE, "ALSO": ALSO, "GOOD": GOOD, "DEVICES": DEVICES}.items():
        text = text.replace(name, flag)
    return text


def migrated(migrate, name, text, *flags, status=0):
    """Return the file's new text and the report. A second run must find nothing to do."""
    report = migrate({**MAIN, name: spelt(text)}, "--write", *flags, status=status)
    assert not migrate({}, *flags, status=status)["edits"]
    return Path(name).read_bytes().decode(), report


def test_a_refused_flag_in_the_code_is_taken_out(migrate):
    code = 'import os\nos.environ["XLA_FLAGS"] = "{}"\nimport jax\n'
    text, report = migrated(migrate, "train.py", code.format("GONE DEVICES"), "--from", "0.4.25")
    assert text == code.format(DEVICES)
    symbol = "--xla_gpu_enable_async_collectives"
    edit = {"file": "train.py", "line": 2, "cell": None, "symbol": symbol, "replacement": ""}
    assert report["edits"] == [edit]


def test_a_flag_stays_on_a_line_that_has_it(migrate):
    code = f'import os\nos.environ["XLA_FLAGS"] = "{GONE}"\n'
    assert migrated(migrate, "train.py", code, "--to", "0.4.25")[0] == code


#: ENV stands for the variable. Each program is run, to compare its value with the one it had.
PYTHON = [
    ('ENV = "GONE"', 'ENV = ""'),
    ('ENV = " GONE ALSO "', 'ENV = ""'),
    ("ENV = 'GOOD GONE'  # GONE is fast", "ENV = 'GOOD'  # GONE is fast"),
    ('ENV = "GONE GOOD ALSO DEVICES"', 'ENV = "GOOD DEVICES"'),
    ('ENV = "GOOD"\nENV += " GONE"', 'ENV = "GOOD"\n'),
    ('ENV = "GOOD"\nif n:\n    ENV += " GONE"', 'ENV = "GOOD"\nif n:\n    ENV += ""'),
    ('ENV = "GOOD GONE "\nENV += "DEVICES"', 'ENV = "GOOD "\nENV += "DEVICES"'),
    (
        'ENV = "GOOD"\nENV += " GONE "\nENV += "DEVICES"',
        'ENV = "GOOD"\nENV += " "\nENV += "DEVICES"',
    ),
    (
        'os.environ.setdefault("XLA_FLAGS", "GONE GOOD")',
        'os.environ.setdefault("XLA_FLAGS", "GOOD")',
    ),
    ('os.putenv("XLA_FLAGS", "GONE")', 'os.putenv("XLA_FLAGS", "")'),
    ('os.environ.update(XLA_FLAGS="GONE GOOD")', 'os.environ.update(XLA_FLAGS="GOOD")'),
    ('os.environ.update({"XLA_FLAGS": "GONE"})', 'os.environ.update({"XLA_FLAGS": ""})'),
    ('ENV = f"{old} GONE"', 'ENV = f"{old}"'),
    ('ENV = f"{old} GONE "', 'ENV = f"{old} ".strip()'),
    ('ENV = old + " GONE "', 'ENV = old + ""'),
    ('ENV = old + " " + "GONE"', 'ENV = (old + " " + "").strip()'),
    ('ENV = f"--xla_gpu_triton_fusion_level={n + 1} GOOD"', 'ENV = f"GOOD"'),
    ('ENV = "GOOD --xla_gpu_triton_fusion_level=" + str(n)', 'ENV = "GOOD"'),
    ('ENV = (\n    "GONE "\n    "GOOD "\n    "ALSO "\n)', 'ENV = (\n    "GOOD "\n)'),
    ('ENV = (\n    "GONE "\n    "ALSO "\n)', 'ENV = (\n    ""\n)'),
    ('ENV = "GOOD" " GONE " "DEVICES"', 'ENV = "GOOD" " " "DEVICES"'),
    ('ENV = "GOOD " \\\n    "GONE"', 'ENV = "GOOD "'),
    (
        'ENV = (\n    "GOOD "  # a\n    "GONE "  # b\n    "DEVICES"\n)',
        'ENV = (\n    "GOOD "  # a\n    # b\n    "DEVICES"\n)',
    ),
    ('ENV = """\n    GONE\n    GOOD\n    ALSO\n"""', 'ENV = """\n    GOOD\n"""'),
    ('ENV = """\n    GONE\n"""', 'ENV = """"""'),
    ('ENV = " ".join(["GONE", "GOOD", "ALSO"])', 'ENV = " ".join(["GOOD"])'),
    ('ENV = " ".join(["GOOD", "GONE", "ALSO"])', 'ENV = " ".join(["GOOD", ])'),
    ('ENV = " ".join(("GONE", "GOOD"))', 'ENV = " ".join(("", "GOOD"))'),
    ('ENV = " ".join(("GONE", "ALSO"))', 'ENV = " ".join(("", "")).strip()'),
    (
        'fast = [\n    "GOOD",\n    "GONE",\n]\nfast.append("ALSO")\nENV = " ".join(fast)',
        'fast = [\n    "GOOD",\n]\nENV = " ".join(fast)',
    ),
    ('FAST = "GONE"\nENV = f"{old} {FAST}"', 'FAST = ""\nENV = f"{old} {FAST}".strip()'),
    ('XLA_FLAGS = "GONE"\nENV = XLA_FLAGS', 'XLA_FLAGS = ""\nENV = XLA_FLAGS'),
    (
        'XLA_FLAGS = "GONE"\nENV = f"{old} {XLA_FLAGS}"',
        'XLA_FLAGS = ""\nENV = f"{old} {XLA_FLAGS}".strip()',
    ),
    (
        'def fast():\n    return "GONE"\nENV = old\nENV += " " + fast()',
        'def fast():\n    return ""\nENV = old\nENV += (" " + fast()).rstrip()',
    ),
    ('ENV = "GONE" if n else "GOOD"', 'ENV = "" if n else "GOOD"'),
]


def flags_set_by(program, old):
    environ = {}
    system = SimpleNamespace(environ=environ, putenv=environ.__setitem__)
    exec(program, {"os": system, "old": old, "n": 1})
    return environ["XLA_FLAGS"]


def assert_only_the_refused_flags_went(before, after):
    refused = (GONE, ALSO, "--xla_gpu_triton_fusion_level")
    assert after.split() == [flag for flag in before.split() if not flag.startswith(refused)]
    assert not after.isspace(), "XLA takes a blank value for the name of a file"


@pytest.mark.parametrize(("before", "after"), PYTHON)
def test_python(migrate, before, after):
    before, after = (spelt(x).replace("ENV", 'os.environ["XLA_FLAGS"]') for x in (before, after))
    assert migrated(migrate, "train.py", before)[0] == after
    for old in ("", "--xla_dump_to=here"):
        assert_only_the_refused_flags_went(flags_set_by(before, old), flags_set_by(after, old))


SHELL = [
    ('export XLA_FLAGS="GONE GOOD"  # GONE', 'export XLA_FLAGS="GOOD"  # GONE'),
    ("export XLA_FLAGS=GONE", "export XLA_FLAGS="),
    ("XLA_FLAGS=' GONE ALSO '", "XLA_FLAGS=''"),
    ('XLA_FLAGS="$XLA_FLAGS GONE "', 'XLA_FLAGS="$XLA_FLAGS"'),
    ('XLA_FLAGS="GONE ${XLA_FLAGS}"', 'XLA_FLAGS="${XLA_FLAGS}"'),
    ('XLA_FLAGS=$XLA_FLAGS" GONE"', 'XLA_FLAGS=$XLA_FLAGS""'),
    ('XLA_FLAGS="GOOD"" GONE ""DEVICES"', 'XLA_FLAGS="GOOD"" ""DEVICES"'),
    ('XLA_FLAGS+=" GONE"', 'XLA_FLAGS+=""'),
    (
        'XLA_FLAGS="GOOD"\nXLA_FLAGS+=" GONE "\nXLA_FLAGS+="DEVICES"',
        'XLA_FLAGS="GOOD"\nXLA_FLAGS+=" "\nXLA_FLAGS+="DEVICES"',
    ),
    ('XLA_FLAGS="GONE \\\n  GOOD \\\n  ALSO"', 'XLA_FLAGS="GOOD"'),
    ('XLA_FLAGS="GOOD\n  GONE\n  DEVICES\n"', 'XLA_FLAGS="GOOD\n  DEVICES\n"'),
    ('XLA_FLAGS="--xla_dump_to=$(echo "a") GONE"', 'XLA_FLAGS="--xla_dump_to=$(echo "a")"'),
    ('XLA_FLAGS="--xla_gpu_triton_fusion_level=${N:-1} GOOD"', 'XLA_FLAGS="GOOD"'),
    ("XLA_FLAGS=${XLA_FLAGS:-GONE\n  GOOD}", "XLA_FLAGS=${XLA_FLAGS:-GOOD}"),
    ('XLA_FLAGS="${XLA_FLAGS:-GONE}"', 'XLA_FLAGS="${XLA_FLAGS:-}"'),
    ('XLA_FLAGS="${XLA_FLAGS:+$XLA_FLAGS }GONE"', 'XLA_FLAGS="${XLA_FLAGS:+$XLA_FLAGS }"'),
    ('FAST="GONE"\nXLA_FLAGS="$XLA_FLAGS $FAST"', 'FAST=""\nXLA_FLAGS="$XLA_FLAGS${FAST:+ $FAST}"'),
    (
        'FAST=(\n  "GONE"\n  GOOD  # a\n  ALSO\n)\nXLA_FLAGS="${FAST[*]}"',
        'FAST=(\n  GOOD  # a\n)\nXLA_FLAGS="${FAST[*]}"',
    ),
    (
        'XLA_FLAGS=GONE\nXLA_FLAGS="$XLA_FLAGS $MORE"',
        'XLA_FLAGS=\nXLA_FLAGS="$XLA_FLAGS${MORE:+ $MORE}"',
    ),
    ('FAST=("GONE" "ALSO")\nXLA_FLAGS="${FAST[*]}"', 'FAST=()\nXLA_FLAGS="${FAST[*]}"'),
]


@pytest.mark.parametrize(("before", "after"), SHELL)
def test_shell_scripts(migrate, before, after):
    assert migrated(migrate, "run.sh", before)[0] == spelt(after)
    if not (bash := shutil.which("bash")):
        pytest.skip("there is no bash to run the script")
    for old in ("", "--xla_dump_to=here"):
        scripts = (f'XLA_FLAGS={old}\n{spelt(x)}\nprintf %s "$XLA_FLAGS"' for x in (before, after))
        values = (subprocess.check_output([bash, "-c", x], text=True) for x in scripts)
        assert_only_the_refused_flags_went(*values)


OTHERS = [
    ("run.sh", "XLA_FLAGS=GONE $PYTHON a.py\n", "XLA_FLAGS= $PYTHON a.py\n"),
    ("run.sh", "XLA_FLAGS=GONE \\\n  python a.py\n", "XLA_FLAGS= \\\n  python a.py\n"),
    ("run.sh", "docker run -e XLA_FLAGS=GONE --rm x\n", "docker run -e XLA_FLAGS= --rm x\n"),
    ("run.sh", 'docker run -e "XLA_FLAGS=GONE GOOD" x\n', 'docker run -e "XLA_FLAGS=GOOD" x\n'),
    ("run.sh", 'ssh a "XLA_FLAGS=\\"GOOD GONE\\" b"\n', 'ssh a "XLA_FLAGS=\\"GOOD\\" b"\n'),
    ("run.sh", 'XLA_FLAGS="GOOD \\\r\n GONE"\r\nb\r\n', 'XLA_FLAGS="GOOD"\r\nb\r\n'),
    ("run.csh", "setenv XLA_FLAGS GONE\n", 'setenv XLA_FLAGS ""\n'),
    ("launch", "#!/bin/sh\nexport XLA_FLAGS=GONE\n", "#!/bin/sh\nexport XLA_FLAGS=\n"),
    (
        "a.sbatch",
        "#SBATCH --export=ALL,XLA_FLAGS=GONE,N=1\n",
        "#SBATCH --export=ALL,XLA_FLAGS=,N=1\n",
    ),
    ("a.pbs", '#PBS -v XLA_FLAGS="GONE GOOD"\n', '#PBS -v XLA_FLAGS="GOOD"\n'),
    (".env", "XLA_FLAGS=GONE GOOD ALSO\nN=1\n", "XLA_FLAGS=GOOD\nN=1\n"),
    ("Makefile", "export XLA_FLAGS := GOOD \\\n\tGONE\n", "export XLA_FLAGS := GOOD\n"),
    ("Makefile", "a:\n\tXLA_FLAGS=GONE $(PY) a.py\n", "a:\n\tXLA_FLAGS= $(PY) a.py\n"),
    (
        "Makefile",
        "FAST = GONE\nexport XLA_FLAGS = $(MINE) $(FAST)\n",
        "FAST =\nexport XLA_FLAGS = $(strip $(MINE) $(FAST))\n",
    ),
    (
        "Dockerfile",
        'ENV A=1 \\\n  XLA_FLAGS="GONE" \\\n  B=2\n',
        'ENV A=1 \\\n  XLA_FLAGS="" \\\n  B=2\n',
    ),
    ("Dockerfile", "ENV XLA_FLAGS GONE\nRUN x\n", 'ENV XLA_FLAGS ""\nRUN x\n'),
    ("Dockerfile", "ENV XLA_FLAGS GONE GOOD\n", "ENV XLA_FLAGS GOOD\n"),
    ("gpu.Dockerfile", 'ENV XLA_FLAGS="${XLA_FLAGS} GONE"\n', 'ENV XLA_FLAGS="${XLA_FLAGS}"\n'),
    (
        "Dockerfile",
        'ENV XLA_FLAGS="GOOD \\\n# fast\n  GONE \\\n  DEVICES"\n',
        'ENV XLA_FLAGS="GOOD \\\n# fast\n  DEVICES"\n',
    ),
    (
        "a.def",
        "%environment\n  export XLA_FLAGS='GONE GOOD'\n",
        "%environment\n  export XLA_FLAGS='GOOD'\n",
    ),
    ("job.yaml", "env:\n  XLA_FLAGS: GONE\n  N: 1\n", 'env:\n  XLA_FLAGS: ""\n  N: 1\n'),
    ("job.yaml", "env:\n  XLA_FLAGS: GONE GOOD  # a\n", "env:\n  XLA_FLAGS: GOOD  # a\n"),
    ("job.yaml", "XLA_FLAGS: >-\n  GONE\n  GOOD\n  ALSO\nN: 1\n", "XLA_FLAGS: >-\n  GOOD\nN: 1\n"),
    ("job.yaml", "XLA_FLAGS: |\n  GONE\nN: 1\n", "XLA_FLAGS: |\nN: 1\n"),
    (
        "job.yaml",
        "- name: XLA_FLAGS\n  value: GONE\n- name: N\n",
        '- name: XLA_FLAGS\n  value: ""\n- name: N\n',
    ),
    ("job.yaml", "- XLA_FLAGS=GONE\n- N=1\n", "- XLA_FLAGS=\n- N=1\n"),
    ("job.yaml", "xla_flags:\n  - GONE\n  - GOOD\nn: 1\n", "xla_flags:\n  - GOOD\nn: 1\n"),
    ("job.yaml", "xla_flags:\n  - GONE\n  - ALSO\nn: 1\n", 'xla_flags:\n  - ""\nn: 1\n'),
    ("pixi.toml", 'env = { XLA_FLAGS = "GONE", N = "1" }\n', 'env = { XLA_FLAGS = "", N = "1" }\n'),
    ("a.py", "os.system('XLA_FLAGS=GONE python b.py')\n", "os.system('XLA_FLAGS= python b.py')\n"),
    ("a.py", 'run(["env", "XLA_FLAGS=GONE GOOD"])\n', 'run(["env", "XLA_FLAGS=GOOD"])\n'),
    (
        "run.sh",
        'XLA_FLAGS="--xla_gpu_graph_level=0 --xla_gpu_simplify_all_fp_conversions GONE"\n',
        'XLA_FLAGS="--xla_gpu_enable_command_buffer= --xla_allow_excess_precision"\n',
    ),
]


@pytest.mark.parametrize(("name", "before", "after"), OTHERS)
def test_other_files(migrate, name, before, after):
    assert migrated(migrate, name, before)[0] == spelt(after)


def test_a_notebook(migrate):
    cells = {
        "%env XLA_FLAGS=GONE GOOD": "%env XLA_FLAGS=GOOD",
        "%env XLA_FLAGS GONE\nimport os": "%env XLA_FLAGS=\nimport os",
        '!XLA_FLAGS="GOOD GONE" python a.py': '!XLA_FLAGS="GOOD" python a.py',
        "%%bash\nexport XLA_FLAGS=GONE\n": "%%bash\nexport XLA_FLAGS=\n",
        'os.environ["XLA_FLAGS"] = "GONE GOOD"': 'os.environ["XLA_FLAGS"] = "GOOD"',
    }
    stored = [{"cell_type": "code", "source": [source], "outputs": []} for source in cells]
    text, report = migrated(migrate, "a.ipynb", json.dumps({"cells": stored}))
    assert ["".join(x["source"]) for x in json.loads(text)["cells"]] == [
        *map(spelt, cells.values())
    ]
    assert [each["cell"] for each in report["edits"]] == [1, 2, 3, 4, 5]


def test_a_constant_in_another_module(migrate):
    use = 'import os, tuning\nos.environ["XLA_FLAGS"] = os.getenv("MINE", "") + " " + tuning.FAST\n'
    migrate({"tuning.py": f'FAST = "{GONE}"\n', "train.py": use}, "--write")
    assert Path("tuning.py").read_text() == 'FAST = ""\n'
    assert Path("train.py").read_text().endswith(' + " " + tuning.FAST).strip()\n')


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_script_keeps_its_encoding(migrate, encoding):
    Path("run.ps1").write_bytes(f'$env:XLA_FLAGS = "{GONE} {GOOD}"\r\n'.encode(encoding))
    migrate(MAIN, "--write")
    assert Path("run.ps1").read_bytes() == f'$env:XLA_FLAGS = "{GOOD}"\r\n'.encode(encoding)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.py", '"""Run it with XLA_FLAGS=GONE."""\n# os.environ["XLA_FLAGS"] = "GONE"\n'),
        (
            "a.py",
            'if "GONE" in flags:\n    print("Drop GONE")\n    flags = flags.replace("GONE", "")\n',
        ),
        ("a.py", 'parser.add_argument("--xla_flags", help="such as GONE")\n'),
        ("a.py", 'fast = "--xla_tpu_x=1 GONE"\nos.environ["LIBTPU_INIT_ARGS"] = fast\n'),
        ("a.py", 'os.environ["XLA_FLAGS"] = f"--xla_force_host_platform_device_count={n}"\n'),
        ("a.py", 'os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=%d" % n\n'),
        ("a.py", 'os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=" + str(n)\n'),
        ("a.py", 'os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=" f"{n}"\n'),
        ("a.py", 'os.environ["XLA_FLAGS"] = f"--xla_gpu_{name}=true"\n'),
        ("a.py", 'found = re.sub(r"--xla_force_host_platform_device_count=\\S+", "", XLA_FLAGS)\n'),
        ("a.py", 'N = "--xla_force_host_platform_device_count"\nenv["XLA_FLAGS"] = f"{N}=2"\n'),
        ("run.sh", '# export XLA_FLAGS=GONE\necho "GONE is gone"\n'),
        ("run.sh", 'export XLA_FLAGS="--xla_force_host_platform_device_count="$N\n'),
        ("run.sh", "export XLA_FLAGS=\"--xla_gpu_enable_command_buffer='' GOOD\"\n"),
        ("run.sh", 'export LIBTPU_INIT_ARGS="--xla_enable_async_all_gather=true GONE"\n'),
        ("run.sh", "export TF_XLA_FLAGS=GONE\n"),
        ("README.md", "export XLA_FLAGS=GONE\n"),
        ("big.sh", "export XLA_FLAGS=GONE\n" + "\n" * 2**20),
    ],
    ids=lambda each: each[:40],
)
def test_what_sets_no_refused_flag_is_left_alone(migrate, name, text):
    assert migrated(migrate, name, text)[0] == spelt(text)


@pytest.mark.parametrize(
    ("value", "advice"),
    [
        (f'"{PRECISE}"', "It affects results"),
        ('"--xla_force_host_platform_devices_count=2"', f"Did you mean {DEVICES}?"),
        (f'"{GONE} intra_op_parallelism_threads=1"', "cannot edit it safely"),
        (f'""; add_flag("{GONE}")', "cannot tell"),
        ('"--xla_tpu_enable_x=true"', "Move it to LIBTPU_INIT_ARGS"),
        ('"--xla_gpu_autotune_level=false"', "takes an integer"),
        ('"--xla_gpu_triton_fusion_level=%d --xla_dump_to=%s" % both', "cannot edit it safely"),
        ('" ".join(f"--{k}={v}" for k, v in {"xla_gpu_graph_level": 0}.items())', "cannot tell"),
    ],
)
def test_what_needs_a_person_remains(migrate, value, advice):
    code = f'import os\nos.environ["XLA_FLAGS"] = {value}\n'
    text, report = migrated(migrate, "train.py", code, status=1)
    (remaining,) = report["remaining"]
    assert (text, remaining["line"]) == (code, 2)
    assert advice in remaining["advice"]


def test_a_flag_that_affects_results_names_the_last_line_with_it(migrate):
    report = migrated(migrate, "run.sh", f"export XLA_FLAGS={PRECISE}\n", status=1)[1]
    assert report["remaining"][0]["last_line"] == report["reachable"] == "0.5.3"


def test_a_flag_that_affects_results_goes_once_the_change_is_accepted(tmp_path):
    (tmp_path / "run.sh").write_text(f"export XLA_FLAGS={PRECISE}\n")
    code = Code(Scope([tmp_path]), line_index.load(Catalog().line("current")))
    Flags(code, accepts_changes=True)
    assert [each.content() for each in code.edited()] == [b"export XLA_FLAGS=\n"]


def test_a_flag_that_is_newer_than_the_line_remains(migrate):
    script = "export XLA_FLAGS=--xla_cpu_ftz=false\n"
    report = migrated(migrate, "run.sh", script, "--to", "0.4.38", status=1)[1]
    assert "Use a newer JAX" in report["remaining"][0]["advice"]


def test_a_file_that_may_not_be_edited_remains(migrate):
    Path("run.sh").write_text(script := f"export XLA_FLAGS={GONE}\n")
    os.chmod("run.sh", 0o444)
    workflow = ".github/workflows/test.yml"
    report = migrate({**MAIN, workflow: f"env:\n  XLA_FLAGS: {GONE}\n"}, "--write", status=1)
    assert [each["file"] for each in report["remaining"]] == ["run.sh", workflow]
    assert "read-only" in report["remaining"][0]["advice"]
    assert not report["edits"]
    assert Path("run.sh").read_text() == script
    migrate({}, "main.py", ".github", "--write")
    assert Path(workflow).read_text() == 'env:\n  XLA_FLAGS: ""\n'


def test_a_value_that_may_be_left_blank_remains(migrate):
    report = migrated(migrate, ".env", 'FAST=GONE\nXLA_FLAGS="${MINE} ${FAST}"\n', status=1)[1]
    assert "may be only blanks" in report["remaining"][0]["advice"]


def test_the_variable_of_this_shell_gets_a_note(migrate, monkeypatch):
    monkeypatch.setenv("XLA_FLAGS", f"{GONE} {DEVICES}")
    assert any(f"`export XLA_FLAGS={DEVICES}`" in note for note in migrate(MAIN)["notes"])
