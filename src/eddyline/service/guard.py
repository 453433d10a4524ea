"""Who may ask: anyone on this machine but a web page, or whoever has the token."""

import base64
import binascii
import hmac
import ipaddress
import os
import re
from pathlib import Path

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from eddyline.base.errors import InputError
from eddyline.base.files import PathLike

TOKEN_VARIABLE = "EDDYLINE_TOKEN"


def is_loopback(host: str) -> bool:
    """No name is looked up.

    >>> [is_loopback(host) for host in ("localhost", "::1", "127.0.0.1.example.com", "")]
    [True, True, False, False]
    """
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def token_for(host: str, file: PathLike | None) -> str | None:
    """The token in `file`, or else in the environment. Only loopback may go without one."""
    token = os.environ.get(TOKEN_VARIABLE) or None
    if file is not None:
        try:
            token = Path(file).read_text("utf-8-sig", errors="replace")
        except OSError as error:
            raise InputError(f"Can't read the --token-file: {error.strerror}.") from error
    if token is None and not is_loopback(host):
        raise InputError(
            f'--host "{host}" can be reached from other machines, so it needs a token. '
            f"Set {TOKEN_VARIABLE}, or give --token-file."
        )
    if token is not None and not re.fullmatch("[!-~]{16,}", token := token.strip()):
        raise InputError(
            "A token is 16 or more ASCII characters without spaces. "
            "To make one: openssl rand -hex 24"
        )
    return token


class Guard:
    """ASGI middleware."""

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app = app
        self._token = token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(scope) if scope["type"] == "http" else None
        await (refusal or self._app)(scope, receive, send)

    def _refusal(self, scope: Scope) -> JSONResponse | None:
        headers = Headers(scope=scope)
        if self._token is None:
            # A page whose own name has been pointed at 127.0.0.1 still sends that name.
            if not is_loopback(re.sub(r":\d*$", "", headers.get("host", "")).strip("[]")):
                return refuse(403, "Without a token, the host must be localhost or 127.0.0.1.")
        elif scope["path"] != "/health" and not hmac.compare_digest(
            _offered(headers.get("authorization", "")), self._token.encode()
        ):
            refusal = refuse(401, "Send the token, as the header Authorization: Bearer TOKEN.")
            refusal.headers["WWW-Authenticate"] = 'Basic realm="Eddyline"'
            return refusal
        # Another site's page can post forms and plain text unasked, but not JSON.
        kind = headers.get("content-type", "").partition(";")[0].strip().lower()
        if scope["method"] == "POST" and kind != "application/json":
            return refuse(415, "Send JSON, with the header Content-Type: application/json.")
        return None


def refuse(status: int, message: str) -> JSONResponse:
    return JSONResponse({"detail": message.encode(errors="replace").decode()}, status)


def _offered(authorization: str) -> bytes:
    """A bearer token or, so that a browser can open the report, the password of a sign-in."""
    scheme, _, value = authorization.partition(" ")
    if scheme.lower() != "basic":
        return value.strip().encode() if scheme.lower() == "bearer" else b""
    try:
        return base64.b64decode(value.encode()).partition(b":")[2]
    except binascii.Error:
        return b""
