"""`serve` and `export`."""

from typing import Annotated, Literal

from cyclopts import Group, Parameter

import eddyline
from eddyline.base.options import Watching, changed_options
from eddyline.cli import parameters as p

_SERVER = Group("Server", sort_key=0)

ModelFile = Annotated[str, Parameter(name="MODEL", help="A file made by learn or run.")]


def _server(help: str) -> Parameter:
    return Parameter(group=_SERVER, help=help)


def _labels(help: str) -> Parameter:
    return Parameter(group=p.LABELS, help=help)


def serve(
    model: ModelFile,
    /,
    *,
    host: Annotated[str, _server("The address to listen on. All but loopback need a token.")] = (
        "127.0.0.1"
    ),
    port: Annotated[int, _server("With 0, any free port.")] = 8000,
    token_file: Annotated[
        str | None, _server("Holds the token that requests must send. Or set EDDYLINE_TOKEN.")
    ] = None,
    max_body: Annotated[str, _server("The largest body that a request may have.")] = "16MB",
    id: Annotated[
        str | None, _labels("The key that an event and its label share. The default is id.")
    ] = None,
    wait: Annotated[
        str | None, _labels("How long an event waits for its label, and is let go. Default: 7d.")
    ] = None,
    label_timeout: Annotated[
        str | None, _labels("As --wait, but then silence counts as a negative.")
    ] = None,
    label_delay: Annotated[
        str | None, _labels("Learn no label sooner than this after its event.")
    ] = None,
    policy: Annotated[
        Literal["online", "frozen"],
        Parameter(group=p.MODEL, help="online learns every label; frozen only scores them."),
    ] = "online",
    watching: p.WatchOptions = Watching(),
    out: Annotated[
        str | None, p.out("The folder for the service's state. For shop.eddy it is shop-served.")
    ] = None,
) -> None:
    """Predict over HTTP, learn from labels, and watch what is served.

    Example: eddyline serve shop/model.eddy --port 8000
    """
    eddyline.serve(
        model,
        out=out,
        host=host,
        port=port,
        token_file=token_file,
        max_body=max_body,
        id=id,
        policy=policy,
        wait=wait,
        label_delay=label_delay,
        label_timeout=label_timeout,
        **changed_options(watching),
    )
