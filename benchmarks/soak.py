"""Memory and disk over a long simulated stream whose values never stop being new.

Give another number of events, in millions, as the argument.
"""

import os
import resource
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # as the command line does

import numpy as np
import pyarrow as pa

import eddyline
from benchmarks.measure import print_table

BATCH = 50_000
OPTIONS = {"window": "1m", "reference": "1h", "label_delay": "5m", "retention": "2h"}


def events(first: int, rng: np.random.Generator) -> pa.Table:
    """A thousand a second. Each user, item and campaign is about for a while, and never again."""
    number = first + np.arange(BATCH)
    user = number // 20 + rng.integers(500, size=BATCH)
    item = number // 1000 + rng.geometric(0.02, BATCH)
    device, price = rng.integers(3, size=BATCH), rng.lognormal(3, 1, BATCH)
    odds = np.exp(-2 + 0.5 * device + np.sin(item) - 0.01 * price)
    return pa.table(
        {
            "at": pa.array(1_735_689_600_000_000 + 1000 * number, pa.timestamp("us", "UTC")),
            "user_id": user,
            "item": pa.array(item).cast(pa.string()),
            "campaign_id": number // 2_000_000 + rng.integers(4, size=BATCH),
            "device": pa.array(["phone", "desktop", "tablet"]).take(device),
            "price": price,
            "bought": rng.random(BATCH) < odds / (1 + odds),
        }
    )


def megabytes(paths: Iterator[Path]) -> str:
    return f"{sum(path.stat().st_size for path in paths) / 2**20:.0f}"


def main(millions: int = 100) -> None:
    total, samples = millions * 1_000_000, []

    def stream(out: Path) -> Iterator[pa.Table]:
        rng = np.random.default_rng(0)
        for done in range(BATCH, total + 1, BATCH):
            yield events(done - BATCH, rng)
            if done % (total // 10) == 0:
                peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
                memory = f"{peak / (1 << 20 if sys.platform == 'darwin' else 1 << 10):.0f}"
                disk = megabytes(out.glob("checkpoint.eddy")), megabytes(out.rglob("*"))
                samples.append([f"{done:,}", memory, *disk, f"{time.process_time():.0f}"])
                print(*samples[-1], file=sys.stderr)

    with tempfile.TemporaryDirectory() as out:
        result = eddyline.run(stream(Path(out)), label="bought", time="at", out=out, **OPTIONS)
    assert result.record.rows == total
    print("`run` in Python, on simulated events whose values keep being new, keeping 2 hours.\n")
    print_table(["Events", "Peak MB", "Checkpoint, MB", "Folder, MB", "CPU seconds"], samples)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
