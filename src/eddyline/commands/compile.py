"""`compile`: build the kernel cache ahead, by doing a little of every job on simulated rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

import eddyline
from eddyline.base.errors import InputError, quietly
from eddyline.base.kernel_cache import cache_root, wanted_root
from eddyline.base.progress import report_progress
from eddyline.commands.results import Result
from eddyline.models.catalog import LINEAR

#: Enough for a model to settle, and for a window to spill into its sketches.
_ROWS = 12_000
_SMALL = 300
_STREAM: dict[str, Any] = {"time": "at", "window": "1h", "reference": "6h"}


@dataclass(frozen=True)
class CompileResult(Result):
    cache: Path
    seconds: float

    def _facts(self) -> dict[str, Any]:
        kernels = list(self.cache.rglob("*.nbc"))
        size = sum(path.stat().st_size for path in kernels)
        return {
            "cache": str(self.cache),
            "kernels": len(kernels),
            "bytes": size,
            "seconds": self.seconds,
        }


def compile() -> CompileResult:
    """Compile the kernels now, so that later commands start at once.

    They go in the folder that `EDDYLINE_CACHE` names, or else in the user's cache.

    Examples
    --------
    >>> compile().to_dict()["kernels"] > 0
    True
    """
    if cache_root() != wanted_root():
        raise InputError(f"Can't write to {wanted_root()}. Set EDDYLINE_CACHE to another folder.")
    started = monotonic()
    with TemporaryDirectory(prefix="eddyline-") as scratch:
        jobs = list(_jobs(Path(scratch)))
        for done, job in enumerate(jobs):
            report_progress("Compiling", 0, done / len(jobs))
            with quietly():
                job()
    return CompileResult(cache_root(), monotonic() - started)


def compile_last_needed(out: str) -> None:
    """Compile what `run` needs last, while another process begins on what it needs first.

    That is the watch's kernels, and then the model's after its race. Numbers alone need few others.
    """
    visits = _visits().select(["at", "price", "score", "bought"])
    eddyline.monitor(visits, score="score", label="bought", out=f"{out}/watch", **_STREAM)
    eddyline.run(visits, label="bought", label_delay="5m", out=f"{out}/run", **_STREAM)


def _jobs(folder: Path) -> Iterator[Callable[[], object]]:
    visits = _visits()
    few = visits.take(np.arange(_SMALL))
    csv = folder / "visits.csv"
    libsvm = folder / "rows.libsvm"
    pyarrow.csv.write_csv(visits, csv)
    libsvm.write_text("1 1:0.5 7:1\n-1 2:0.25\n" * _SMALL)

    def use(rows: Any, **options: Any) -> None:
        model = eddyline.learn(rows, **options).model
        model.predict(rows)
        if isinstance(rows, pa.Table):
            [event] = few[:1].to_pylist()
            for live in (False, True):
                model.predict(event, live=live)
                model.partial_fit(event)

    for label in ("bought", "page", "price"):
        yield partial(
            eddyline.run, csv, out=folder / label, label=label, label_delay="5m", **_STREAM
        )
        yield partial(use, few, label=label)
        yield partial(use, visits, label=label, in_order=True)
    yield partial(eddyline.monitor, csv, score="score", label="bought", **_STREAM)
    yield partial(eddyline.monitor, csv, window=_ROWS // 2 - 1)
    yield partial(use, libsvm)
    for kind in LINEAR:
        yield partial(use, few, label="bought", model=kind)
    for kind in ("lda", "knn", "mlp"):
        yield partial(use, few, label="bought", model=kind, features="page,price")
    yield partial(eddyline.explore, few, label="bought")
    yield partial(eddyline.explain, few, label="bought")
    yield partial(eddyline.compare, few, visits[-_SMALL:])
    yield partial(eddyline.pmi, few, text="note")


def _visits() -> pa.Table:
    """Two thirds of the way through, prices rise and other pages sell."""
    rng = np.random.default_rng(0)
    number = np.arange(_ROWS)
    page = rng.integers(4, size=_ROWS)
    changed = number > _ROWS * 2 // 3
    words = np.array([f"word{n}" for n in range(200)])
    return pa.table(
        {
            "at": pa.array(1_735_689_600 + 12 * number, pa.timestamp("s")),
            "page": np.array(["home", "blog", "item", "cart"])[page],
            "price": rng.normal(50 + 10 * changed, 5).round(2),
            "note": list(map(" ".join, rng.choice(words, (_ROWS, 5)))),
            "score": np.where(page >= 2, 0.8, 0.1) + rng.random(_ROWS) / 10,
            "bought": rng.random(_ROWS) < np.where((page >= 2) != changed, 0.85, 0.1),
        }
    )
