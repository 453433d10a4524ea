"""Incidents, and the model's performance."""

from eddyline.base.format.trees import Arrays, Tree, objects_with, summaries


def update(tree: Tree, arrays: Arrays) -> None:
    for watching in objects_with(tree, "sensitivity", "detector"):
        watching.update(rule=[], metric="loss_ratio", threshold=None)
        if watching["detector"] == "adwin":  # the default, which now is to ask no detector
            watching["detector"] = "none"
    for metrics in objects_with(tree, "task", "sums", "histogram", "pairs"):
        metrics["recent"] = None
    for scores in summaries(tree, "given-scores"):
        scale = {"kind": "probabilities", "centre": 0.0, "spread": 1.0}
        scores.update(scale=scale, stand_for=[], rival=None)
    for incident in objects_with(tree, "alarm_at", "signals", "evidence"):
        _update_incident(incident)


def _update_incident(incident: Tree) -> None:
    for signal in incident["signals"]:
        signal.update(before=None, during=None)
    for evidence in incident["evidence"]:
        evidence.update(before_period=None, during_period=None)
    incident.update(
        seen_until=incident["alarm_at"] if incident["end"] is None else incident["end"],
        harm=None,
        segments=[],
        acknowledged_severity=None,
        accepted=False,
    )
