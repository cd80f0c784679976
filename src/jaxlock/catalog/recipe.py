"""The recipe: a release of JAX that is not a line, as versions and with no list of wheels."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.version import Version

from jaxlock._util import sealed
from jaxlock.errors import UsageError
from jaxlock.evidence import Evidence, Proof
from jaxlock.record import CondaPackage, Dotted, Package, Request, Word


@dataclass(frozen=True)
class Lock:
    """One target on one platform."""

    files: str | None = None
    """The digest of its files. None if the index refused one, so that only the cutoff decides."""
    versions: dict[Word, Word] = field(default_factory=dict)
    """Those that differ on this platform."""


@dataclass(frozen=True)
class Target:
    """What a target adds to the CPU's packages."""

    platforms: dict[Word, Lock]
    pypi: tuple[str, ...] = ()
    versions: dict[Word, Word] = field(default_factory=dict)
    glibc: Dotted | None = None
    driver: Dotted | None = None


@dataclass(frozen=True)
class Hold:
    requirement: str
    check: str
    """The smoke test that fails without it."""
    error: str = ""


@dataclass(frozen=True)
class Recipe:
    jax: Dotted
    request: Request
    """The CPU's, with the Python, the cutoff and the holds."""
    versions: dict[Word, Word]
    """Of the CPU's wheels."""
    conda: dict[Word, Word]
    """By platform, the name of its set of conda packages."""
    targets: dict[Word, Target]
    proofs: dict[Word, Proof] = field(default_factory=dict)
    """Of the CPU target, by platform."""
    holds: tuple[Hold, ...] = ()
    absent: dict[Word, str] = field(default_factory=dict)
    """Why it lacks each other target."""

    def pins(self, target: str, platform: str) -> dict[str, str]:
        cpu, own = self.targets["cpu"], self.targets[target]
        on_cpu = self.versions | cpu.platforms[platform].versions
        return on_cpu | own.versions | own.platforms[platform].versions

    def request_for(self, target: str) -> Request:
        own, request = self.targets[target], self.request
        has_mac = any(platform.startswith("osx") for platform in own.platforms)
        return replace(
            request,
            pypi=(*request.pypi, *own.pypi),
            glibc=own.glibc or request.glibc,
            macos=request.macos if has_mac else None,
        )

    def evidence(self, target: str) -> Evidence:
        """Return it with no record's digest: the record is made on the user's machine."""
        proofs = self.proofs if target == "cpu" else {}
        platforms = self.targets[target].platforms
        return Evidence("", {name: proofs.get(name, Proof("locked")) for name in platforms})

    @property
    def defects(self) -> dict[str, str]:
        return {test: e for proof in self.proofs.values() for test, e in proof.defects.items()}


def digest_of(packages: Iterable[Package]) -> str:
    """Return 128 bits that stand for exactly these files."""
    hashes = " ".join(sorted(package.sha256 for package in packages))
    return hashlib.sha256(hashes.encode()).hexdigest()[:32]


#: By platform, the conda packages of one recipe.
Conda = Mapping[str, tuple[CondaPackage, ...]]


@dataclass(frozen=True)
class CondaSets:
    """Recipes share a few Pythons, so each conda package is stored once."""

    sets: dict[Word, str] = field(default_factory=dict)
    """By its digest, the starts of the hashes of a set's packages."""
    packages: tuple[CondaPackage, ...] = ()

    @staticmethod
    def collect(sets: Iterable[tuple[CondaPackage, ...]]) -> "CondaSets":
        named = dict(sorted({digest_of(each): each for each in sets}.items()))
        packages = {package for each in named.values() for package in each}
        return CondaSets(
            {name: " ".join(map(_key, each)) for name, each in named.items()},
            tuple(sorted(packages, key=lambda x: (x.subdir, x.filename, x.sha256))),
        )

    def named(self, name: str) -> tuple[CondaPackage, ...]:
        by_key = {_key(package): package for package in self.packages}
        found = tuple(by_key[key] for key in self.sets.get(name, "").split() if key in by_key)
        if digest_of(found) != name:
            tip = "It is a generated file: restore it, or make it again."
            raise UsageError(f"{Shelf.CONDA} lacks the set {name}, which a recipe names", tip)
        return found


def _key(package: CondaPackage) -> str:
    return package.sha256[:10]


@dataclass(frozen=True)
class Unavailable:
    reasons: dict[Word, str] = field(default_factory=dict)
    """By release of JAX, why it has neither a line nor a recipe."""


@dataclass(frozen=True)
class Shelf:
    """A folder of recipes."""

    CONDA = "conda.json"
    UNAVAILABLE = "unavailable.json"

    folder: Path

    def releases(self) -> list[str]:
        """Newest first."""
        return sorted((p.stem for p in self.folder.glob("[0-9]*.json")), key=Version, reverse=True)

    def path_of(self, jax: str) -> Path:
        return self.folder / f"{jax}.json"

    def recipe(self, jax: str) -> Recipe:
        return sealed.read_cached(Recipe, self.path_of(jax))

    def conda(self, recipe: Recipe) -> Conda:
        sets = sealed.read_cached(CondaSets, self.folder / self.CONDA)
        return {platform: sets.named(name) for platform, name in recipe.conda.items()}

    def unavailable(self) -> dict[str, str]:
        path = self.folder / self.UNAVAILABLE
        return sealed.read_cached(Unavailable, path).reasons if path.exists() else {}

    @staticmethod
    def texts(
        recipes: Iterable[tuple[Recipe, Conda]], unavailable: Mapping[str, str]
    ) -> dict[str, str]:
        """Return the files of a folder that has just these, by name."""
        recipes = [*recipes]
        texts = {f"{recipe.jax}.json": sealed.dumps(recipe) for recipe, _ in recipes}
        if recipes:
            sets = CondaSets.collect(each for _, conda in recipes for each in conda.values())
            texts[Shelf.CONDA] = sealed.dumps(sets)
        if unavailable:
            ordered = {jax: unavailable[jax] for jax in sorted(unavailable, key=Version)}
            texts[Shelf.UNAVAILABLE] = sealed.dumps(Unavailable(ordered))
        return texts
