"""Every command that the page offers resolves, for each release, system, target and library.

The browser gives the commands, and uv resolves them for that system without installing anything.
Commands that ask the same of the index share one run. What has resolved is kept in pytest's cache
for the day, so a run that was stopped resumes. test_site_commands.py really runs a sample.
"""

import datetime
import functools
import json
import re
import shlex
import shutil
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pytest
from packaging.requirements import Requirement

from jaxlock import platforms
from jaxlock.catalog import Catalog
from jaxlock.record import name_in, normalise
from jaxlock.registry import sources
from jaxlock.registry.releases import System
from jaxlock.resolve.messages import Conflict
from jaxlock.resolve.resolver import Resolver, pins
from scripts.pipeline import result_cache

CATALOG = Catalog()
RELEASES = [*dict.fromkeys([*CATALOG.lines(), *CATALOG.releases()])]
#: For each hardware: JAX alone, each release of each library, and as many guests as fit together.
OFFERED = """
const [jax] = arguments;
return (async () => {
  const availability = await Data.load("availability");
  const [release, found] = [Versions.jaxNamed(jax), []];
  for (const { id, target, platform } of Data.catalog.hardware) {
    const { choice } = Choice.read(new URLSearchParams({ jax, hardware: id }));
    if (!Fit.release(availability, choice)) continue;
    const each = Data.catalog.libraries.flatMap(({ name }) =>
      Fit.versions(availability, release, choice.machine, name)
        .map((version) => ({ ...choice, keep: name, version })));
    const guests = Data.catalog.libraries.filter((x) => x.guest).map((x) => x.name);
    const fitting = (names) => names.reduce((so, name) => {
      const more = { ...so, libraries: [...so.libraries, name] };
      return Fit.release(availability, more) ? more : so;
    }, choice);
    for (const one of [choice, ...each, fitting(guests), fitting(guests.toReversed())]) {
      const install = await Fit.install(one, release);
      const text = (tool) => Commands.planFor(tool, install).steps?.[0].text ?? null;
      const commands = Object.fromEntries(Commands.TOOLS.map((tool) => [tool.id, text(tool.id)]));
      found.push({ target, platform, commands, shown: Object.fromEntries(install.versions) });
    }
  }
  return JSON.stringify(found);
})();
"""


@dataclass(frozen=True)
class Problem:
    """What one command asks of the index."""

    platform: str
    requirements: tuple[str, ...]
    options: tuple[str, ...] = ()


@dataclass(frozen=True)
class Solved:
    versions: dict[str, str]


@functools.cache
def rows_in(path, platform):
    """Return the requirements of a file that apply to a platform, without their hashes."""
    text = re.sub(r"\\\n|--hash=\S+", "", path.read_text("utf-8"))
    parsed = [Requirement(row) for row in text.splitlines() if re.match(r"\w", row)]
    values = platforms.marker_values(platform, "3.11.0")
    return tuple(
        str(x).partition(";")[0].strip()
        for x in parsed
        if not x.marker or x.marker.evaluate(values)
    )


def pins_in(command):
    return dict(re.findall(r"([\w.-]+)==(\S+)", command))


@pytest.fixture
def solve(request, monkeypatch):
    """Gives a function that resolves a problem. It prefers what is installed, as pip and uv do.

    Its cache holds only what the index said today, so most runs of uv need no request.
    """
    days = request.config.cache.mkdir("site-commands")
    today = days / str(datetime.date.today())
    for earlier in {*days.iterdir()} - {today}:
        shutil.rmtree(earlier)
    monkeypatch.setenv("JAXLOCK_CACHE_DIR", str(today))

    def solve(problem, release, installed, target="cpu", exact=False):
        record = CATALOG.outline(release, target)
        resolver = Resolver(
            System.oldest(record, problem.platform, record.request.python),
            sources.public(),
            preferred=installed,
            constraints=pins(installed) if exact else (),
            excluded=[*map(name_in, record.request.from_conda)],
            from_source=record.request.from_source,
        )

        expected = (installed | pins_in(" ".join(problem.requirements))).items()

        def compute():
            # Offline, uv passes over a release that it has not seen, so a surprise is asked again.
            found = None if problem.options else resolver.resolve_offline(problem.requirements)
            if not (found and found.versions.items() <= expected):
                found = resolver.resolve(problem.requirements, *problem.options)
            return Solved(found.versions)

        key = f"{resolver.system} {problem} {installed}"
        return result_cache.remembered(Solved, "solved", key, compute).versions

    return solve


def asked_by(offer, website):
    """Return what the command for uv adds to the lock, and under which constraints."""
    added, constraints = (), ()
    for line in (offer["commands"]["uv"] or "").splitlines():
        words = shlex.split(line)
        named = [website.folder / x.removeprefix(website.url) for x in words if "://" in x]
        assert all(path.is_file() for path in named), line
        exact = tuple(word for word in words if "==" in word)
        if exact and "-c" in words:
            added, constraints = exact, rows_in(named[0], offer["platform"])
        elif exact:
            added = (*rows_in(named[0], offer["platform"]), *exact)
    if not offer["commands"]["uv"]:  # its JAX is conda's, which only jaxlock and pixi can install
        added = tuple(f"{name}=={version}" for name, version in offer["shown"].items())
    return added, constraints


def offered(page, release):
    page.visit()
    return json.loads(page.script(OFFERED, release))


@functools.cache
def locked(release, target, platform):
    return CATALOG.outline(release, target).on(platform).python_packages


def wrong_in(offers, release, website, solve):
    """Return what is wrong with these offers: a conflict, or a version that the page hides."""
    users = defaultdict(list)
    for offer in offers:
        added, constraints = asked_by(offer, website)
        if added:
            users[Problem(offer["platform"], added)].append((offer, constraints))

    def check(problem):
        installed = locked(release, "cpu", problem.platform)
        try:
            found = solve(problem, release, installed)
        except Conflict as conflict:
            return [f"{problem}: {conflict}"]
        # One solution serves every target whose constraints and installed versions agree with it.
        wrong = []
        for offer, constraints in users[problem]:
            there = locked(release, offer["target"], problem.platform) | offer["shown"]
            answer = found
            if any(there.get(name) != version for name, version in found.items()):
                answer = solve(problem, release, there)
            held = {normalise(name): x for name, x in pins_in(" ".join(constraints)).items()}
            moved = {x: v for x, v in answer.items() if there.get(x) != v or held.get(x, v) != v}
            wrong += [f"{offer['target']} {problem} also takes {moved}"] if moved else []
        return wrong

    with ThreadPoolExecutor(3) as pool:
        return [each for found in pool.map(check, users) for each in found]


@pytest.fixture(scope="module")
def tpu(served):
    """Asks the index only once whether it serves libtpu."""
    served("tpu")


@pytest.mark.parametrize(
    ("release", "target"), [(x, target) for x in RELEASES for target in CATALOG.targets(x)]
)
def test_file_of_the_lock_resolves(request, website, solve, release, target):
    if target == "tpu":
        request.getfixturevalue("tpu")
    path = website.folder / "files" / release / target / "requirements.txt"
    if not path.exists():
        pytest.skip("NOT RUN: the page has no file for pip here, and jaxlock installs it")
    for platform in CATALOG.outline(release, target).platforms:
        rows = rows_in(path, platform)
        if release in CATALOG.lines():
            found = solve(Problem(platform, rows, ("--no-deps",)), release, {}, target)
            assert found.items() >= pins_in(" ".join(rows)).items()
        else:
            assert "\n-c constraints.txt\n" in path.read_text("utf-8")
            held = pins_in(" ".join(rows_in(path.with_name("constraints.txt"), platform)))
            found = solve(Problem(platform, rows), release, held, target, exact=True)
            assert found.items() <= locked(release, target, platform).items()


@pytest.mark.parametrize("release", RELEASES)
def test_each_library_resolves_to_what_the_page_shows(page, website, solve, release):
    offers = offered(page, release)
    assert {(x["target"], x["platform"]) for x in offers} == {
        (target, platform)
        for target in CATALOG.targets(release)
        for platform in CATALOG.outline(release, target).platforms
    }
    for offer in offers:
        there = locked(release, offer["target"], offer["platform"]) | offer["shown"]
        for tool, command in offer["commands"].items():
            assert pins_in(command or "").items() <= there.items(), command
            if command and tool in ("pip", "uv"):
                assert pins_in(command) == offer["shown"]
            elif command:
                assert f"--line {release} --target {offer['target']}" in command
    wrong = wrong_in(offers, release, website, solve)
    assert not wrong, "\n".join(wrong)


@pytest.mark.parametrize(
    ("platform", "added", "said"),
    [
        ("linux-64", "equinox==0.13.8", "also takes"),
        ("win-64", "grain==0.2.11 array-record==0.5.1", "no wheels"),
    ],
)
def test_a_command_that_does_not_install_is_caught(website, solve, platform, added, said):
    command = f"uv pip install -c {website.url}files/0.4.30/cpu/constraints.txt {added}"
    offer = {"target": "cpu", "platform": platform, "commands": {"uv": command}}
    (wrong,) = wrong_in([offer | {"shown": pins_in(added)}], "0.4.30", website, solve)
    assert said in wrong
