"""NannyML's univariate drift, by day, against the first 28 days. Prints the share flagged."""

import os
import sys

os.environ["NML_DISABLE_USAGE_LOGGING"] = "1"

import nannyml
import pandas as pd

categories = ["carrier", "origin", "dest", "tailnum", "flight"]
frame = pd.read_csv(sys.argv[1], parse_dates=["time"], dtype=dict.fromkeys(categories, "category"))
early = frame["time"] < frame["time"].min().normalize() + pd.Timedelta(days=28)
calculator = nannyml.UnivariateDriftCalculator(
    [*categories, "hour", "distance"],
    treat_as_categorical=categories,
    timestamp_column_name="time",
    chunk_period="D",
).fit(frame[early])
found = calculator.calculate(frame[~early]).filter(period="analysis").to_df()
print(found.xs("alert", axis=1, level=2).any(axis=1).mean())
