"""Which history features a stream gets, and what they are called."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, Self

from eddyline.base.columns import find_column
from eddyline.base.errors import InputError
from eddyline.base.options.group import Names
from eddyline.base.units import DAY, HOUR, MINUTE
from eddyline.features.encoder import Encoder
from eddyline.features.terms import Facet
from eddyline.models.classes import Classes
from eddyline.models.learner import Task

#: The most categories, and the most numbers, that get history without being named. Each costs time
#: on every row, and room beside every row that waits for its label.
MOST_COLUMNS = 8


@dataclass(frozen=True)
class Horizons:
    """How far back history looks, in microseconds or in rows."""

    half_lives: tuple[int, int, int]
    names: tuple[str, str, str]
    #: A gap shorter than this is next to none.
    tick: int


BY_TIME = Horizons((HOUR, DAY, 30 * DAY), ("hour", "day", "month"), MINUTE)
BY_ROWS = Horizons((2, 50, 1500), ("few rows", "50 rows", "1,500 rows"), 1)

Kind = Literal["outcomes", "activity", "level"]
#: Three spans of outcomes; two counts, a gap and whether it is 0; a number against two spans.
WIDTHS: dict[Kind, int] = {"outcomes": 3, "activity": 4, "level": 2}


@dataclass(frozen=True)
class Family:
    """Features that are kept or dropped together."""

    kind: Kind
    #: What they are kept by: nothing for the whole stream, one facet or two. For a level, a number.
    key: tuple[Facet, ...]
    #: Whether it stays even if it doesn't help at first.
    fixed: bool = False

    def __deepcopy__(self, memo: object) -> Self:
        return self

    @property
    def width(self) -> int:
        return WIDTHS[self.kind]

    def names(self, spans: Horizons, outcome: str) -> list[str]:
        """
        >>> Family("outcomes", (Facet("carrier", "category"),)).names(BY_TIME, "share late")[1]
        'carrier: share late in the last day'
        """
        short, middle, long = spans.names
        features = {
            "outcomes": [f"{outcome} in the last {span}" for span in spans.names],
            "activity": [
                f"count in the last {short}",
                f"count in the last {long}",
                "gap since it was last seen",
                "just seen",
            ],
            "level": [f"against its level in the last {span}" for span in (short, middle)],
        }
        title = " & ".join(facet_title(facet) for facet in self.key) or "all rows"
        return [f"{title}: {feature}" for feature in features[self.kind]]


def facet_title(facet: Facet) -> str:
    of_the_clock = facet.view in ("hour", "weekday", "date")
    return f"{facet.column}.{facet.view}" if of_the_clock else facet.column


def outcome_name(task: Task, classes: Classes) -> str:
    if task == "regress":
        return "mean label"
    name = classes.names()[1]
    return "share positive" if name.casefold() in ("true", "1", "yes") else f"share {name}"


def require_history(history: Names) -> None:
    if "none" in history and len(history) > 1:
        raise InputError("--history none can't be given with keys.")
    for key in history:
        if key.count(":") > 1 or not all(side.strip() for side in key.split(":")):
            raise InputError(f'--history takes columns, or pairs of them as a:b, not "{key}".')


def families_of(encoder: Encoder, history: Names) -> list[Family]:
    """What `--history` asks for, with the families that matter most first."""
    if "none" in history:
        return []
    named = [_named_key(key, encoder) for key in history if key != "auto"]
    families = [Family("outcomes", (), fixed=True), *_by_keys(named, fixed=True)]
    if encoder.time:
        hour = Facet(encoder.time, "hour")
        weekday = Facet(encoder.time, "weekday")
        families += [Family("outcomes", (hour,)), Family("outcomes", (hour, weekday))]
    if "auto" in history or not history:
        categories = [(facet,) for facet in encoder.facets if facet.view == "category"]
        unnamed = [key for key in categories if key not in named]
        families += _by_keys(unnamed[:MOST_COLUMNS], fixed=False)
    numbers = [facet for facet in encoder.facets if facet.view == "scaled"]
    return families + [Family("level", (facet,)) for facet in numbers[:MOST_COLUMNS]]


def _by_keys(keys: Sequence[tuple[Facet, ...]], *, fixed: bool) -> Iterator[Family]:
    for key in dict.fromkeys(keys):
        yield Family("outcomes", key, fixed)
        yield Family("activity", key, fixed)


def _named_key(key: str, encoder: Encoder) -> tuple[Facet, ...]:
    usable = {facet.column: facet for facet in encoder.facets if facet.view in ("category", "bin")}
    where = f"the categories and numbers that --history {key} can use"
    return tuple(usable[find_column(side.strip(), list(usable), where)] for side in key.split(":"))
