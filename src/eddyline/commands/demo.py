"""`demo`: `run` on a simulated clickstream whose changes are known."""

from typing import Any

from eddyline.base.files import PathLike
from eddyline.base.options import Reading
from eddyline.commands.run import run
from eddyline.commands.table_files import write_tables
from eddyline.commands.watching import WatchResult
from eddyline.sources import open_source
from eddyline.sources.simulator import CHANGES, clickstream


def demo(
    *, out: PathLike | None = None, seed: int = 0, data: PathLike | None = None, **options: Any
) -> WatchResult:
    """Run on a simulated shop's visits. `data` also saves them, to try other commands on."""
    if data is not None:
        write_tables(clickstream(seed=seed), data)
    source = open_source(clickstream(seed=seed), Reading(time="time"))
    source.name = "a simulated clickstream"
    changes = [{"at": c.at, "kind": c.kind, "harmful": c.harmful} for c in CHANGES]
    stream = {"label": "bought", "time": "time", "label_time": "known_at", "seed": seed}
    given: dict[str, Any] = {"restart": True, **stream, **options}
    return run(source, out=out, changes=changes, **given)
