"""whylogs' profile of each day, and its drift from the first 28. Prints the share flagged."""

import os
import sys

os.environ["WHYLOGS_NO_ANALYTICS"] = "true"

import pandas as pd
import whylogs
from whylogs.viz.drift.column_drift_algorithms import calculate_drift_scores

frame = pd.read_csv(sys.argv[1], parse_dates=["time"], dtype={"flight": str}).drop(columns="late")
days = frame.pop("time").dt.normalize()
early = days < days.min() + pd.Timedelta(days=28)
reference, flagged = whylogs.log(frame[early]).view(), []
for _, day in frame[~early].groupby(days[~early]):
    scores = calculate_drift_scores(whylogs.log(day).view(), reference, with_thresholds=True)
    flagged.append(any(score and score["drift_category"] == "DRIFT" for score in scores.values()))
print(sum(flagged) / len(flagged))
