"""The offers as the page reads them: in full for one release, and in brief for all of them."""

from collections.abc import Iterator, Mapping
from typing import Any

from jaxlock.catalog import Catalog
from jaxlock.libraries import IN_LINES
from scripts.site import hardware, offers
from scripts.site.hardware import Hardware
from scripts.site.inputs import Inputs
from scripts.site.offers import Offer, questions

#: By release. None stands for a table that is missing or out of date.
Offers = Mapping[str, tuple[Offer, ...] | None]


def read(inputs: Inputs) -> Offers:
    found: dict[str, tuple[Offer, ...] | None] = {}
    for release in inputs.repository.catalog.releases():
        asked = questions.about(inputs, release)
        table = offers.read(release, asked.digest, inputs.offers)
        found[release] = () if asked.is_empty else table.offers if table else None
    return found


def data(catalog: Catalog, by_release: Offers, choices: list[Hardware]) -> dict[str, Any]:
    """`availability` has, by release, the hardware on which each version installs."""
    found: dict[str, Any] = {"availability": {}}
    for release, own in by_release.items():
        available = hardware.of_release(catalog, release, choices)
        installs: dict[str, dict[str, int]] = {}
        for each in available:
            locked = catalog.outline(release, each.target).on(each.platform).python_packages
            for name in (name for name in IN_LINES if name in locked):
                _add(installs, name, locked[name], hardware.mask([each.id], choices))
        rows = []
        for offer in own or ():
            where = hardware.mask(offer.hardware.split() or (x.id for x in available), choices)
            rows.append({key: x for key, x in vars(offer).items() if x} | {"hardware": where})
            if offer.pins:
                _add(installs, offer.name, offer.version, where)
        clashes: dict[str, dict[str, int]] = {}
        for each in available:
            for pair, package in _clashes([x for x in own or () if x.is_for(each.id)]):
                _add(clashes, pair, package, hardware.mask([each.id], choices))
        found["availability"][release] = {"installs": installs, "clashes": clashes}
        found[f"offers/{release}"] = {"resolved": own is not None, "rows": rows}
    return found


def _clashes(own: list[Offer]) -> Iterator[tuple[str, str]]:
    """Yield each pair of guests that no known set of pins suits, with a package that they share."""
    for one in (offer for offer in own if offer.is_apart):
        its = dict(pin.split("==") for pin in one.pins.split())
        for other in (offer for offer in own if offer.tested_on):
            theirs = (pin.split("==") for pin in (other.shared or other.pins).split())
            if package := next((x for x, version in theirs if its.get(x, version) != version), ""):
                yield f"{one.name} {other.name}", package


def _add(masks: dict[str, dict[str, int]], outer: str, inner: str, where: int) -> None:
    own = masks.setdefault(outer, {})
    own[inner] = own.get(inner, 0) | where
