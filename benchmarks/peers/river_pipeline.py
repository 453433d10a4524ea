"""River's logistic regression behind its own encoders, test then train, on a flights CSV."""

import math
import sys

from river import compose, linear_model, preprocessing, stream

categories = compose.Select("carrier", "origin", "dest", "tailnum", "flight", "hour")
model = (categories | preprocessing.OneHotEncoder(drop_zeros=True)) + (
    compose.Select("distance") | preprocessing.StandardScaler()
)
model |= linear_model.LogisticRegression()
converters, loss, rows = {"distance": float, "late": "1".__eq__}, 0.0, 0
for x, late in stream.iter_csv(sys.argv[1], "late", converters=converters, drop=["time"]):
    loss -= math.log(max(model.predict_proba_one(x)[late], 1e-7))
    model.learn_one(x, late)
    rows += 1
print(loss / rows)
