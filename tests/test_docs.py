"""Every command in the manual parses, its Python runs, and its links and paths lead somewhere."""

import argparse
import contextlib
import functools
import importlib
import importlib.util
import inspect
import io
import re
import shlex
import shutil
import subprocess
import sys
import textwrap
from unittest import mock

import pytest
from support.product import ROOT
from support.tools import run

from jaxlock import cli
from jaxlock._util import files
from jaxlock.errors import JaxlockError
from scripts.docs.examples import TRACEBACK

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
MANIFEST = files.read_toml(ROOT / "pixi.toml")
TASKS = MANIFEST["tasks"] | MANIFEST["feature"]["dev"]["tasks"]
BLOCK = re.compile(r"(?ms)^ *```(\w*)\n(.*?)^ *```$")
OTHER_PROGRAMS_FLAGS = {"--env", "--env-file", "--find-links", "--gpus", "--nv", "--token"}
# The architecture page shows rules as they stand in a module of rules, without its imports.
NAMES_FOR_RULES = """
import importlib, pkgutil
for package in ("jaxlock.rewrite.rules", "jaxlock.diagnosis.explain.rules"):
    for module in pkgutil.iter_modules(importlib.import_module(package).__path__, package + "."):
        names = vars(importlib.import_module(module.name))
        globals().update({name: x for name, x in names.items() if not name.startswith("_")})
"""

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
needs_bash = pytest.mark.skipif(sys.platform == "win32" or not shutil.which("bash"), reason="bash")


def blocks(text, *languages):
    return [textwrap.dedent(code) for name, code in BLOCK.findall(text) if name in languages]


def spans(text):
    """Return the inline code of a page, with each row of the table of tasks as a command."""
    text = re.sub(
        r"(?s)\| `pixi run \.\.\.` \|.*?\n\n",
        lambda table: re.sub(r"(?m)(^\||`,) `", r"\1 `pixi run ", table[0].partition("\n")[2]),
        BLOCK.sub("", text),
    )
    return [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", text)]


def simple_commands(script):
    """Yield the words of each command, also of those in a pipeline, a list or `$(...)`."""
    for line in script.replace("\\\n", " ").splitlines():
        lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        words = []
        for word in (*lexer, ";"):
            if word in ("&&", "||", "|", ";", "(", ")"):
                yield words
                words = []
            else:
                words.append(word)


@functools.cache
def command_parsers():
    (commands,) = (x for x in cli.build_parser()._actions if isinstance(x.choices, dict))
    return commands.choices


class ParserBuiltError(Exception):
    """Stops a script at the moment when it would parse its arguments."""


@functools.cache
def script_parser(name):
    """Return the parser of `python -m NAME`, or an empty one if that script has none."""
    module = importlib.import_module(name)
    if hasattr(module, "__path__"):
        module = importlib.import_module(f"{name}.__main__")
    if "ArgumentParser" not in inspect.getsource(module):
        return argparse.ArgumentParser()

    def stop(parser, *_):
        raise ParserBuiltError(parser)

    patched = mock.patch.multiple(
        argparse.ArgumentParser, parse_known_args=stop, parse_known_intermixed_args=stop
    )
    with patched, pytest.raises(ParserBuiltError) as stopped:
        module.main()
    return stopped.value.args[0]


def flags(words):
    return {flag for word in words for flag in re.findall(r"^\[?(--?[a-z][a-z-]*)", word)}


def check_arguments(parser, words, complete):
    """Parse a complete command. Of one that a sentence mentions, look up only the flags."""
    if not complete:
        unknown = flags(words) - parser._option_string_actions.keys()
        assert not unknown, f"{parser.prog} has no {unknown}"
        return
    try:
        with contextlib.redirect_stderr(io.StringIO()) as errors:
            parser.parse_args(words)
    except (SystemExit, JaxlockError) as error:
        raise AssertionError(f"{parser.prog} refuses {words}: {errors.getvalue()}") from error


def check_pixi(words, complete):
    action, *words = words
    if action not in ("run", "install"):
        return
    while words[:1] in (["-e"], ["-m"]):
        option, value, *words = words
        assert option == "-m" or value in MANIFEST["environments"], f"no environment {value}"
    if action == "run" and words and words[0] != "python":
        assert words[0] in TASKS, f"no task {words[0]}"
        check_command([*shlex.split(TASKS[words[0]]["cmd"])[:3], *words[1:]], complete)


def check_command(words, complete):
    """Check a command of ours, also behind a launcher such as `srun`."""
    for index, word in enumerate(words):
        rest = words[index + 1 :]
        if word == "jaxlock" and rest:
            assert rest[0] in command_parsers(), f"jaxlock has no command {rest[0]}"
            return check_arguments(command_parsers()[rest[0]], rest[1:], complete)
        if word in ("pixi", "scripts/pixiw") and rest:
            return check_pixi(rest, complete)
        if word == "-m" and rest and rest[0].startswith("scripts."):
            assert importlib.util.find_spec(rest[0]), f"no script {rest[0]}"
            return check_arguments(script_parser(rest[0]), rest[1:], complete)
        if word.startswith("tests/"):
            assert (ROOT / word).exists(), f"no file {word}"
    return None


def check_script(script, complete=True):
    result = subprocess.run(["bash", "-n"], input=script, text=True, capture_output=True)
    assert result.returncode == 0, result.stderr
    for words in simple_commands(script):
        check_command(words, complete)


def check_commands(text):
    for language, _ in BLOCK.findall(text):
        assert language in ("sh", "console", "ipython", "dockerfile", "python", "text"), language
    for script in blocks(text, "sh"):
        check_script(script)
    for block in blocks(text, "console", "ipython", "dockerfile"):
        check_script("\n".join(re.findall(r"(?m)^(?:\$ |%|RUN )(.*)", block)))
    for span in spans(text):
        first, *words = span.split()
        if first in command_parsers() and flags(words):
            check_arguments(command_parsers()[first], words, complete=False)
        elif first in ("jaxlock", "pixi", "scripts/pixiw", "srun", "python"):
            check_command([first, *words], complete=False)
        elif first in ("pip", "uv", "conda-lock", "micromamba", "podman", "%pip"):
            check_script(span)
        elif first.startswith("--") and not first.startswith("--xla_"):
            assert flags([first]) <= every_flag(), f"no command has {first}"


@functools.cache
def every_flag():
    modules = (re.match(r"python -m (\S+)", task["cmd"]) for task in TASKS.values())
    parsers = [*command_parsers().values(), *(script_parser(x[1]) for x in modules if x)]
    own = {flag for parser in parsers for flag in parser._option_string_actions}
    return own | OTHER_PROGRAMS_FLAGS


def check_link(source, link):
    path, _, anchor = link.partition("#")
    target = source.parent / path if path else source
    assert target.exists(), f"{source.name} links to {link}, which does not exist"
    if anchor:
        headings = re.findall(r"(?m)^#+ (.*)", BLOCK.sub("", target.read_text("utf-8")))
        anchors = [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
        assert anchors.count(anchor) == 1, f"{source.name} links to {link}, which is no one heading"


@needs_bash
@each_page
def test_commands(page):
    check_commands(page.read_text("utf-8"))


@needs_bash
def test_job_scripts():
    scripts = [path for path in ROOT.glob("envs/cluster/*") if path.suffix != ".yaml"]
    assert scripts
    for path in scripts:
        check_script(path.read_text("utf-8"), complete=False)


@needs_bash
@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("```sh\njaxlock instal env\n```", "no command instal"),
        ("```sh\nsrun jaxlock smoke --everywhere\n```", "refuses"),
        ("```sh\ncat log | jaxlock explain a.log b.log\n```", "refuses"),
        ("```sh\nenv $(jaxlock guests) true\n```", "no command guests"),
        ("```sh\npixi install -e rocm\n```", "no environment rocm"),
        ("```sh\nscripts/pixiw run tests\n```", "no task tests"),
        ("```sh\npixi run curate 0.6.2 --quickly\n```", "refuses"),
        ("```sh\npixi run test-slow tests/slow/test_nothing.py\n```", "no file"),
        ("```sh\npython -m scripts.relock\n```", "no script"),
        ("```sh\npip install 'jax\n```", "unexpected EOF"),
        ("```shell\njaxlock list\n```", "shell"),
        ("Run `jaxlock verify --file`.", "has no"),
        ("Run `migrate --overwrite`.", "has no"),
        ("Give `--sloppy`.", "no command has"),
        ("| `pixi run ...` | Does |\n|---|---|\n| `lock [--all]` | Locks. |\n\n", "has no"),
    ],
)
def test_broken_command_is_noticed(text, complaint):
    with pytest.raises(AssertionError, match=complaint):
        check_commands(text)


@each_page
def test_python_runs(page, tmp_path):
    for code in blocks(page.read_text("utf-8"), "python"):
        if code.startswith("import jax\n"):
            # There is no JAX here. The slow tests run what `migrate` writes, and this is that.
            script = tmp_path / "train.py"
            script.write_text("import jax\n\njax.random.uniform(jax.random.PRNGKey(0))\n")
            cli.main(["migrate", str(script), "--from", "0.4.38", "--write"])
            assert set(code.splitlines()) <= set(script.read_text().splitlines())
        else:
            names = NAMES_FOR_RULES if page.name == "architecture.md" else ""
            run(sys.executable, "-W", "error", "-c", names + code, cwd=tmp_path)


def test_readme_quotes_what_explain_prints(tmp_path, monkeypatch, capsys):
    (session,) = blocks(PAGES[0].read_text("utf-8"), "console")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "error.log").write_text(TRACEBACK)
    assert cli.main(["explain", "error.log"]) == 1
    assert session.partition("$ jaxlock explain error.log\n")[2] == capsys.readouterr().out


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links(page):
    text = BLOCK.sub("", page.read_text("utf-8"))
    for link in re.findall(r"\]\((?!https:)([^)]+)\)", re.sub(r"`[^`]+`", "", text)):
        check_link(page, link)


@pytest.mark.parametrize("link", ["docs/nothing.md", "docs/lines.md#nothing", "#nothing"])
def test_broken_link_is_noticed(link):
    with pytest.raises(AssertionError, match="links to"):
        check_link(PAGES[0], link)


@each_page
def test_named_paths_exist(page):
    # A capital letter marks a placeholder. The other folders also occur in users' projects.
    ours = r"(?:envs|lockfiles|measured|scripts|smoke_tests|src/jaxlock|tests/slow)/[a-z\d_./-]+"
    named = [span for span in spans(page.read_text("utf-8")) if re.fullmatch(ours, span)]
    assert [path for path in named if not (ROOT / path).exists()] == []


def test_pages_that_the_code_names_exist():
    folders = ("src", "scripts", "envs", "notebooks", ".github")
    kinds = (".py", ".toml", ".ipynb", ".yml", ".js", ".html")
    sources = [x for name in folders for x in (ROOT / name).rglob("*") if x.suffix in kinds]
    named = r"(?<![\w/:])docs/[\w-]+\.md(?:#[\w-]+)?"
    links = {link for path in sources for link in re.findall(named, path.read_text("utf-8"))}
    assert links
    for link in links:
        check_link(PAGES[0], link)
