"""A small summary of every kind, from simulated rows, and the answers that it gives.

`./dev python -m tests.formats.samples` saves those that the current format's folder lacks. A file
that is there is never made again: it stands for what users have stored.
"""

import gzip
import json
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa

import eddyline as ed
from eddyline.base.format.file import FORMAT_VERSION
from eddyline.base.format.state import class_of
from eddyline.commands.results import as_json
from eddyline.models.catalog import LINEAR
from eddyline.models.learner import Learner

FOLDER = Path(__file__).parent
SKETCHES = ("kll", "count-min-sketch", "hyperloglog", "space-saving-sketch", "moments")
DETECTORS = ("adwin", "ddm", "page-hinkley", "cusum")


def rows(count=4200):
    """Made without a random generator, whose numbers may change with NumPy."""
    n = np.arange(count)
    page, seconds = n * 7 % 3, n * 37 % 101 / 4
    return pa.table(
        {
            "at": pa.array(n * 600_000_000 + 1_735_689_600_000_000, pa.timestamp("us", "UTC")),
            "page": pa.array(["home", "cart", "blog"]).take(page),
            "seconds": seconds,
            "note": pa.array(["good fast shop", "Slow page", "très bon", None]).take(n % 4),
            "bought": (page == 1) ^ (seconds > 20),
        }
    )


def make():
    table = rows()
    for kind in (*SKETCHES, *DETECTORS):
        summary = class_of(kind)()
        summary.update(table["bought" if kind in DETECTORS else "seconds"])
        yield summary
    matrix, labels = _matrix(), table["bought"][:300].to_numpy()
    for kind in (*LINEAR, "knn", "mlp"):
        small = {"exact": {}, "knn": {}, "mlp": {"hidden": (4,)}}
        settings = small.get(kind, {"budget": "2KB"})
        yield class_of(kind)(**settings).partial_fit(matrix, labels)
    yield ed.Model("bought", "lda", features="page,seconds").partial_fit(table).learner
    options = {"label": "bought", "time": "at", "text": "note", "budget": "4KB"}
    yield ed.Model(cross="page:seconds", **options).partial_fit(table)
    yield class_of("given-scores")(("score",), "classify")
    elements = class_of("elements-table")()
    elements.learn(table.select(["page", "seconds"]))
    yield elements
    profiles = ed.profile(table[:500], time="at", window="1d").profiles
    yield from (profiles, next(profiles.windows())[1])
    with TemporaryDirectory() as out:
        ed.run(table, out=out, label_delay="1h", reference="7d", **options)
        checkpoint = ed.load(Path(out, "checkpoint.eddy"))
    yield from (checkpoint, checkpoint.loop, checkpoint.loop.watch)


def answers(summary):
    found = {name: value for name, value in summary.describe().items() if "bytes" not in name}
    if isinstance(summary, ed.Model):
        found["predictions"] = summary.predict_proba(rows(12))
    elif isinstance(summary, Learner) and summary.kind not in ("table-model", "given-scores"):
        found["predictions"] = summary.predict_proba(_matrix()[:12])
    elif summary.kind in DETECTORS:
        found["next_changes"] = summary.copy().update(np.ones(500))
    elif summary.kind == "count-min-sketch":
        found["estimate"] = summary.estimate(7)
    return as_json(found)


def _matrix():
    n = np.arange(300)
    return np.column_stack([np.eye(3)[n * 7 % 3], n * 37 % 101 / 100])


if __name__ == "__main__":
    folder = FOLDER / f"version-{FORMAT_VERSION}"
    folder.mkdir(exist_ok=True)
    for summary in make():
        path = folder / f"{summary.kind}.eddy.gz"
        if not path.exists():
            path.write_bytes(gzip.compress(summary.to_bytes(), mtime=0))
            (folder / f"{summary.kind}.json").write_text(json.dumps(answers(summary)) + "\n")
