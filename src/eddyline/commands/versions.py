"""`versions`: list the models that a folder keeps, and go back to one."""

from dataclasses import asdict, dataclass
from typing import Any

from eddyline.base.files import PathLike
from eddyline.commands.results import Result
from eddyline.runtime import operating


@dataclass(frozen=True)
class VersionsResult(Result):
    #: Oldest first, each with its `number`, `reason`, `start`, `loss` and `path`.
    versions: list[dict[str, Any]]
    #: The one in use.
    model_version: int | None

    def _facts(self) -> dict[str, Any]:
        return asdict(self)


def versions(folder: PathLike, *, restore: int | None = None) -> VersionsResult:
    """List the model versions of a run or a service, after going back to one.

    The folder may be idle or in use.

    Parameters
    ----------
    folder
        The `out` of a run or a service.
    restore
        The number of a version to put back in use. It becomes a new version, and the model that it
        replaces is kept too. Waiting events and the history stay as they are.

    Examples
    --------
    >>> import tempfile, eddyline
    >>> rows = {"day": ["sat", "mon"] * 2500, "sold": [True, False] * 2500}
    >>> with tempfile.TemporaryDirectory() as out:
    ...     _ = eddyline.run(rows, label="sold", out=out)
    ...     versions(out, restore=1).versions[-1]["restored_from"]
    1
    """
    found = operating.opened(folder)
    if restore is not None:
        operating.decide(found, [operating.restoration(found, restore)])
    return VersionsResult(**operating.version_listing(found))
