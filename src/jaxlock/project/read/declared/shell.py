"""Finds what shell commands install with pip, uv or conda, as a notebook has them."""

import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from jaxlock import requirement
from jaxlock.errors.credentials import without_secrets
from jaxlock.project.read import tree
from jaxlock.project.read.declared import conda, conda_spec, listing
from jaxlock.requirement import Requirement

# The options of `pip install`, `uv pip install`, `uv add` and `conda install`.
_WITH_VALUE = """
abi allow-insecure-host branch build-constraint build-constraints cache-dir cert channel client-cert
color config-file config-setting config-settings constraint constraints default-index directory
editable exclude-newer excludes exists-action extra extra-index-url file find-links global-option
group implementation index index-strategy index-url install-option keyring-provider link-mode log
name no-binary only-binary optional overrides platform prefix prerelease progress-bar project proxy
python python-platform python-version refresh-package reinstall-package report requirement
requirements resolution resume-retries retries rev root root-user-action solver src tag target
timeout torch-backend trusted-host upgrade-package upgrade-strategy use-deprecated use-feature
"""
_WITHOUT_VALUE = """
break-system-packages compile compile-bytecode debug dev disable-pip-version-check dry-run exact
force force-reinstall freeze-installed ignore-installed ignore-requires-python isolated offline
override-channels pre prefer-binary quiet refresh reinstall require-hashes require-virtualenv strict
strict-channel-priority system update-deps upgrade use-pep517 user verbose yes
"""
_TAKES_VALUE = dict.fromkeys(_WITH_VALUE.split(), True) | dict.fromkeys(
    _WITHOUT_VALUE.split(), False
)
_PIPS_LETTERS = {"r": "requirement", "c": "constraint", "e": "editable", "i": "index-url"}
_PIPS_LETTERS |= {"f": "find-links", "t": "target", "C": "config-settings", "p": "python"}
_PIPS_LETTERS |= {"P": "upgrade-package", "b": "build-constraints"}
_CONDAS_LETTERS = {"c": "channel", "n": "name", "p": "prefix", "f": "file"}
_CONDA = ("conda", "mamba", "micromamba")
_BEFORE_A_COMMAND = re.compile(r"sudo|env|time|if|then|else|elif|do|command|exec|[!{]|-\w+|\w+=.*")
_PYTHON = re.compile(r"py(thon[\d.]*)?(\.exe)?|[{$].*")
#: Stands for a `#` inside a word, which the shell keeps and shlex would take for a comment.
_HASH = "\ue000"
_LONGEST = 100_000


def installs(script: str, place: str, folder: Path, root: Path) -> Iterator[Requirement]:
    """Yield the requirements of each install in a script that runs in this folder."""
    if not re.search(r"\b(install|add|create|update)\b", script):
        return
    try:
        commands = _commands(script)
    except ValueError as error:
        text = " ".join(without_secrets(script)[:80].split())
        yield Requirement(text, place).without(f"A shell cannot read it: {str(error).lower()}.")
        return
    for words in commands:
        while words and _BEFORE_A_COMMAND.fullmatch(words[0]):
            del words[0]
        program = words[0].rpartition("/")[2] if words else ""
        if _PYTHON.fullmatch(program) and "-m" in words[:-1]:
            words = words[words.index("-m") + 1 :]
            program = words[0]
        if program == "cd" and len(words) == 2:
            folder = folder / words[1]
        elif re.fullmatch(r"pip[\d.]*|uv", program) or program in _CONDA:
            yield from _Install(place, folder, root, program in _CONDA).read(words[1:])


def _commands(script: str) -> list[list[str]]:
    """Return the words of each simple command, less its redirections."""
    if len(script) > _LONGEST:
        raise ValueError(f"it is longer than {_LONGEST} characters")
    text = re.sub(r"(?<=\S)#", _HASH, script.replace("\\\n", "").replace("\xa0", " "))
    # A comment takes its line's end with it.
    lexer = shlex.shlex(text.replace("\n", "\n;"), posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    commands: list[list[str]] = [[]]
    redirection = ""
    for token in (each.replace(_HASH, "#") for each in lexer):
        words = commands[-1]
        if (
            redirection
            and words
            and re.match(r"=|\d+(\.[\d*]|,|$)", token)
            and "&" not in redirection
        ):
            words[-1] += redirection + token  # jax>=0.4 with no quotes, which is meant as a bound
        elif redirection:
            words[-1:] = [word for word in words[-1:] if not word.isdecimal()]
        elif re.fullmatch(r"[;&|()]+", token):
            commands.append([])
        elif not re.fullmatch(r"[<>&|]+", token):
            words.append(token)
        redirection = token if re.fullmatch(r"&?[<>]+[&|]?", token) else ""
    return commands


class _Install:
    def __init__(self, place: str, folder: Path, root: Path, is_conda: bool) -> None:
        self.place, self.folder, self.root, self.is_conda = place, folder, root, is_conda

    def read(self, words: list[str]) -> Iterator[Requirement]:
        arguments = [*self.arguments(words)]
        verbs = [word for option, word in arguments if not option][:2]
        skipped = 2 if verbs[:1] in (["pip"], ["env"]) else 1
        wanted = ("install", "create", "update") if self.is_conda else ("install", "add")
        if not any(verb in wanted for verb in verbs[skipped - 1 : skipped]):
            return
        for option, word in arguments:
            if not option and skipped:
                skipped -= 1
            else:
                yield from self.argument(option, word)

    def arguments(self, words: list[str]) -> Iterator[tuple[str, str]]:
        """Yield each option with its value, and each other word with no option."""
        letters, rest = _CONDAS_LETTERS if self.is_conda else _PIPS_LETTERS, words[::-1]
        while rest:
            word = rest.pop()
            if word.startswith("--"):
                given, equals, value = word[2:].partition("=")
                alike = [name for name in _TAKES_VALUE if name.startswith(given)]
                name = alike[0] if len(alike) == 1 else given  # pip takes an abbreviation
                known = name in _TAKES_VALUE or name.startswith("no-") or not name
                follows = bool(rest) and not rest[-1].startswith("-")
                if equals or (follows and (_TAKES_VALUE.get(name) or not known)):
                    yield name, value if equals else rest.pop()
            elif word.startswith("-"):
                if short := re.search(f"([{''.join(letters)}])(.*)", word):
                    yield letters[short[1]], short[2] or (rest.pop() if rest else "")
            else:
                yield "", word

    def argument(self, option: str, word: str) -> Iterator[Requirement]:
        unread = Requirement(word, self.place)
        if option and option not in _TAKES_VALUE:
            yield unread.without(f"It may be the value of --{option}, an option that is not known.")
        elif option in ("", "editable") and re.search(r"[{$`]", re.sub(r"://.*", "", word)):
            yield unread.without("It is computed when the notebook runs.")
        elif option in ("", "editable"):
            yield (conda_spec if self.is_conda else requirement).parse(word, self.place, None)
        elif option.startswith(("requirement", "constraint", "file")):
            yield from self.in_file(word, "-c" if option.startswith("constraint") else "-r")

    def in_file(self, name: str, flag: str) -> Iterator[Requirement]:
        # Notebooks often clone their own repository and run in that, wherever they are kept.
        tails = (self.root.joinpath(*Path(name).parts[start:]) for start in range(4))
        places = (self.folder / name, *tails)
        inside = (path for path in places if ".." not in Path(tree.shown(path, self.root)).parts)
        if not (path := next(filter(os.path.isfile, inside), None)):
            yield Requirement(f"{flag} {name}", self.place).without("That file cannot be read.")
        elif path.suffix in (".yml", ".yaml"):
            yield from conda.read(path, self.root)
        else:
            for each in listing.read(path, self.root):
                yield replace(each, role="constraint") if flag == "-c" else each
