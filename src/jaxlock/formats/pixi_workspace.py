"""A pixi workspace of one environment, as it is exported: solved, and with its URLs."""

from jaxlock.faults import package
from jaxlock.formats import Addresses, header, pixi_deferred, pixi_lock, pixi_manifest
from jaxlock.record import Package, Record, Wheel


def files(record: Record, url: Addresses, channel: str, index: str) -> dict[str, bytes]:
    """Return the content of each file by its path, with pixi.toml last."""
    deferred, fixes = pixi_deferred.in_record(record), package.for_record(record)
    paths = pixi_deferred.paths(deferred)
    name = f"jax-{record.line}-{record.target}"
    document = {
        "workspace": pixi_manifest.workspace(name, record.platforms, channel),
        "activation": {"env": {"PYTHONNOUSERSITE": "1"}},
        **pixi_manifest.feature(record, paths),
    }
    document["pypi-options"]["index-url"] = index
    if fixes:
        document.setdefault("pypi-dependencies", {}).update(pixi_manifest.fixes_table(fixes.wheel))
    record = package.added_to(record, fixes)

    def location(each: Package) -> str:
        return (isinstance(each, Wheel) and paths.get((each.name, each.version))) or url(each)

    urls = {wheel.sha256: url(wheel) for each in deferred for wheel in each.wheels.values()}
    texts = pixi_deferred.texts(deferred, urls)
    texts[pixi_manifest.MAPPING] = pixi_manifest.mapping_text([record])
    texts["pixi.lock"] = pixi_lock.dumps({"default": record.platforms}, location, channel, index)
    texts["pixi.toml"] = header(record, "pixi install --locked") + pixi_manifest.dumps(document)
    beside = fixes.beside("pixi.toml") if fixes else {}
    return beside | {path: text.encode() for path, text in texts.items()}
