"""The service's figures, for Prometheus."""

from collections.abc import Iterator, Mapping

from prometheus_client import CollectorRegistry, Histogram, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from eddyline.service.service import Service

_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5)
_HEALTH = ("healthy", "changing", "degraded", "unknown")
_EVENTS = {
    "served": "Events predicted, retries aside.",
    "repeated": "Events whose id had been served already.",
    "timed_out": "Events whose label didn't come in time.",
    "scored": "Events whose label has been taken.",
    "watched": "Events that the watch has taken.",
    "out_of_order": "Events that came too late or too early to be watched.",
}


class Exposition(Collector):
    def __init__(self, service: Service) -> None:
        self._service = service
        self._registry = CollectorRegistry()
        self._registry.register(self)
        self.seconds = Histogram(
            "eddyline_request_seconds",
            "The time to answer a request, once its body has come.",
            ["path"],
            buckets=_SECONDS,
            registry=self._registry,
        )

    def text(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        status = self._service.status()
        for name, meaning in _EVENTS.items():
            yield CounterMetricFamily(f"eddyline_events_{name}", meaning, status["events"][name])
        gauges = {
            "events_waiting": ("Events that wait for a label.", status["events"]["waiting"]),
            "labels_held": ("Labels that aren't due yet.", status["labels"]["held"]),
            "open_incidents": ("Incidents that haven't ended.", status["open_incidents"]),
            "healthy": ("1 while the service learns and watches.", status["trouble"] is None),
            "model_version": ("The version that answers now.", status["model_version"]),
            "alerts_waiting": ("Alerts that aren't delivered.", status["alerts_waiting"]),
        }
        for name, (meaning, value) in gauges.items():
            yield GaugeMetricFamily(f"eddyline_{name}", meaning, value)
        labels = CounterMetricFamily(
            "eddyline_labels", "Labels, by what became of them.", labels=["outcome"]
        )
        outcomes = {name: count for name, count in status["labels"].items() if name != "held"}
        yield _filled(labels, outcomes)
        performance = status.get("performance", {})
        health = {state: state == status["health"] for state in _HEALTH}
        for name, meaning, by, values in (
            ("incidents", "Incidents, by what labels say of them.", "status", status["incidents"]),
            ("health", "1 for the model's present health, and 0 for the rest.", "state", health),
            ("progressive", "How good the served scores were.", "metric", status["progressive"]),
            ("latest", "Over the latest labelled period.", "metric", performance.get("latest")),
            ("estimated", "Estimated without labels.", "metric", performance.get("estimated")),
        ):
            yield _filled(GaugeMetricFamily(f"eddyline_{name}", meaning, labels=[by]), values or {})


def _filled(
    family: CounterMetricFamily | GaugeMetricFamily, values: Mapping[str, float | None]
) -> Metric:
    for key, value in values.items():
        if value is not None:
            family.add_metric([key], value)
    return family
