"""River's logistic regression, test then train, on a CSV whose label is `late`."""

import csv
import math
import sys
from pathlib import Path

from river import linear_model, optim

number, unit = sys.argv[2], float(sys.argv[3])
model = linear_model.LogisticRegression(optim.SGD(0.01))
loss = 0.0
rows = 0
with Path(sys.argv[1]).open() as file:
    for row in csv.DictReader(file):
        del row["time"]
        late = row.pop("late") == "1"
        quantity = float(row.pop(number)) / unit
        # One-hot by hand is River's fastest way: its encoders cost more than its learner.
        x = {f"{name}={value}": 1.0 for name, value in row.items()}
        x[number] = quantity
        loss -= math.log(max(model.predict_proba_one(x)[late], 1e-7))
        model.learn_one(x, late)
        rows += 1
print(loss / rows)
