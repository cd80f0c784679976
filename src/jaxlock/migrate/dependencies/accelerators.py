"""Rewords the requirements on JAX's own packages, so that a GPU or TPU stays asked for."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from packaging.version import Version

from jaxlock.catalog import Catalog
from jaxlock.migrate.dependencies.spelling import Rewording
from jaxlock.requirement import Requirement, accelerator_in

#: From this release, PyPI has all that CUDA needs, under the extra cuda12.
_WITH_PLUGINS = Version("0.4.26")
#: From this one, `cuda` is another name of that extra.
_WITH_PLAIN_EXTRA = Version("0.4.30")
_CUDA_ARCHIVE = re.compile(r"(-f|--find-links)[\s=]*\S*/jax_cuda_releases\.html\S*")
_ANY_CUDA_BUILD = "*cuda*"


def asked_by(each: Requirement) -> str | None:
    """Return the accelerator that a requirement on JAX asks for. Old URLs name it as a folder."""
    if each.name == "jaxlib" and (folder := re.search(r"/(cuda\d+)/", each.text)):
        return each.accelerator or accelerator_in(folder[1])
    return each.accelerator if each.is_lines_own else None


def target_for(asked: str, line: str) -> str | None:
    """Return the line's target that is nearest to an accelerator, if it has one of that kind."""
    alike = (x for x in (asked, "cuda12", "cuda11") if x[:3] == asked[:3])
    return next((each for each in alike if each in Catalog().targets(line)), None)


def rewordings(
    stated: Sequence[Requirement], line: str, is_conda: Callable[[Requirement], bool]
) -> dict[Requirement, Rewording]:
    """Return what must change besides the versions of jax and jaxlib."""
    return _Rewordings(stated, line, is_conda).all()


class _Rewordings:
    def __init__(
        self, stated: Sequence[Requirement], line: str, is_conda: Callable[[Requirement], bool]
    ) -> None:
        self.stated, self.line, self.is_conda = stated, line, is_conda
        self.own = [each for each in stated if each.is_lines_own and not each.left_out]
        self.found: dict[Requirement, Rewording] = {}

    def all(self) -> dict[Requirement, Rewording]:
        for each in self.own:
            if "://" in re.split(r"\s+--?[a-z]", each.text)[0] and each.name in ("jax", "jaxlib"):
                self.change(each, version=self.versions("cpu").get(each.package, self.line))
        for each in self.own:
            if not (asked := asked_by(each) or self.from_the_archive(each)):
                continue
            if not (target := target_for(asked, self.line)):
                if each.name == "jaxlib" and not self.is_conda(each):
                    self.change(each, by_hand=True)
            elif self.is_conda(each):
                self.in_conda(each, target)
            else:
                self.in_pip(each, target)
        for toolkit in (x for x in self.stated if x.left_out and x.accelerator):
            self.beside_a_toolkit(toolkit)
        if Version(self.line) >= _WITH_PLUGINS:
            for each in (x for x in self.stated if _CUDA_ARCHIVE.fullmatch(x.text)):
                self.change(each, is_removed=True)
        return self.found

    def change(self, each: Requirement, **fields: object) -> None:
        self.found[each] = replace(self.found.get(each, Rewording()), **fields)  # type: ignore[arg-type]

    def versions(self, target: str) -> dict[str, str]:
        return Catalog().outline(self.line, target).first.versions

    def from_the_archive(self, each: Requirement) -> str | None:
        """Given JAX's archive of CUDA builds, pip prefers those to the jaxlib on PyPI."""
        near = (x.text for x in self.stated if x.file == each.file)
        is_used = each.name in ("jax", "jaxlib") and any(map(_CUDA_ARCHIVE.search, near))
        return "cuda" if is_used and not any(map(asked_by, self.beside(each))) else None

    def beside(self, each: Requirement) -> Iterator[Requirement]:
        return (other for other in self.own if other.file == each.file)

    def in_pip(self, each: Requirement, target: str) -> None:
        versions, name = self.versions(target), each.package
        if name == "jax":
            self.give_extra(each, target)
        elif name == "jaxlib":
            version = versions.get(name, self.line)
            self.change(each, **({"version": version} if "+" in each.text else {}))
            self.change(each, **({"extras": ()} if each.extras else {}))
            if not self.give_jax_the_extra(each, target):
                pin = self.line if each.specifier else ""
                self.change(each, name="jax", extras=(self.extra(target),), version=pin)
        else:
            new = re.sub(r"cuda\d+", target, name).removesuffix("-nightly")
            version = versions.get(new, self.line)
            if new not in versions and name.startswith("libtpu"):
                self.change(each, by_hand=True)
            elif new != name and any(other.name == new for other in self.beside(each)):
                self.change(each, is_removed=True)
            elif new != name:
                self.change(each, name=new, specifier=f"=={version}")
            elif not each.allows(version) or "://" in each.text.split()[0] or " @ " in each.text:
                self.change(each, version=version)
        nvidia = [x for x in self.beside(each) if x.package.startswith("nvidia")]
        stale = [x for x in nvidia if not (x.name in versions and x.allows(versions[x.package]))]
        if target.startswith("cuda") and stale:
            is_supplied = name == "jaxlib" or self.give_jax_the_extra(each, target)
            for other in stale:
                self.change(other, is_removed=True, by_hand=not is_supplied)

    def extra(self, target: str) -> str:
        is_old = Version(self.line) < _WITH_PLUGINS and target != "tpu"
        return f"{target}_pip" if is_old else target

    def give_extra(self, jax: Requirement, target: str) -> None:
        """pip only warns of an extra that does not exist, and installs JAX for the CPU."""
        valid = {target, f"{target}-local", self.extra(target).replace("_", "-")}
        valid |= {"cuda"} if Version(self.line) >= _WITH_PLAIN_EXTRA else set()
        kept = [x for x in jax.extras if x in valid or not (accelerator_in(x) or x == "cpu")]
        extras = (*kept, *([] if valid.intersection(kept) else [self.extra(target)]))
        if extras != jax.extras:
            self.change(jax, extras=extras)

    def give_jax_the_extra(self, each: Requirement, target: str) -> bool:
        """Put the extra on a requirement on jax that holds wherever this one does, if one does."""
        for jax in (x for x in self.own if x.name == "jax" and not self.is_conda(x)):
            is_alike = (jax.file, jax.marker, jax.sets) == (each.file, each.marker, each.sets)
            if jax.role != "constraint" and (is_alike or each.role == "constraint"):
                self.give_extra(jax, target_for(jax.accelerator or target, self.line) or target)
                return True
        return False

    def in_conda(self, each: Requirement, target: str) -> None:
        """A build's string names its CUDA and its Python, so only its kind is kept."""
        is_stale = not each.allows(self.versions(target).get(each.package, self.line))
        if each.name == "jaxlib" and (is_stale or re.search(r"cuda\d", each.text)):
            self.change(each, build=_ANY_CUDA_BUILD)

    def beside_a_toolkit(self, toolkit: Requirement) -> None:
        """With a CUDA that is too old for any of the line's builds, conda takes the CPU's."""
        in_conda = [x for x in self.beside(toolkit) if self.is_conda(x)]
        jax = max(in_conda, key=lambda x: x.name == "jaxlib", default=None)
        target = target_for(toolkit.accelerator or "cuda", self.line)
        is_stale = re.search(r"[= ]\d", toolkit.text) and toolkit.accelerator != target
        if jax and target and is_stale and not jax.allows(self.line):
            self.change(toolkit, is_removed=True, by_hand=jax.name != "jaxlib")
            self.change(jax, build=_ANY_CUDA_BUILD if jax.name == "jaxlib" else "")
