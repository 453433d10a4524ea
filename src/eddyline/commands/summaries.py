"""`show` and `merge`, which work on any summary."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from eddyline.base.errors import InputError, log
from eddyline.base.files import SUMMARY_FILE, PathLike, require_replaceable
from eddyline.base.summary import Summary, load
from eddyline.commands.results import Result


@dataclass(frozen=True)
class SummaryResult(Result):
    summary: Summary
    top: int = 10
    order: str = "evidence"

    def _facts(self) -> dict[str, Any]:
        facts = self.summary.describe(self.top)
        if self.order != "evidence" and "top_features" in facts and self.summary.kind == "model":
            model: Any = self.summary
            facts["top_features"] = [f.to_dict() for f in model.top_features(self.top, self.order)]
        return facts


def show(summary: Summary | PathLike, *, top: int = 10, order: str = "evidence") -> SummaryResult:
    """Describe a model, a sketch, a table or a profile.

    Parameters
    ----------
    summary
        The summary itself, or its `.eddy` file.
    top
        How many entries of each ranking to give.
    order
        Rank a model's features by "evidence", which is how many predictions they move, or by raw
        "weight".

    Examples
    --------
    >>> from eddyline.sketches import HyperLogLog
    >>> show(HyperLogLog()).to_dict()["kind"]
    'hyperloglog'
    """
    return SummaryResult(_loaded(summary), top, order)


def merge(summaries: Iterable[Summary | PathLike], *, out: PathLike | None = None) -> SummaryResult:
    """Merge summaries of one kind into a new one.

    Parameters
    ----------
    summaries
        The summaries themselves, or their `.eddy` files. None of them changes.
    out
        Also save the result as this file.

    Examples
    --------
    >>> from eddyline.sketches import CountMin
    >>> pages = CountMin()
    >>> pages.update(["home", "cart", "home"])
    >>> merge([pages, pages]).summary.estimate("home")
    4
    """
    require_replaceable(out, SUMMARY_FILE)
    given = [] if isinstance(summaries, str) else list(summaries)
    if not given:
        raise InputError("Give a list of the summaries to merge.")
    merged = _loaded(given[0]).copy()
    for other in given[1:]:
        merged.merge(_loaded(other))
    if out is not None:
        merged.save(out)
        log.info(f"Saved the merge of {len(given)} as {out}.")
    return SummaryResult(merged)


def _loaded(summary: Summary | PathLike) -> Summary:
    return summary if isinstance(summary, Summary) else load(summary)
