"""`serve` and `export`."""

from typing import Annotated, Literal

from cyclopts import Group, Parameter

import eddyline
from eddyline.base.options import Policy, Running, Watching, changed_options
from eddyline.base.units import format_bytes
from eddyline.cli import parameters as p
from eddyline.cli.terminal import Facts, present, print_table, say

_SERVER = Group("Server", sort_key=0)
_RUNNING = Group("Running", sort_key=5)
_LISTED = 25

ModelFile = Annotated[str, Parameter(name="MODEL", help="A file made by learn or run.")]


def _server(help: str) -> Parameter:
    return Parameter(group=_SERVER, help=help)


def _labels(help: str) -> Parameter:
    return Parameter(group=p.LABELS, help=help)


def _running(help: str) -> Parameter:
    return Parameter(group=_RUNNING, help=help)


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
        Policy,
        Parameter(
            group=p.MODEL,
            help="online learns every label; gated retrains only for a confirmed incident; "
            "frozen never changes.",
        ),
    ] = "online",
    watching: p.WatchOptions = Watching(),
    silence: Annotated[
        str | None, _running("How long no events may come before that is an incident.")
    ] = None,
    webhook: Annotated[str | None, _running("A URL to post each incident to.")] = None,
    webhook_format: Annotated[
        Literal["json", "slack", "teams", "pagerduty", "alertmanager"],
        _running("The body that is posted."),
    ] = "json",
    publish_incidents: Annotated[
        str | None, _running("Also send incidents to this topic: kafka://host:port/topic.")
    ] = None,
    kafka_config: Annotated[str | None, _running("A file of Kafka client settings.")] = None,
    retention: Annotated[str | None, _running("How much history to keep, such as 90d.")] = None,
    checkpoint_every: Annotated[
        str | None, _running("The time between checkpoints. Default: 60s.")
    ] = None,
    restart: Annotated[bool, _running("Start the folder afresh.")] = False,
    out: Annotated[
        str | None, p.out("The folder for the service's state. For shop.eddy it is shop-served.")
    ] = None,
) -> None:
    """Predict over HTTP, learn from labels, and watch what is served.

    Example: eddyline serve shop.eddy --port 8000
    """
    running = Running(
        silence=silence,
        webhook=webhook,
        webhook_format=webhook_format,
        publish_incidents=publish_incidents,
        kafka_config=kafka_config,
        retention=retention,
        checkpoint_every=checkpoint_every,
        restart=restart,
    )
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
        **changed_options(watching, running),
    )


def export(
    model: ModelFile,
    /,
    *,
    out: Annotated[str, p.out("The header to write, such as model.h.")],
    prefix: Annotated[
        str | None, p.out("What its C names begin with. The default is the header's name.")
    ] = None,
    twin: Annotated[
        str | None, p.out("Also save the model that learns as the header does, as this .eddy file.")
    ] = None,
    json: p.Json = False,
) -> None:
    """Write a linear model as one C99 header that predicts and goes on learning.

    Example: eddyline export shop.eddy --out shop.h
    """
    present(eddyline.export(model, out=out, prefix=prefix, twin=twin), json, _print_export)


def _print_export(facts: Facts) -> None:
    prefix = facts["prefix"]
    say(f"Wrote {facts['out']}, with {format_bytes(facts['bytes'])} of weights.", "bold")
    say(f"Fill in a {prefix}_event, and call {prefix}_predict or {prefix}_learn.")
    say()
    rows = [[field["field"], field["column"]] for field in facts["fields"]]
    if facts["time"]:
        rows.append(["year, month, day, hour", f"{facts['time']}, in {facts['timezone']}"])
    print_table(["field", "column"], rows[:_LISTED])
    if len(rows) > _LISTED:
        say(f"  The header has all {len(rows):,}.", "dim")
