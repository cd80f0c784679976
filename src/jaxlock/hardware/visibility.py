"""Works out which of the driver's GPUs CUDA gives a process. The driver itself lists them all."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from jaxlock.hardware.nvml import Card


def visible(cards: Sequence[Card], environ: Mapping[str, str]) -> list[Card]:
    """Return the cards that CUDA_VISIBLE_DEVICES leaves, in the order in which CUDA numbers them.

    CUDA gives a process one MIG instance, and then no whole GPU beside it.
    """
    ordered, named = [*cards], environ.get("CUDA_VISIBLE_DEVICES")
    # The driver numbers by PCI address, and CUDA by default puts the fastest GPU first.
    if environ.get("CUDA_DEVICE_ORDER") != "PCI_BUS_ID" and not any(x.error for x in cards):
        ordered.sort(key=lambda card: (card.cores, card.architecture), reverse=True)
    found = ordered if named is None else [*_named(ordered, named)]
    if divided := next((card for card in found if card.mig_instances), None):
        return [replace(divided, mig_instances=divided.mig_instances[:1])]
    # CUDA rejects a list that names one GPU twice.
    return found if len(set(found)) == len(found) else []


def _named(cards: Sequence[Card], variable: str) -> Iterator[Card]:
    """Yield the card for each index or start of a UUID, up to the first that names none."""
    for entry in map(str.strip, variable.split(",")):
        if number := re.match(r"\+?\d{1,9}", entry):
            matches = [*cards[int(number[0]) :][:1]]
        elif not entry.startswith(("GPU-", "MIG-")):
            return
        elif not any(card.uuid for card in cards):  # the driver does not say, so it may be any
            yield from cards
            return
        else:
            # Before driver 470, an instance was named MIG-<its GPU's UUID>/<number>/<number>.
            entry = entry.removeprefix("MIG-").partition("/")[0] if "/" in entry else entry
            matches = [card for card in cards if card.uuid.startswith(entry)] + [
                replace(card, mig_instances=(instance,))
                for card in cards
                for instance in card.mig_instances
                if instance.startswith(entry)
            ]
        if len(matches) != 1:
            return
        yield matches[0]
