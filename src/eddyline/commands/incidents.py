"""`incidents`: list a folder's incidents, and decide about them."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

from eddyline.base.errors import InputError
from eddyline.base.files import PathLike
from eddyline.commands.results import Result
from eddyline.runtime import operating


@dataclass(frozen=True)
class IncidentsResult(Result):
    #: Each is as its line in `incidents.jsonl`.
    incidents: list[dict[str, Any]]
    muted: list[str]
    #: How many alerts the webhook has yet to accept.
    alerts_waiting: int

    def _facts(self) -> dict[str, Any]:
        return asdict(self)


def incidents(
    folder: PathLike,
    *,
    ack: int | Iterable[int] | None = None,
    accept: int | Iterable[int] | None = None,
    mute: str | Iterable[str] | None = None,
    unmute: str | Iterable[str] | None = None,
) -> IncidentsResult:
    """List the incidents of a run or a service, after any decisions about them.

    The folder may be idle or in use. If any decision is refused, none is made.

    Parameters
    ----------
    folder
        The `out` of a run, a monitor or a service.
    ack
        The number of an incident that someone knows of, or several. It stops failing `--fail-on`,
        unless it gets worse.
    accept
        The number of an incident whose change is the new normal, or several. It ends, and later
        windows are compared with the data and the model as they are now.
    mute
        A column that is to open no incidents, or several.
    unmute
        A muted column that is to be watched again, or several.

    Examples
    --------
    >>> import tempfile, eddyline
    >>> with tempfile.TemporaryDirectory() as out:
    ...     _ = eddyline.monitor({"age": [30, 41, 52] * 2000}, out=out)
    ...     incidents(out, mute="age").muted
    ['age']
    """
    muted = _listed(mute)
    unmuted = _listed(unmute)
    for column in set(muted) & set(unmuted):
        raise InputError(f'"{column}" is given to both --mute and --unmute. Choose one.')
    found = operating.opened(folder)
    decisions = [
        *(operating.about_incident(found, "ack", number) for number in _listed(ack)),
        *(operating.about_incident(found, "accept", number) for number in _listed(accept)),
        *(operating.about_column(found, "mute", column) for column in muted),
        *(operating.about_column(found, "unmute", column) for column in unmuted),
    ]
    operating.decide(found, decisions)
    return IncidentsResult(**operating.incident_listing(found))


def _listed(given: Any) -> list[Any]:
    several = isinstance(given, Iterable) and not isinstance(given, str)
    return list(given) if several else [] if given is None else [given]
