"""What `--reference` names, if it isn't a period: a file of profiles, or rows to profile."""

import copy
import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from eddyline.base.columns import match_column
from eddyline.base.errors import InputError, log
from eddyline.base.files import PathLike
from eddyline.base.options import Watching, changed_options
from eddyline.base.redaction import Redaction
from eddyline.base.summary import load
from eddyline.base.units import Span
from eddyline.commands.profile import profile
from eddyline.drift.calendar import WHOLE_TABLE
from eddyline.drift.profiles.series import Profiles
from eddyline.models.model import Model
from eddyline.models.target import Target
from eddyline.sources import Source, open_source

#: `28d`, `5,000 rows`, `1.5w` or `2024-01-01..2024-01-28`, as against `2024.csv` or `../good`.
_LENGTH = r"(?:(?:\d[\d,_]*+(?:\.\d++)?|\.\d++) *+[A-Za-z]*+ *+)+"
_PERIOD = r"[^./\\][^\\]*\.\.[^./\\].*"


def names_rows(given: Any) -> bool:
    """Whether `--reference` is a data source, as against a period or a file of profiles.

    >>> [names_rows(given) for given in ("../train.csv", "28d", "0..5000", "good.eddy")]
    [True, False, False, False]
    """
    if given is None or isinstance(given, int) or hasattr(given, "total_seconds"):
        return False
    if not isinstance(given, str | Path):
        return True
    text = str(given).strip()
    if text.endswith(".eddy") or re.fullmatch(f"{_LENGTH}|{_PERIOD}", text):
        return False
    return bool(re.search(r"[./\\*]", text)) or Path(text).exists()


def load_reference(
    given: Any,
    watching: Watching,
    model: Model,
    *,
    events: Source | None = None,
    score: tuple[str, ...] | None = None,
) -> tuple[Watching, Profiles | None]:
    """The profiles that `--reference` may stand for, and options that agree with them.

    Parameters
    ----------
    given
        The option as it was given, which in Python may be a frame.
    watching
        The options of the watch.
    model
        Says how the events are read. The reference is read likewise, in the columns that it has.
    events
        What is to be compared. Without times or a window, two tables are compared whole.
    score
        For `monitor`: the columns of scores, if any. None where the scores are our own model's.
    """
    if not names_rows(given):
        return saved_reference(watching, model.redaction)
    rows = open_source(given, replace(model.reading, time=None, format="auto", redact=()))
    if not rows.repeatable:
        raise InputError("--reference can't be a pipe or a topic. Save its rows as a file.")
    options = _options_for(rows, model, watching, score)
    is_timed = model.reading.time is not None
    is_whole = "time" not in options and (is_timed or watching.window is None)
    log.info(f"Reading the reference, {rows.name}.")
    with _only_warnings():
        window_of_rows = WHOLE_TABLE if is_whole else watching.window
        profiles = profile(given, window=window_of_rows, **options).profiles

    window = watching.window
    if not is_whole:
        window = _window_of(profiles)
    elif window is None and is_timed:
        window = "1d"  # an hour's rows would differ from the whole by their time of day
    elif window is None and events is not None and events.repeatable:
        window = str(max(sum(map(len, copy.copy(events).batches([]))), 1))
    return replace(watching, reference=None, window=window), profiles


def saved_reference(watching: Watching, redaction: Redaction) -> tuple[Watching, Profiles | None]:
    """The profiles in the file that `--reference` may name, and options that agree with them."""
    if not (watching.reference or "").endswith(".eddy"):
        if names_rows(watching.reference):
            raise InputError(
                f"Here --reference can't be a data file. Make {watching.reference} into profiles "
                "with `profile`, and give those."
            )
        return watching, None
    profiles = load_profiles(str(watching.reference))
    profiles.redaction.require_same(redaction, f"{watching.reference} and the events")
    window = watching.window or _window_of(profiles)
    return replace(watching, reference=None, window=window), profiles


def load_profiles(path: PathLike) -> Profiles:
    found = load(path)
    if not isinstance(found, Profiles):
        raise InputError(
            f"{path} holds a summary of kind {found.kind}. Make profiles with `profile`."
        )
    return found


@contextmanager
def _only_warnings() -> Iterator[None]:
    """The notes on a reference's columns would only repeat those on the events'."""

    def is_warning(record: logging.LogRecord) -> bool:
        return record.levelno >= logging.WARNING

    log.addFilter(is_warning)
    try:
        yield
    finally:
        log.removeFilter(is_warning)


def _window_of(profiles: Profiles) -> str:
    return str(Span(profiles.calendar.window, profiles.calendar.timed))


def _options_for(
    rows: Source, model: Model, watching: Watching, score: tuple[str, ...] | None
) -> dict[str, Any]:
    """The options that the events are read with, less the columns that the reference lacks."""

    def held(*names: str | None) -> tuple[str, ...]:
        return tuple(name for name in names if name and match_column(name, rows.columns))

    reading = replace(
        model.reading, time=None, format="auto", redact=held(*model.redaction.columns)
    )
    chosen = {name: held(*names) for name, names in changed_options(model.columns).items()}
    options = changed_options(reading) | chosen | {"seed": model.learning.seed}
    if model.columns.features and not chosen["features"]:
        raise InputError(f"{rows.name} has none of the columns in --features. Check --reference.")
    for option, name in (("time", model.reading.time), ("segment", watching.segment)):
        if held(name):
            options[option] = name
    if score is not None and held(*score) == score:
        options["score"] = score
        if _has_label(rows, model.labels.label):
            options |= {"label": model.labels.label, "task": model.labels.task}
    return options


def _has_label(rows: Source, label: str | None) -> bool:
    try:
        return bool(label and Target.parse(label, rows.columns))
    except InputError:
        return False
