"""The site offers a library only where it installs. The index here has a few tiny wheels."""

from dataclasses import replace

import pytest
from support import packages
from support.product import ROOT

from jaxlock._util import files, sealed
from jaxlock.record import PlatformLock, Record, Request
from jaxlock.registry.releases import ReleaseCache
from jaxlock.registry.sources import Sources
from scripts.site import offered, offers
from scripts.site.hardware import Hardware
from scripts.site.inputs import Inputs
from scripts.site.offers import questions, resolving
from scripts.site.offers.closure import Checker
from scripts.site.offers.questions import Guest, Questions

LOCKED = {"jax": "1", "jaxlib": "1", "flax": "2", "optax": "2"}
WHEELS = {
    **{f"{name} {version}": [] for name, version in LOCKED.items()},
    "flax 1": ["optax<2"],
    "flax 3": ["native"],
    "flax 4": ["jax>=2"],
    "optax 1": [],
    "native 1": [],
    "colours 1": [],
    "typed 1": [],
    "typed 2": [],
    "solver 1": ["typed", "colours; sys_platform == 'win32'"],
    "solver 2": ["jax>=2"],
    "sampler 1": ["typed"],
    "loader 1": ["native"],
    "strict 1": ["sampler<1"],
    "sampler 0.5": [],
}
GUESTS = {
    "solver": [{"solver": "2"}, {"solver": "1", "typed": "1"}],
    "sampler": [{"sampler": "1", "typed": "2"}],
    "loader": [{"loader": "1", "native": "1"}],
    "strict": [{"strict": "1", "sampler": "0.5"}],
}


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    index, built = tmp_path_factory.mktemp("index"), {}
    for release, requires in WHEELS.items():
        name, version = release.split()
        built[release] = wheel = packages.wheel(name, version, requires)
        platform = "manylinux_2_17_x86_64" if name == "native" else "any"
        filename = wheel.package.filename.replace("any", platform)
        files.write_bytes(index / name / filename, wheel.data)
        with (index / name / "index.html").open("a") as page:
            page.write(f'<a href="{filename}">{filename}</a>')
    sources = Sources(indexes=(index.as_uri(),))
    lock = PlatformLock((), tuple(built[f"{x} {v}"].package for x, v in LOCKED.items()))
    record = Record("1", "cpu", Request("3.11", ()), {"linux-64": lock, "win-64": lock})
    checker = Checker(ReleaseCache(sources))
    bases = [
        resolving.Base(Hardware(x, "cpu", x, "cpu", None), record, LOCKED, checker, sources)
        for x in record.platforms
    ]
    guests = {
        name: {"cpu": tuple(Guest(brings[name], "1", brings) for brings in tested)}
        for name, tested in GUESTS.items()
    }
    asked = Questions("1", {}, {"flax": ("1", "3", "4")}, ("flax>=1", "optax>=1"), guests)
    return resolving.answer(asked, bases)


def offer(found, name, version, hardware):
    (one,) = (x for x in found if (x.name, x.version) == (name, version) and x.is_for(hardware))
    return one


@pytest.mark.parametrize(
    ("release", "hardware", "expected"),
    [
        ("flax 1", "win-64", "flax==1 optax==1"),
        ("flax 3", "linux-64", "flax==3 native==1"),
        ("flax 3", "win-64", "native 1 has no wheel for this system"),
        ("flax 4", "linux-64", "its requirements conflict with the other packages"),
        ("solver 1", "linux-64", "solver==1 typed==1"),
        ("solver 1", "win-64", "solver==1 colours==1 typed==1"),
        ("loader 1", "linux-64", "loader==1 native==1"),
        ("loader 1", "win-64", "native 1 has no wheel for this system"),
    ],
)
def test_offer_has_its_pins_or_its_obstacle(found, release, hardware, expected):
    one = offer(found, *release.split(), hardware)
    assert [*filter(None, (one.pins, one.obstacle))] == [expected]


def test_guests_share_one_set_of_pins_unless_they_conflict(found):
    assert offer(found, "solver", "1", "linux-64").shared == "solver==1 typed==2"
    assert offer(found, "sampler", "1", "linux-64").shared == ""
    assert {x.name for x in found if x.is_apart} == {"strict"}


def test_table_counts_only_for_the_questions_that_it_answers(tmp_path):
    inputs = replace(Inputs.find(ROOT), offers=tmp_path)
    new, old = inputs.repository.catalog.lines()[:2]
    table = offers.Table(questions.about(inputs, new).digest, (offers.Offer("flax", "1"),))
    for line in (new, old):
        files.write_text(offers.path_of(line, tmp_path), sealed.dumps(table))
    read = offered.read(inputs)
    assert (read[new], read[old]) == (table.offers, None)
