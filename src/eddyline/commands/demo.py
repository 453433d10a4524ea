"""`demo`: `run` on a simulated clickstream whose changes are known."""

from collections.abc import Iterable
from typing import Any, Unpack

from eddyline.base.files import PathLike
from eddyline.base.options import Policy, Reading
from eddyline.base.options.keywords import DemoKeywords
from eddyline.base.options.signatures import with_options_shown
from eddyline.commands.run import run
from eddyline.commands.table_files import write_tables
from eddyline.commands.watching import WatchResult
from eddyline.sources import open_source
from eddyline.sources.simulator import CHANGES, clickstream


@with_options_shown
def demo(
    *,
    out: PathLike | None = None,
    seed: int = 0,
    data: PathLike | None = None,
    policy: Policy = "online",
    keep: str | Iterable[str] = (),
    top: int = 10,
    **options: Unpack[DemoKeywords],
) -> WatchResult:
    """Run on a simulated shop's visits.

    Parameters
    ----------
    out
        The run folder, which is started afresh.
    seed
        Seeds the simulation and the model.
    data
        Also save the visits in this file, to try other commands on.
    policy
        "online", "gated" or "frozen", as for `run`.
    keep
        Columns to copy into the predictions.
    top
        How many features the result lists.

    Examples
    --------
    >>> result = demo(out="shop")  # doctest: +SKIP
    """
    if data is not None:
        write_tables(clickstream(seed=seed), data)
    source = open_source(clickstream(seed=seed), Reading(time="time"))
    source.name = "a simulated clickstream"
    changes = [{"at": c.at, "kind": c.kind, "harmful": c.harmful} for c in CHANGES]
    stream = {"label": "bought", "time": "time", "label_time": "known_at", "seed": seed}
    given: dict[str, Any] = {"restart": True, **stream, **options}
    return run(source, out=out, policy=policy, keep=keep, top=top, changes=changes, **given)
