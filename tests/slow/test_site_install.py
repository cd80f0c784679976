"""The site's view "Install" offers only what installs, and always gives a way forward."""

import pytest

from jaxlock import compatibility, faults, guests
from jaxlock.catalog import Catalog

LINES = Catalog().lines()
TICKS = '.fact[data-kind="good"]'


def command(page):
    return "\n".join(page.copy_commands())


def take(page, way):
    """Follow the way forward that has these words."""
    number = next(n for n, text in enumerate(page.texts(".way"), 1) if way in text)
    page.click(f".way:nth-child({number})")
    page.wait_until("return document.querySelector('#commands')")


@pytest.mark.parametrize(
    ("agent", "system"),
    [
        ("Windows NT 10.0; Win64; x64", "Windows"),
        ("Macintosh; Intel Mac OS X 10_15_7", "macOS with Apple silicon"),
        ("X11; Linux aarch64", "Linux on Arm"),
        ("Linux; Android 15; aarch64", "Linux x86-64"),
    ],
)
def test_choices_start_from_the_visitors_system(page, agent, system):
    page.pretend(agent)
    page.visit()
    assert page.text("#answer h2") == f"jax {LINES[0]} for the CPU on {system}"


def test_tiles_end_in_a_command_for_each_tool(page, website):
    page.visit()
    page.pick("jax", "0.6.2")
    page.pick("device", "cuda12")
    assert f"flax\t{Catalog().record('0.6.2', 'cuda12').first.versions['flax']}\t" in page.text(
        "#versions"
    )
    assert "Not run on a real GPU." in page.text("#evidence")
    assert page.texts(TICKS) == []
    listed = f"{website.url}files/0.6.2/cuda12/requirements.txt"
    expected = {
        "jaxlock": "jaxlock install env --line 0.6.2 --target cuda12",
        "pixi": "jaxlock export --format pixi --line 0.6.2 --target cuda12",
        "uv": f"uv pip install --python env --no-deps -r {listed}",
        "pip": f"-m pip install --no-deps -r {listed}",
    }
    for tool, part in expected.items():
        page.pick("tool", tool)
        (copied,) = page.copy_commands()
        assert part in copied
    page.pick("jax", "")
    page.pick("system", "colab")
    assert command(page) == "%pip install -r requirements-gpu.txt"


def test_several_libraries_at_once(page):
    page.visit("#install?jax=0.4.30")
    names = ["diffrax", "equinox", "numpyro"]
    for name in names:
        page.pick("library", name)
    tested = guests.read("0.4.30").guests
    assert " ".join(f"{name}=={tested[name].version}" for name in names) in command(page)
    page.pick("library", "equinox")
    assert "equinox" not in command(page)


def test_libraries_that_conflict_are_not_offered_together(page):
    page.visit("#install?jax=0.6.2&library=blackjax")
    assert "jaxopt" in page.texts(".unfit span")
    page.pick("library", "jaxopt")
    assert "different releases of jaxopt" in page.text(".stop")
    take(page, "Take jax")


def test_keep_a_librarys_version(page):
    page.visit()
    page.choose("keep", "flax")
    page.paste("#version", "==0.8.0")
    spans = {line: compatibility.read(line).libraries["flax"] for line in LINES}
    newest = next(line for line, span in spans.items() if "0.8.0" in span.installable)
    assert page.text("#answer h2").startswith(f"jax {newest} with flax 0.8.0")
    page.pick("jax", LINES[0])
    assert page.texts("#commands") == []
    take(page, f"Take jax {newest}")
    assert "--with flax==0.8.0" in command(page)


def test_version_that_a_hold_excludes_gets_the_holds_reason(page):
    page.visit("#install?jax=0.4.30&library=numpy&version=2.4.6")
    assert "numpy<2" in page.text(".stop")
    assert "Flax cannot serialise" in page.text(".stop")
    assert page.texts(f"#commands, {TICKS}") == []
    take(page, "Take numpy 1.26.4")


def test_release_between_the_lines_gets_a_library_that_accepts_it(page):
    page.visit("#install?jax=0.4.35&library=equinox")
    assert "equinox==0.11.10" in command(page)
    assert "was not run with this JAX. It passed its test with jax 0.4.30" in page.text("#evidence")
    assert "equinox" not in page.text(TICKS)


def test_version_that_would_not_be_locked_gets_no_command(page):
    page.visit("#install?jax=0.4.35&library=flax&version=0.12.12")
    assert page.texts("#commands") == []
    take(page, "Take jax")
    assert "flax 0.12.12" in page.text("#answer h2")


def test_version_that_installers_refuse_is_marked(page):
    page.visit("#install?jax=0.4.30&library=optax&version=0.2.9")
    assert "Installers refuse optax 0.2.9" in page.text(".stop")
    assert page.texts(f"#commands, {TICKS}") == []
    page.visit("#matrix?library=optax&line=0.4.30")
    assert "0.2.9" in page.text("dialog .refused")
    assert "0.2.9" not in page.text("dialog .good")


def test_no_range_ends_in_a_version_that_installers_refuse(page):
    page.visit("#matrix")
    for line in LINES:
        for name, span in compatibility.read(line).libraries.items():
            words = page.text(f'td a[href="#matrix?library={name}&line={line}"]').split()
            ends = {word.lstrip("↓≈") for word in words} - {"to"}
            assert ends
            assert ends <= {*span.installable}, (name, line)


def test_windows_with_an_nvidia_gpu_gets_linuxs_command(page):
    page.visit("#install?hardware=cuda13-linux-64&tool=pip")
    on_linux = command(page)
    page.pick("system", "win-64")
    assert "WSL2" in page.text("#detour")
    assert command(page) == on_linux
    page.pick("device", "cpu")
    assert "env\\Scripts\\python" in command(page)


def test_macs_gpu_gets_a_sentence_and_the_cpu(page):
    page.visit("#install?hardware=cpu-osx-arm64")
    page.pick("device", "metal")
    assert "jax-metal" in page.text("#detour")
    assert command(page).endswith("--target cpu")


@pytest.mark.parametrize("library", ["flax", "equinox"])
def test_tick_is_only_for_what_ran_on_that_system(page, library):
    page.visit(f"#install?library={library}&hardware=cpu-osx-arm64")
    assert "Never installed" in page.text("#evidence")
    assert "on the CPU of Linux x86-64" in page.text("#evidence")
    assert page.texts(TICKS) == []
    page.pick("system", "linux-64")
    assert page.texts(TICKS)
    assert all("Linux x86-64" in tick for tick in page.texts(TICKS))


def test_library_with_no_wheel_for_the_system_is_not_offered(page):
    page.visit("#install?jax=0.4.30&library=grain&hardware=cpu-win-64")
    assert "has no wheel" in page.text(".stop")
    assert page.texts(f"#commands, {TICKS}") == []
    take(page, "WSL2")
    # A later release has one, and does without array-record, which has none.
    page.visit("#install?jax=0.6.2&library=grain&hardware=cpu-win-64&tool=uv")
    assert "grain==" in command(page)
    assert "array-record" not in command(page)
    assert page.texts(TICKS) == []


@pytest.mark.parametrize(
    ("choice", "way", "part"),
    [
        ("library=flax&version=0.8.5&hardware=cuda13-linux-64", "Use CUDA 12", "--target cuda12"),
        ("library=equinox&version=0.11.4", "Take equinox 0.11.10", "equinox==0.11.10"),
        ("jax=0.4.8&hardware=cuda12-linux-64", "Take jax 0.4.23", "0.4.23 --target cuda12"),
        ("jax=0.3.17&tool=pip", "Install with jaxlock", "--line 0.3.17"),
        ("jax=0.4.30&tool=colab", "Take jax", "%pip install"),
    ],
)
def test_dead_end_gives_the_nearest_way_forward(page, choice, way, part):
    page.visit(f"#install?{choice}")
    take(page, way)
    assert part in command(page)


def test_known_faults_stand_beside_the_command(page):
    page.visit("#install?jax=0.10.2&hardware=cuda12-linux-64")
    page.click("#known-faults summary")
    cases = faults.in_record(Catalog().record("0.10.2", "cuda12"), "linux-64")
    shown = page.texts("#known-faults li")
    assert len(shown) == len(cases) > 0
    for case in cases:
        (item,) = (text for text in shown if case.fault.entry.summary in text)
        assert ("no cure" in item) == (not case.fix)


def test_every_choice_gives_a_command_or_ways_that_lead_to_one(page):
    page.visit()
    walk = """
    const { releases, unavailable, libraries } = Data.catalog;
    const machines = Machines.SYSTEMS.flatMap((x) =>
      Machines.devices().map((y) => Machines.of(x.id, y.id))).filter(Boolean);
    const gone = Object.values(unavailable).map((x) => x[0]);
    const jaxes = [null, ...releases.map((x) => x.version), ...gone];
    const versions = ["", "0.0.1", "0.2.3", "0.10.4", "0.11.10", "1.26.4", "99"];
    const answer = async (params) => {
      (await InstallView.answer(new URLSearchParams(params)))();
      return document.querySelector("#answer");
    };
    return (async () => {
      const odd = [];
      for (let i = 0; i < 1500; i += 1) {
        const at = (items, step = 1) => items[Math.floor(i / step) % items.length];
        const link = Choice.href({
          machine: at(machines), jax: i % 5 ? { version: at(jaxes) } : null,
          tool: at(Commands.TOOLS, 3).id, typed: at(versions),
          keep: i % 3 ? at(libraries, 2).name : null,
          libraries: i % 4 ? [] : [at(libraries.filter((x) => x.guest), 4).name, "jaxopt"],
        });
        const shown = await answer(link.split("?")[1]);
        const ways = [...shown.querySelectorAll(".way")].map((x) => x.hash.split("?")[1]);
        const isOdd = /undefined|\\bnull\\b|\\[object|is not here/.test(shown.textContent);
        const isExplained = ways.length && shown.querySelector(".fact");
        if (isOdd || !(shown.querySelector(".command") || isExplained)) odd.push(link);
        for (const way of ways) {
          if (!(await answer(way)).querySelector(".command")) odd.push(`${link} -> ${way}`);
        }
      }
      return odd;
    })();
    """
    assert page.script(walk) == []
