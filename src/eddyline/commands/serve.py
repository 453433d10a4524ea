"""`serve`: a model behind HTTP."""

import gc
import hashlib
import socket
import sys
from pathlib import Path
from typing import Unpack

from eddyline.base.errors import InputError, import_extra, log
from eddyline.base.files import PathLike
from eddyline.base.options import Policy, Running, Watching, changed_options, group_options
from eddyline.base.options.keywords import ServeKeywords
from eddyline.base.options.signatures import with_options_shown
from eddyline.base.units import format_duration, parse_bytes
from eddyline.commands.references import load_reference
from eddyline.commands.training_data import load_model
from eddyline.models.model import Model
from eddyline.runtime.ownership import MODEL
from eddyline.service.service import Service
from eddyline.service.settings import ServiceSettings

#: These are for a source that is read, and a service has none.
_NOT_SERVED = {"lateness", "group", "publish"}


@with_options_shown
def serve(
    model: Model | PathLike,
    *,
    out: PathLike | None = None,
    host: str = "127.0.0.1",
    port: int = 8000,
    token_file: PathLike | None = None,
    max_body: str | int = "16MB",
    id: str | None = None,
    policy: Policy = "online",
    wait: str | None = None,
    label_delay: str | None = None,
    label_timeout: str | None = None,
    **options: Unpack[ServeKeywords],
) -> None:
    """Answer requests until interrupted. The same call goes on from the state kept in `out`.

    Parameters
    ----------
    model
        The model, or its file. A newer one takes over from the one in `out`.
    out
        The folder for the service's state. For `shop.eddy` the default is `shop-served`.
    host
        The address to listen on. All but loopback need a token.
    port
        With 0, any free port.
    token_file
        Holds the token that requests must send. Or set `EDDYLINE_TOKEN`.
    max_body
        The largest body that a request may have.
    id
        The key that an event and its label share. The default is "id".
    policy
        "online" learns every label. "gated" changes the model only for a confirmed incident, and
        "frozen" never does.
    wait
        How long an event waits for its label, and is then let go. The default is 7 days.
    label_delay
        No label is learned sooner than this after its event.
    label_timeout
        As `wait`, but silence then counts as a negative.

    Examples
    --------
    >>> serve("shop.eddy", port=8000, policy="gated")  # doctest: +SKIP
    """
    uvicorn, *_ = (import_extra(n, "serve") for n in ("uvicorn", "fastapi", "prometheus_client"))
    from eddyline.service.app import create_app
    from eddyline.service.guard import token_for

    token = token_for(host, token_file)
    limit = parse_bytes(max_body)
    watching, running = group_options(options, Watching, Running)
    for name in changed_options(running).keys() & _NOT_SERVED:
        raise InputError(f"A service takes no --{name}.")
    loaded = load_model(model)
    digest = None if isinstance(model, Model) else _digest(Path(model))
    folder = _folder(model, out)
    watching, reference = load_reference(options.get("reference"), watching, loaded)
    waits = {"wait": wait, "label_delay": label_delay, "label_timeout": label_timeout}
    settings = ServiceSettings.of(loaded, watching, id=id, policy=policy, **waits)
    with _listen(host, port) as listener:
        service = Service(
            loaded,
            settings,
            folder,
            reference,
            running=running,
            digest=digest,
        )
        app = create_app(service, max_body=limit, token=token)
        _announce(listener, settings, folder)
        # A request gives up the interpreter several times, and waits this long to get it back.
        interval = sys.getswitchinterval()
        sys.setswitchinterval(1e-4)
        gc.freeze()  # or a full collection goes through every import, and stalls requests
        try:
            config = uvicorn.Config(
                app, log_level="warning", lifespan="on", ws="none", timeout_graceful_shutdown=10
            )
            uvicorn.Server(config).run([listener])
        finally:
            sys.setswitchinterval(interval)
            gc.unfreeze()


def _digest(file: Path) -> str:
    """Of the file as it is, since saving its model again may give other bytes."""
    return hashlib.sha256(file.read_bytes()).hexdigest()


def _folder(model: Model | PathLike, out: PathLike | None) -> Path:
    if isinstance(model, Model):
        if out is None:
            raise InputError("Give `out`, the folder for the service's state.")
        return Path(out)
    folder = Path(model).with_name(f"{Path(model).stem}-served") if out is None else Path(out)
    if (folder / MODEL).exists() and (folder / MODEL).samefile(model):
        raise InputError(f"The service would overwrite {model}. Choose another --out.")
    return folder


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        cause = str(getattr(error, "strerror", None) or error).partition(" (")[0]
        raise InputError(
            f"Can't listen on {host}, port {port}: {cause.rstrip('.')}. Change --port or --host."
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
    return listener


def _announce(listener: socket.socket, settings: ServiceSettings, folder: Path) -> None:
    host, port = listener.getsockname()[:2]
    fate = "counts as a negative" if settings.timeout else "is let go"
    log.info(
        f'An event waits {format_duration(settings.wait)} for a label with its "{settings.id}", '
        f"and then {fate}. State is kept in {folder}."
    )
    log.info(f"Serving on http://{f'[{host}]' if ':' in host else host}:{port}")
