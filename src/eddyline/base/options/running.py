"""How a run is kept going, and where its results go."""

from dataclasses import dataclass
from typing import Literal

from eddyline.base.options.group import Options


@dataclass(frozen=True, kw_only=True, repr=False)  # some of these are secrets
class Running(Options):
    restart: bool = False
    """Start the folder afresh, instead of going on from its checkpoint."""
    checkpoint_every: str | None = None
    """The time between checkpoints, such as 30s. By default they take under 5% of the time."""
    retention: str | None = None
    """How much history and how many predictions to keep: 90d or, without --time, rows."""
    lateness: str | None = None
    """How long a live stream's events wait for earlier ones that are still on their way."""
    silence: str | None = None
    """How long a live stream may bring nothing before that is an incident, such as 10m."""
    webhook: str | None = None
    """A URL to post each incident to, when it opens and when it changes."""
    webhook_format: Literal["json", "slack", "teams", "pagerduty", "alertmanager"] = "json"
    """The body that is posted. pagerduty takes its key from EDDYLINE_PAGERDUTY_KEY."""
    publish: str | None = None
    """Also send predictions to this topic: kafka://host:port/topic."""
    publish_incidents: str | None = None
    """Also send incidents to this topic."""
    group: str | None = None
    """The Kafka consumer group to join. By default each run folder has its own."""
    kafka_config: str | None = None
    """A file of Kafka client settings, such as those for SASL: one name=value a line."""


Policy = Literal["online", "gated", "frozen"]
