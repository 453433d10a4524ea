"""The error detectors beside River's, on one simulated stream of mistakes."""

import numpy as np
from river import drift

from benchmarks.measure import cpu_seconds, print_table
from eddyline.drift import ADWIN, CUSUM, DDM, PageHinkley

STRETCH = 100_000
RIVALS = {ADWIN: drift.ADWIN, DDM: drift.binary.DDM, PageHinkley: drift.PageHinkley, CUSUM: None}


def main() -> None:
    rates = np.repeat([0.2, 0.6] * 5, STRETCH)
    values = (np.random.default_rng(0).random(len(rates)) < rates).astype(float)
    print(f"A million simulated mistakes, whose rate jumps from 0.2 to 0.6 after {STRETCH:,}.\n")
    print_table(
        ["Detector", "Million values a second", "River's", "Ratio", "Delay", "River's"],
        (_compare(ours, theirs, values) for ours, theirs in RIVALS.items()),
    )


def _compare(ours, theirs, values: np.ndarray) -> list[object]:
    delay = _delay(ours().update(values))
    speed = len(values) / cpu_seconds(lambda: ours().update(values), 5) / 1e6
    if theirs is None:
        return [ours.__name__, f"{speed:.0f}", "", "", delay, ""]
    listed, found = values.tolist(), []

    def feed() -> None:
        detector = theirs()
        found[:] = [
            at for at, x in enumerate(listed) if detector.update(x) or detector.drift_detected
        ]

    rival = len(values) / cpu_seconds(feed) / 1e6
    return [
        ours.__name__,
        f"{speed:.0f}",
        f"{rival:.1f}",
        f"{speed / rival:.0f}×",
        delay,
        _delay(found),
    ]


def _delay(changes) -> int:
    return next(int(at) - STRETCH for at in changes if at >= STRETCH)


if __name__ == "__main__":
    main()
