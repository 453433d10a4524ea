"""River's logistic regression, test then train, on a flights CSV."""

import csv
import math
import sys
from pathlib import Path

from river import linear_model, optim

model, loss, rows = linear_model.LogisticRegression(optim.SGD(0.01)), 0.0, 0
with Path(sys.argv[1]).open() as file:
    for row in csv.DictReader(file):
        late, _, distance = row.pop("late") == "1", row.pop("time"), row.pop("distance")
        # One-hot by hand is River's fastest way: its encoders cost more than its learner.
        x = {f"{name}={value}": 1.0 for name, value in row.items()}
        x["distance"] = float(distance) / 1000
        loss -= math.log(max(model.predict_proba_one(x)[late], 1e-7))
        model.learn_one(x, late)
        rows += 1
print(loss / rows)
