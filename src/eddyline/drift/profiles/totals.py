"""The few exact figures that a profile keeps of each channel."""

import numpy as np

from eddyline.base.arrays import Records

TOTALS = np.dtype(
    [
        ("rows", np.float64),
        ("present", np.float64),
        ("mean", np.float64),
        ("squares", np.float64),  # of deviations from the mean
        ("distinct", np.float64),  # 0 for a number
        # The size of a random sample as accurate as the items: how sketch error enters each test.
        ("worth", np.float64),
        # A number's extremes, and the rows that have each. No rows, if it has no values.
        ("least", np.float64),
        ("most", np.float64),
        ("least_rows", np.float64),
        ("most_rows", np.float64),
    ]
)


def padded_totals(totals: Records, channels: int, rows: int) -> Records:
    """The totals of so many channels. Those that came later were missing from all `rows`."""
    if len(totals) == channels:
        return totals
    padded = np.zeros(channels, TOTALS)
    padded["rows"] = rows
    padded[: len(totals)] = totals
    return padded


def pooled_totals(parts: list[Records]) -> Records:
    """The totals of the rows of all parts. `distinct` is only that of the part with most."""
    stack = np.array([part.view(np.float64) for part in parts]).view(TOTALS)
    totals = np.zeros(stack.shape[1], TOTALS)
    totals["rows"] = stack["rows"].sum(axis=0)
    totals["present"] = stack["present"].sum(axis=0)
    totals["distinct"] = stack["distinct"].max(axis=0)

    shares = stack["present"] / np.where(totals["present"], totals["present"], 1)
    # About one part's mean, so that a constant's deviation stays exactly 0.
    origin = stack["mean"][shares.argmax(axis=0), np.arange(len(totals))]
    totals["mean"] = origin + (shares * (stack["mean"] - origin)).sum(axis=0)
    between = stack["present"] * (stack["mean"] - totals["mean"]) ** 2
    totals["squares"] = (stack["squares"] + between).sum(axis=0)

    # Variances add: that of a part is its share squared over its worth.
    variance = (shares**2 / np.maximum(stack["worth"], 1)).sum(axis=0)
    totals["worth"] = np.minimum(stack["worth"].sum(axis=0), 1 / np.where(variance, variance, 1))

    for extreme, sign in (("least", 1), ("most", -1)):
        rows = stack[f"{extreme}_rows"]
        signed = np.where(rows > 0, sign * stack[extreme], np.inf)
        outermost = signed.min(axis=0)
        totals[extreme] = np.where(np.isfinite(outermost), sign * outermost, 0)
        totals[f"{extreme}_rows"] = (rows * (signed == outermost)).sum(axis=0)
    return totals
