"""What `doctor -- COMMAND` finds, in environments of small packages."""

from pathlib import Path

import pytest
from support import packages
from support.repositories import write


def moved(report):
    return {each["name"]: each["after"] for each in report["changes"]}


def runs(report):
    return [each for each in report["tried"] if each["outcome"] != "not_run"]


def test_the_source_shows_the_nearest_release_and_nothing_changes(clash):
    clash.install("app==1.0", "solver==8.0")
    before = clash.contents()
    report = clash.doctor("open('result', 'w')\nimport app")
    assert (report["result"], moved(report), len(runs(report))) == ("found", {"solver": "4.0"}, 2)
    assert report["command"].startswith("uv pip install --python ")
    assert report["command"].endswith("/'my env'/bin/python --no-deps solver==4.0")
    assert clash.contents() == before
    assert not Path("result").exists()


def test_a_later_release_of_the_caller_is_found(world):
    world.series("solver", 2, lambda n: "def run(): ...")
    use = "import solver\nsolver.{}()".format
    world.series("app", 6, lambda n: use("solve" if n < 4 else "run"), lambda _: ["solver"])
    world.install("app==1.0", "solver==2.0")
    assert moved(world.doctor("import app")) == {"app": "4.0"}


def test_a_change_that_no_source_shows_is_found_by_date_and_bisected(world):
    world.series("solver", 9, lambda n: f"def solve(): assert {n} < 7, 'singular'")
    world.publish("app", "1.0", "2012-06-01", "import solver\nsolver.solve()", ["solver"])
    world.install("app==1.0", "solver==9.0")
    report = world.doctor("import app")
    assert moved(report) == {"solver": "6.0"}
    assert runs(report)[1]["changes"][0]["after"] == "2.0"


def test_a_pin_under_an_extra_is_tried_where_the_index_has_no_dates(world):
    world.mirror.gives_dates = False
    world.series("solver", 4, lambda n: f"def solve(): assert {n} < 3, 'singular'")
    code, pin = "import solver\nsolver.solve()", "solver<3; extra == 'all'"
    world.publish("app", "1.0", None, code, [pin])
    world.install("app==1.0", "solver==4.0")
    assert moved(world.doctor("import app")) == {"solver": "2.0"}


def test_it_goes_on_through_the_next_failure(clash):
    clash.series("plot", 4, lambda n: "def draw(bar=0): ..." if n < 3 else "def draw(): ...")
    code = "import plot\ndef show(): plot.draw(bar=1)"
    clash.publish("view", "1.0", "2011-06-01", code, ["plot"])
    clash.install("app==1.0", "solver==8.0", "view==1.0", "plot==4.0")
    report = clash.doctor("import app, view\nview.show()")
    assert moved(report) == {"solver": "4.0", "plot": "2.0"}
    assert len(runs(report)) <= 5


def test_a_library_that_only_calls_back_is_not_taken_for_the_caller(world):
    world.publish("loops", "1.0", "2019-06-01", "def scan(f): f()")
    code = "import loops\ndef step(): assert {} < 3, 'no'\ndef run(): loops.scan(step)".format
    world.series("sampler", 9, code, lambda _: ["loops"])
    world.publish("app", "1.0", "2012-06-01", "import sampler\nsampler.run()", ["sampler"])
    world.install("app==1.0", "sampler==9.0", "loops==1.0")
    assert runs(world.doctor("import app"))[1]["changes"][0]["after"] == "2.0"


def test_a_wrong_number_is_traced_to_a_package_that_no_traceback_names(world):
    world.series("deep", 6, lambda n: f"value = {n < 6}")
    world.series("cap", 6, lambda n: "", lambda n: [f"other<={max(1, n - 1)}"])
    world.series("other", 6, lambda n: "")
    needs = ["deep", "cap", "other"]
    world.publish("app", "1.0", "2016-02-01", "from deep import value", needs)
    world.install("app==1.0", "deep==6.0", "cap==6.0", "other==5.0")
    assert moved(world.doctor("import app\nassert app.value")) == {"deep": "5.0"}


def test_what_the_move_rules_out_moves_to_its_nearest_release(clash):
    clash.series("extras", 8, lambda n: "", lambda n: [f"solver>={n}"])
    clash.series("broken", 2, lambda n: "", lambda n: ["absent"] * (n == 2))
    clash.install("app==1.0", "solver==8.0", "extras==7.0", "broken==2.0")
    assert moved(clash.doctor("import app")) == {"solver": "4.0", "extras": "4.0"}


def test_a_module_that_is_missing_is_installed_only_if_its_user_declares_it(world):
    world.series("helpers", 1, lambda n: "")
    world.series("stranger", 1, lambda n: "")
    code = "try:\n    import helpers\nexcept ImportError:\n    raise ImportError('Install it.')"
    world.publish("app", "1.0", "2012-06-01", code, ["helpers; extra == 'all'"])
    world.install("app==1.0")
    report = world.doctor("import app")
    assert moved(report) == {"helpers": "1.0"}
    assert report["undo"].startswith("uv pip uninstall")
    assert world.doctor("import stranger")["result"] == "none"
    assert not world.mirror.was_asked_for("stranger")


def publish_jax(world, plugins):
    world.mirror.remove("jax"), world.mirror.remove("jaxlib")
    world.series("jax", 4, lambda n: "def old(): ..." * (n < 4))
    world.series("jaxlib", 4, lambda n: "")
    for n in plugins:
        world.publish("jax-cuda12-plugin", f"{n}.0", f"{2010 + n}-01-01")
    world.publish("app", "1.0", "2012-06-01", "import jax\njax.old()", ["jax"])
    world.install("app==1.0", "jax==4.0", "jaxlib==4.0", "jax-cuda12-plugin==4.0")


def test_jax_moves_with_its_jaxlib_to_a_release_that_keeps_the_gpu(world):
    publish_jax(world, plugins=[2, 4])
    assert moved(world.doctor("import app")) == dict.fromkeys(
        ["jax", "jaxlib", "jax-cuda12-plugin"], "2.0"
    )


def test_no_repair_gives_the_gpu_up(world):
    publish_jax(world, plugins=[4])
    report = world.doctor("import app")
    assert (report["result"], len(runs(report))) == ("none", 1)
    assert "jax-cuda12-plugin" in report["tried"][1]["error"]


@pytest.mark.parametrize("said", ["Falling back to cpu.", "1 passed, 3 skipped in 1s"])
def test_a_run_that_passes_by_doing_less_is_no_repair(world, said):
    world.series("solver", 2, lambda n: f"print({said!r})" if n == 1 else "raise OSError('no')")
    world.install("solver==2.0")
    report = world.doctor("import solver")
    assert report["result"] == "none"
    assert any("ends well only because" in each["error"] for each in runs(report))


def test_a_package_from_a_folder_stays_with_its_bounds(clash, tmp_path):
    write(tmp_path / "mine", packages.tree(packages.wheel("mine", "1.0", ["solver>=5"])))
    clash.install("app==1.0", "solver==8.0", tmp_path / "mine")
    report = clash.doctor("import mine, app")
    assert report["result"] == "none"
    assert "mine 1.0 needs solver>=5" in report["tried"][1]["error"]
    assert not clash.mirror.was_asked_for("/mine")


def test_a_package_from_a_file_is_not_replaced_by_the_indexs(clash, tmp_path):
    own = packages.wheel("solver", "8.0")
    (tmp_path / own.package.filename).write_bytes(own.data)
    clash.install("app==1.0", tmp_path / own.package.filename)
    report = clash.doctor("import app")
    assert report["result"] == "none"
    assert "solver was left alone" in report["notes"][0]


def test_packages_that_share_a_folder_are_replaced_apart(world):
    for n in (1, 2):
        files = {"space/left.py": "value = 1" * (n == 1), f"space/only{n}.py": ""}
        world.publish("left", f"{n}.0", f"201{n}-01-01", files=files)
    world.publish("right", "1.0", "2011-01-01", files={"space/right.py": ""})
    world.install("left==2.0", "right==1.0")
    code = "from space.left import value\nimport space.right, importlib.util as u\n"
    assert moved(world.doctor(f"{code}assert not u.find_spec('space.only2')")) == {"left": "1.0"}


def test_a_mistake_of_the_users_gets_no_change_and_says_what_was_tried(clash):
    clash.install("solver==8.0")
    Path("run.py").write_text("import solver\nsolver.run(1, 2)")
    said = clash.jaxlock("doctor", "--fix", "--python", clash.prefix, "--", "run.py", status=1).out
    assert "the cause is probably not a version" in said
    assert "solver 8.0 -> 7.0: the same error" in said
    assert clash.versions() == {"solver": "8.0"}
    assert clash.doctor("open('absent')")["result"] == "not_versions"


def test_a_command_that_fails_only_at_times_gets_no_change(clash, tmp_path):
    clash.install("solver==8.0")
    (tmp_path / "state").mkdir()
    code = f"import os, solver\nmark = {str(tmp_path / 'state' / 'ran')!r}\n"
    code += "is_first = not os.path.exists(mark)\nopen(mark, 'w')\nassert not is_first"
    report = clash.doctor(code, "--allow-write", tmp_path / "state")
    assert (report["result"], report["changes"]) == ("none", [])
    assert "fails only at times" in report["notes"][0]


def test_a_search_that_ran_out_of_time_resumes(clash):
    clash.install("app==1.0", "solver==8.0")
    code = "import time\ntime.sleep(1.1)\nimport app"
    assert clash.doctor(code, "--time-limit", "1")["result"] == "out_of_time"
    words = "doctor", "--python", clash.prefix, "--", "python", "run.py"
    done = clash.jaxlock(*words, status=1)
    assert "Resuming, with 1 of its steps done" in done
    assert "solver 8.0 -> 4.0" in done.out


def test_a_program_of_the_environment_runs_in_the_copy(clash):
    files = {"tool-1.0.dist-info/entry_points.txt": "[console_scripts]\ntool = tool:main\n"}
    clash.publish("tool", "1.0", "2012-01-01", "def main(): import app", files=files)
    clash.install("app==1.0", "solver==8.0", "tool==1.0")
    done = clash.jaxlock("doctor", "--json", "--", clash.prefix / "bin" / "tool", status=1)
    assert moved(done.json["repair"]) == {"solver": "4.0"}


def test_a_package_that_moves_brings_its_own_program(world):
    for n, code in ((1, "def old(): ..."), (2, "def new(): raise ValueError('no')")):
        entry = f"[console_scripts]\ntool = tool:{code[4:7]}\n"
        files = {f"tool-{n}.0.dist-info/entry_points.txt": entry}
        world.publish("tool", f"{n}.0", f"201{n}-01-01", code, files=files)
    world.install("tool==2.0")
    done = world.jaxlock("doctor", "--json", "--python", world.prefix, "--", "tool", status=1)
    assert moved(done.json["repair"]) == {"tool": "1.0"}


def test_a_move_that_only_brought_the_cure_along_is_dropped(world):
    world.series("hooks", 2, lambda n: "def call(f): f()")
    code = "import hooks\ndef run(): hooks.call(lambda: {})".format
    world.publish("runner", "1.0", "2015-01-01", code("0"), ["hooks"])
    world.publish("runner", "2.0", "2016-01-01", code("hooks.call(0)"), ["hooks>=2"])
    world.install("hooks==2.0", "runner==2.0")
    assert moved(world.doctor("import runner\nrunner.run()")) == {"runner": "1.0"}


def test_a_command_that_goes_around_the_copy_gets_no_verdict(clash):
    clash.install("app==1.0", "solver==8.0")
    line = f"'{clash.python}' -c 'import app'"
    said = clash.jaxlock("doctor", "--python", clash.prefix, "--", "sh", "-c", line, status=1)
    assert "never ran the Python of the copy" in said


def test_a_command_that_no_longer_ends_stops_the_search_and_names_the_move(clash):
    clash.install("app==1.0", "solver==8.0")
    report = clash.doctor("import app, time\ntime.sleep(60)", "--timeout", "3")
    assert (report["result"], len(runs(report))) == ("out_of_time", 2)
    assert "solver 8.0 -> 4.0" in report["notes"][0]


def test_a_venv_in_the_folder_is_not_passed_over_in_silence(jaxlock):
    write(Path(), {".venv/pyvenv.cfg": ""})
    assert "has a .venv" in jaxlock("doctor", "--fix", "--", "python", "-V", status=2)


def test_a_command_that_passes_needs_nothing(clash):
    clash.install("app==1.0", "solver==4.0")
    write(Path(), {"src/app/__init__.py": "raise SystemExit('the user has not installed this')"})
    assert clash.doctor("import app", "--fix", status=0)["result"] == "passes"


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["--fix"], "--fix needs a command"),
        (["--"], "there is no command"),
        (["list.txt", "--", "python"], "FILE or a command"),
    ],
)
def test_wrong_use_is_named(jaxlock, words, said):
    assert said in jaxlock("doctor", *words, status=2)
