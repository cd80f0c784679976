"""`verify --files` goes by the archives with the lock's hashes, and not by RECORD."""

import importlib.util
import json
import marshal
import py_compile
import shutil
import struct
import subprocess

import pytest
from support import packages, product

from jaxlock import environment, verify
from jaxlock._util import cache, files
from jaxlock.environment.integrity import archives, comparison, fingerprints
from jaxlock.environment.integrity.layout import Layout
from jaxlock.install import install
from jaxlock.install.origin import Origin
from jaxlock.registry import sources
from jaxlock.verify import fresh, reference

FLAX = product.WHEELS["flax"]
OTHER = packages.wheel("flax", "1.0", ["jax>=1"], code="other = 1")


def differences(jaxlock, env, *flags):
    report = jaxlock("verify", "--python", env, "--files", "--json", *flags, status=1).json
    assert not report["ok"]
    return sorted((each["kind"], each["package"]) for each in report["differences"])


def rewrite(path, text):
    """Give a file other content, and have the RECORD that lists it agree."""
    old = files.as_in_record(files.sha256(path)), path.stat().st_size
    files.write_text(path, text)
    new = files.as_in_record(files.sha256(path)), path.stat().st_size
    prefix = next(folder for folder in path.parents if (folder / "conda-meta").is_dir())
    for record in prefix.glob("lib/*/site-packages/*.dist-info/RECORD"):
        rows = record.read_text().replace("{},{}".format(*old), "{},{}".format(*new))
        files.write_text(record, rows)


def installed(record, prefix):
    install(prefix, record, Origin(sources.configured()))
    return environment.inspect(prefix)


def test_substituted_wheel_is_found_and_install_repairs_it(jaxlock, env, tmp_path):
    files.write_bytes(tmp_path / "links" / OTHER.package.filename, OTHER.data)
    options = ["-q", "--no-cache", "--no-deps", "--no-index", "--find-links", tmp_path / "links"]
    command = [sources.uv_program(), "pip", "install", "--python", env, "--reinstall", "flax"]
    subprocess.run([*command, *options], check=True)
    assert differences(jaxlock, env) == [("damaged", "flax")]
    assert "exactly" not in jaxlock("verify", "--python", env)

    assert "Reinstalling flax" in jaxlock("install", env, "--target", "cpu")
    assert "is exactly" in jaxlock("verify", "--python", env, "--files")


def test_edits_with_rewritten_lists(jaxlock, env, site):
    rewrite(site / "jax" / "__init__.py", "edited = 1\n")
    files.write_text(site / "README.txt", "edited")
    (listing,) = env.glob("conda-meta/python-*.json")
    meta = json.loads(listing.read_text())
    paths = meta["paths_data"]["paths"]
    meta["paths_data"]["paths"] = [each for each in paths if "README" not in each["_path"]]
    listing.write_text(json.dumps(meta))
    assert differences(jaxlock, env) == [("damaged", "jax"), ("damaged", "python")]

    assert "Reinstalling python" in jaxlock("install", env, "--target", "cpu")
    assert "is exactly" in jaxlock("verify", "--python", env, "--files")


def test_added_files_whether_or_not_a_list_has_them(jaxlock, env, site):
    for name in ("flax/more.py", "jax/listed/__init__.py", "start.pth", "jaxlock-variables.pth"):
        files.write_text(site / name, "import os; os.getcwd()\n")
    files.write_text(site.parent / "sitecustomize.py", "")
    added = site / "jax" / "listed" / "__init__.py"
    row = f"jax/listed/__init__.py,{files.as_in_record(files.sha256(added))},23\n"
    record = site / "jax-1.2.3.dist-info" / "RECORD"
    files.write_text(record, record.read_text() + row)
    names = ["flax", "jax", "jaxlock-variables.pth", "sitecustomize.py", "start.pth"]
    assert differences(jaxlock, env) == [("added", name) for name in names]


def test_what_run_adds_for_a_project_is_no_difference(jaxlock, project):
    jaxlock("init")
    jaxlock("run", "python", "-c", "import tool")
    assert "is exactly" in jaxlock("verify", "--python", project / ".jaxlock" / "cpu", "--files")


def test_bytecode_of_another_source(jaxlock, env, site):
    source = site / "flax" / "__init__.py"
    compiled = importlib.util.cache_from_source(source)
    py_compile.compile(source, invalidation_mode=py_compile.PycInvalidationMode.TIMESTAMP)
    jaxlock("verify", "--python", env, "--files")
    with open(compiled, "r+b") as file:
        file.seek(16)
        file.write(marshal.dumps(compile("other = 1", source, "exec")))
    assert differences(jaxlock, env) == [("added", "flax")]


def test_package_that_cannot_be_had_is_named_and_the_rest_is_checked(jaxlock, mirror, env, site):
    shutil.rmtree(cache.cache_dir() / "files")
    mirror.errors["jax"], mirror.files[FLAX.package.filename] = 403, OTHER.data
    said = jaxlock("verify", "--python", env, "--files", status=1)
    assert "The check is incomplete: flax, jax could not be compared" in said
    assert "exactly" not in said

    rewrite(site / "jaxlib" / "ballast.txt", "edited = 1\n")
    expected = [("damaged", "jaxlib"), ("unchecked", "flax"), ("unchecked", "jax")]
    assert differences(jaxlock, env) == expected


def test_offline_it_needs_a_bundle_or_cached_archives_that_are_right(jaxlock, mirror, env):
    jaxlock("export", "--format", "bundle", "--target", "cpu", "-o", "bundle.tar")
    mirror.close()
    assert "is exactly" in jaxlock("verify", "--python", env, "--files")

    (cached,) = cache.cache_dir().glob(f"files/*/{FLAX.package.filename}")
    files.write_bytes(cached, OTHER.data)
    assert differences(jaxlock, env) == [("unchecked", "flax")]
    assert "is exactly" in jaxlock("verify", "--python", env, "--from", "bundle.tar")


def test_package_that_was_built_from_source_is_no_pass(mirror, tiny_product, tmp_path):
    mirror.add(source := packages.source(packages.wheel("tool", "1.0")))
    env = installed(record := product.record(more=[source]), tmp_path / "env")
    found = verify.verify(env, record, check_files=True)
    assert [*map(str, found)] == ["unchecked tool (built from source)"]
    assert found[0].from_source


def test_scripts_may_differ_only_as_installers_write_them(mirror, tiny_product, tmp_path):
    extra = {
        "tool-1.0.dist-info/entry_points.txt": "[console_scripts]\ngenerated = tool:Tool.main\n",
        "tool-1.0.data/scripts/shipped": "#!python\nprint(1)\n",
        "tool-1.0.data/headers/tool.h": "int tool;",
        "tool-1.0.data/data/share/tool.txt": "data",
    }
    mirror.add(tool := packages.wheel("tool", "1.0", extra_files=extra))
    env = installed(record := product.record(more=[tool]), tmp_path / "Ann's env")
    assert verify.verify(env, record, check_files=True) == []

    generated, shipped = env.prefix / "bin" / "generated", env.prefix / "bin" / "shipped"
    rewrite(generated, generated.read_text().replace("import sys\n", "import sys, this\n"))
    rewrite(shipped, "#!/elsewhere/bin/python\nprint(1)\n")
    found = verify.verify(env, record, check_files=True)
    assert [each.file for each in found] == [str(generated), str(shipped)]


def test_image_verifies_with_what_its_jaxlock_kept(mirror, tiny_product, tmp_path, monkeypatch):
    env = installed(record := product.record(), tmp_path / "env")
    kept = fresh.require_locked_files(env, record, Origin(sources.configured()))
    kept.write(tmp_path / "data", env.prefix)
    monkeypatch.setattr(reference, "DATA", tmp_path / "data")
    shutil.rmtree(cache.cache_dir())
    mirror.close()
    assert verify.verify(env, record, check_files=True) == []

    rewrite(env.site_packages / "jax" / "__init__.py", "edited = 1\n")
    assert [each.kind for each in verify.verify(env, record, check_files=True)] == ["damaged"]


@pytest.mark.parametrize(
    ("mode", "packed", "written"),
    [
        ("text", "#!@/bin/python3.9 -E\nx = '@/lib'\n", "#!/usr/bin/env python3.9\nx = '/e/lib'\n"),
        ("text", "#!/bin/sh\necho @\n", "#!/bin/sh\necho /e\n"),
        ("binary", "a\0@/lib:@\0b", "a\0/e/lib:/e" + "\0" * 21 + "b"),
    ],
)
def test_conda_file_with_the_environments_path(home, tmp_path, mode, packed, written):
    entry = {"_path": "lib/file", "file_mode": mode, "prefix_placeholder": "/placeholder"}
    contents = {"info/paths.json": json.dumps({"paths": [entry]})}
    contents["lib/file"] = packed.replace("@", "/placeholder")
    files.write_bytes(tmp_path / "p-1-0.tar.bz2", packages.conda("p", "1", contents).data)
    layout = Layout(tmp_path / "env", tmp_path / "env" / "site", ("/e",))
    locked = {"p": archives.read_conda_package(tmp_path / "p-1-0.tar.bz2", layout)}
    files.write_text(tmp_path / "env" / "lib" / "file", written)
    assert comparison.damaged(locked, layout) == []

    files.write_text(tmp_path / "env" / "lib" / "file", written.replace("/e", "/f"))
    assert [each.problem for each in comparison.damaged(locked, layout)] == ["changed"]


def test_macos_binary_may_be_signed_again():
    def binary(code, signature):
        commands = struct.pack("<II16sQ", 0x19, 32, b"__LINKEDIT", len(signature))
        commands += struct.pack("<IIII", 0x1D, 16, 80 + len(code), len(signature))
        header = struct.pack("<8I", 0xFEEDFACF, 12, 0, 6, 2, len(commands), 0, 0)
        return fingerprints.for_binary(header + commands + code + signature)

    assert binary(b"code", b"signed") == binary(b"code", b"signed again")
    assert binary(b"code", b"signed") != binary(b"edit", b"signed")
