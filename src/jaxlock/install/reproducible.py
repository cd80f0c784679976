"""Takes out of an environment what differs from one install to the next, for an image."""

import json
from pathlib import Path

from jaxlock._util import files
from jaxlock.environment import distributions, integrity

#: These say where the one who built it keeps their cache.
_CACHE_KEYS = ("url", "link", "extracted_package_dir", "package_tarball_full_path")


def make_same_each_time(prefix: Path, site_packages: Path) -> None:
    for path in (prefix / "conda-meta").glob("*.json"):
        meta = json.loads(files.read_text(path))
        # Files are linked in parallel, so they are listed in a different order each time.
        meta["paths_data"]["paths"].sort(key=lambda entry: entry["_path"])
        kept = {key: value for key, value in meta.items() if key not in _CACHE_KEYS}
        kept |= {"files": sorted(meta["files"]), "url": f"file:///{meta['fn']}"}
        files.write_text(path, json.dumps(kept, indent=1, sort_keys=True))
    files.write_text(prefix / "conda-meta" / "history", "")
    (prefix / ".lock").unlink(missing_ok=True)  # uv's, which a warm install does not run
    for dist in distributions(site_packages):
        if (note := dist.info / "uv_cache.json").exists():  # it holds a time
            note.unlink()
            integrity.update_record(dist, {f"{dist.info.name}/{note.name}": None})
