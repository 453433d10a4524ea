"""The routes."""

import json
import sqlite3
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse, PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.requests import ClientDisconnect

from eddyline.base.errors import InputError
from eddyline.base.units import format_bytes
from eddyline.features.single_values import Event
from eddyline.report.run import render_live
from eddyline.service import schemas
from eddyline.service.exposition import Exposition
from eddyline.service.guard import Guard, refuse
from eddyline.service.operating import operating_routes
from eddyline.service.service import Service
from eddyline.service.storage import StorageCheck

MOST_EVENTS = 50_000


def create_app(service: Service, *, max_body: int, token: str | None = None) -> FastAPI:
    """An ASGI application, which starts the service and closes it."""

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        service.start()
        yield
        service.close()

    # FastAPI's pages of documentation load their scripts from another site, so they are off.
    app = FastAPI(
        title="Eddyline",
        version=version("eddyline"),
        lifespan=lifespan,
        docs_url=None,
        redoc_url=None,
    )
    app.add_middleware(Guard, token=token)
    for error, status, message in (
        (InputError, 400, "{}"),
        (RecursionError, 400, "The body is nested too deeply."),
        (ClientDisconnect, 400, "The body was cut short."),
    ):
        app.add_exception_handler(error, _refusing(status, message))
    exposition = Exposition(service)
    storage = StorageCheck(service.folder.path)
    app.include_router(operating_routes(service.folder))
    key = service.settings.id

    @app.exception_handler(RequestValidationError)
    async def malformed(_: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        return refuse(400, f"{first['msg']}: {' '.join(map(str, first['loc']))}.")

    @app.exception_handler(sqlite3.OperationalError)
    async def unwritable(_: Request, error: Exception) -> Response:
        storage.note_failure()
        return refuse(503, f"Can't write the journal: {error}.")

    # These two run on the event loop, since a hand-over to a thread would cost more than they do.
    @app.post("/predict", openapi_extra=schemas.predicting(service.pipeline, key))
    async def predict(request: Request) -> Response:
        """Predict one event, or each of a list."""
        events, listed = await _objects(request, max_body)
        with exposition.seconds.labels("/predict").time():
            told = service.predict(events)
        storage.note_success()
        return Response(json.dumps(told if listed else told[0]), media_type="application/json")

    @app.post("/labels", openapi_extra=schemas.labelling(key))
    async def labels(request: Request) -> Response:
        """Say what came of one event, or of each of a list."""
        given, _ = await _objects(request, max_body)
        with exposition.seconds.labels("/labels").time():
            return JSONResponse(service.label(given))

    @app.get("/incidents")
    def incidents(open: bool = False) -> list[dict[str, Any]]:
        """Every incident, or only those that haven't ended."""
        if (record := service.record()) is None:
            return []
        return [record.incident_facts(i) for i in record.incidents if i.end is None or not open]

    @app.get("/status", name="status")
    def counts() -> dict[str, Any]:
        """Counts of events, labels and incidents, and how good the served scores were."""
        return service.status()

    @app.get("/", include_in_schema=False)
    @app.get("/report", response_class=HTMLResponse)
    def report() -> Response:
        """The report, as of now."""
        return HTMLResponse(render_live(service.record(), service.status()))

    @app.get("/metrics", response_class=PlainTextResponse)
    def metrics() -> Response:
        """The status and the times of requests, for Prometheus."""
        return Response(exposition.text(), media_type=CONTENT_TYPE_LATEST)

    @app.get("/health")
    async def health() -> Response:
        """503 while the disk is full, or learning is paused by a failure. Needs no token."""
        if not storage.is_writable():
            return JSONResponse({"status": "unwritable"}, 503)
        if service.trouble is not None:
            return JSONResponse({"status": "paused"}, 503)
        return JSONResponse({"status": "ok"})

    return app


def _refusing(status: int, message: str) -> Any:
    async def handle(_: Request, error: Exception) -> Response:
        return refuse(status, message.format(error))

    return handle


async def _objects(request: Request, limit: int) -> tuple[list[Event], bool]:
    """The objects in the body, and whether they came as a list."""
    body = bytearray()
    declared = int(request.headers.get("content-length", 0))
    if declared <= limit:
        async for chunk in request.stream():
            body += chunk
            if len(body) > limit:
                break
    if max(declared, len(body)) > limit:
        raise HTTPException(
            413, f"The body is over {format_bytes(limit)}. Send less, or raise --max-body."
        )
    try:
        given = json.loads(body)
    except ValueError as error:
        raise InputError(f"The body isn't JSON: {error}.") from error
    objects = given if isinstance(given, list) else [given]
    if len(objects) > MOST_EVENTS:
        raise HTTPException(413, f"Send at most {MOST_EVENTS:,} at a time.")
    if not all(isinstance(item, dict) for item in objects):
        raise InputError("The body must be a JSON object, or a list of objects.")
    return objects, isinstance(given, list)
