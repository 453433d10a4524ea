"""The service's figures, for Prometheus."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Histogram, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from eddyline.service.service import Service

_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5)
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
        self._service, self._registry = service, CollectorRegistry()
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
            "open_incidents": ("Incidents that haven't ended.", status["open_incidents"]),
            "healthy": ("1 while the service learns and watches.", status["trouble"] is None),
        }
        for name, (meaning, value) in gauges.items():
            yield GaugeMetricFamily(f"eddyline_{name}", meaning, value)
        for name, kind, meaning, by in (
            ("labels", CounterMetricFamily, "Labels, by what became of them.", "outcome"),
            ("incidents", GaugeMetricFamily, "Incidents, by what labels say of them.", "status"),
            ("progressive", GaugeMetricFamily, "How good the served scores were.", "metric"),
        ):
            family = kind(f"eddyline_{name}", meaning, labels=[by])
            for key, value in status[name].items():
                if value is not None:
                    family.add_metric([key], value)
            yield family
