"""`export`: a linear model as one C header."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from eddyline.base.errors import InputError, log
from eddyline.base.files import HEADER_FILE, SUMMARY_FILE, PathLike, replacing, require_replaceable
from eddyline.codegen.features import inputs_of
from eddyline.codegen.header import exportable, render
from eddyline.codegen.literals import identifier
from eddyline.commands.results import Result
from eddyline.commands.training_data import load_model
from eddyline.models.model import Model


@dataclass(frozen=True)
class ExportResult(Result):
    header: str
    prefix: str
    #: Predicts and learns as the header does.
    twin: Model
    out: Path | None

    def _facts(self) -> dict[str, Any]:
        encoder = self.twin.pipeline.encoder
        return {
            "out": self.out and str(self.out),
            "prefix": self.prefix,
            "kind": self.twin.learning.model,
            "bytes": self.twin.nbytes,
            "fields": [one._asdict() for one in inputs_of(encoder)],
            "time": encoder.time,
            "timezone": encoder.timezone,
            "classes": self.twin.classes_ if self.twin.learner.task == "classify" else None,
        }


def export(
    model: Model | PathLike,
    *,
    out: PathLike | None = None,
    prefix: str | None = None,
    twin: PathLike | None = None,
) -> ExportResult:
    """The C99 source of a model that predicts and goes on learning.

    Parameters
    ----------
    model
        A model, or the path of one.
    out
        Where to write the header.
    prefix
        What all of its names begin with. The default is the name of `out`.
    twin
        Where to save the model that learns as the header does: one with no race and no history.

    Examples
    --------
    >>> visits = [{"page": "cart", "bought": 1}, {"page": "blog", "bought": 0}] * 20
    >>> "shop_predict(" in export(Model("bought", "awm").partial_fit(visits), prefix="shop").header
    True
    """
    loaded = load_model(model)
    path = None if out is None else Path(out)
    inputs = [] if isinstance(model, Model) else [Path(model)]
    require_replaceable(out, HEADER_FILE, inputs)
    require_replaceable(twin, SUMMARY_FILE, inputs)
    if path and twin and path.resolve() == Path(twin).resolve():
        raise InputError("--out and --twin name the same file. Give each its own.")
    if prefix is None:
        prefix = identifier(path.stem) if path else ""
        prefix = prefix if prefix[:1].isalpha() else f"model_{prefix}".rstrip("_")
    if not re.fullmatch(r"[A-Za-z]\w*", prefix, re.ASCII):
        raise InputError(f'--prefix "{prefix}" must be a letter, then letters, digits or _.')
    settled = exportable(loaded)
    if loaded.learner.describe(0).get("racing"):
        log.warning(
            "auto is still racing its rates. The header predicts as the model does, but goes on "
            "at the two rates that lead now. --twin saves a model that does the same."
        )
    result = ExportResult(render(settled, prefix), prefix, settled, path)
    if path:
        with replacing(path, HEADER_FILE) as draft:
            draft.write_text(result.header, "ascii")
    if twin:
        settled.save(twin)
    return result
