"""A model's options: which columns they ask for, and which of them fix what its numbers mean."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from eddyline.base.columns import find_column, match_column
from eddyline.base.errors import InputError, require_choice, suggest
from eddyline.base.options import Columns, Labels, Learning, Reading, group_options
from eddyline.base.redaction import NO_REDACTION, Redaction
from eddyline.base.units import parse_bytes
from eddyline.features.roles import require_columns, wanted_columns
from eddyline.features.terms import require_crosses
from eddyline.models.catalog import MODELS
from eddyline.models.pipeline import SAMPLE_WEIGHT, feature_columns
from eddyline.models.target import Target
from eddyline.sources import Source


class ModelOptions:
    """The part of a `Model` that is known before any row."""

    reading: Reading
    columns: Columns
    labels: Labels
    learning: Learning
    redaction: Redaction

    def __init__(self, options: dict[str, Any]) -> None:
        groups = group_options(options, Reading, Columns, Labels, Learning)
        self.reading, self.columns, self.labels, self.learning = groups
        require_choice("model", self.learning.model, MODELS)
        if self.learning.budget is not None:
            parse_bytes(self.learning.budget)  # to refuse a slip now, and not after 4,096 rows
        self.redaction = NO_REDACTION.including(self.reading.redact)

    def continue_with(self, options: dict[str, Any]) -> None:
        """Take options for another stream. Those that fixed the model can't change."""
        self.redaction.require_key()
        groups = (self.reading, self.columns, self.labels, self.learning)
        stored = {name: value for group in groups for name, value in asdict(group).items()}
        about_the_files = {"format": "auto", "encoding": None, "date_order": "auto"}
        given = {**stored, **about_the_files, "label_time": None, "label_timeout": None, **options}
        wanted = ModelOptions(given)
        if difference := self._difference(wanted):
            raise InputError(
                f"The saved model differs from the options in {difference}. "
                "Leave that option out, or start a new model."
            )
        self.reading = wanted.reading
        self.labels = wanted.labels

    def _wanted_columns(self, names: Iterable[str], unused: Iterable[str]) -> list[str]:
        names = list(names)
        labels = self.labels
        label = Target.column_of(labels.label or "label", names)
        jobs = (label, labels.weight, labels.label_time, self.reading.time, SAMPLE_WEIGHT)
        wanted: set[str | None] = {
            *wanted_columns(names, feature_columns(self.columns, self.learning))
        }
        wanted -= {match_column(name, names) for name in unused}
        wanted -= {labels.id and match_column(labels.id, names)}
        wanted |= {match_column(name, names) for name in jobs if name}
        return [name for name in names if name in wanted]

    def _check_columns(
        self, source: Source, joined: Iterable[str], *, label_needed: bool, first: bool
    ) -> list[str] | None:
        """Returns the columns to read, or None for all. Only the `first` source needs every one."""
        names = [*source.columns, *joined]
        labels = self.labels
        label = labels.label or ("label" if names == ["label", "features"] else None)  # libsvm
        if label is None and label_needed:
            raise InputError(f"Say what to predict, with --label. {suggest('', names)}")
        needed = [Target.parse(label, names, source.name).column] if label else []
        for name in needed if label_needed else ():
            source.expect(name)
        others = filter(None, (labels.weight, labels.label_time))
        needed += [find_column(name, names, source.name) for name in others]
        needed += [SAMPLE_WEIGHT] if SAMPLE_WEIGHT in names else []
        self.redaction.require_clear("learning", *needed)
        self.redaction.require_clear("--numeric", *self.columns.numeric)
        columns = feature_columns(self.columns, self.learning)
        if first:
            NO_REDACTION.require_new_columns(self.reading.redact, source.columns, source.name)
            require_columns(names, columns, source.name)
            require_crosses(names, columns, self.reading.time, source.name)
        source.has_unused_columns |= bool(columns.ignore)
        return [*columns.features, *needed] if columns.features else None

    def _difference(self, other: "ModelOptions") -> str | None:
        """The first setting that would give the other model's numbers another meaning."""
        ours = self._settings()
        theirs = other._settings()
        names = (name for name in ours if _plain(ours[name]) != _plain(theirs[name]))
        return next((f"{name} ({ours[name]} and {theirs[name]})" for name in names), None)

    def _settings(self) -> dict[str, Any]:
        label = {"label": self.labels.label, "task": self.labels.task}
        clock = {"time": self.reading.time, "timezone": self.reading.timezone}
        given = asdict(self.columns) | asdict(self.learning)
        # A model that release 0.1.0 saved before it settled is given this setting when it opens.
        given["set"] = tuple(each for each in self.learning.set if each.lower() != "lasting=false")
        return {**label, **clock, "redaction": self.redaction, **given}


def _plain(setting: Any) -> str:
    return "".join(str(setting).casefold().split())
