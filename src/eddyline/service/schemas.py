"""The bodies of requests and answers for one model, as OpenAPI describes them."""

from typing import Any

import numpy as np

from eddyline.features.roles import Role
from eddyline.models.pipeline import Pipeline
from eddyline.models.predictions import MODEL_VERSION, prediction_columns
from eddyline.service.journal import OUTCOMES

Schema = dict[str, Any]

_SCALAR = {"type": ["string", "number", "boolean"]}
_ID = {"type": ["string", "number"]}
_TYPES = {
    Role.NUMBER: ["number", "null"],
    Role.CATEGORY: ["string", "number", "boolean", "null"],
    Role.TEXT: ["string", "array", "null"],
    Role.VECTOR: ["array", "null"],
}


def predicting(pipeline: Pipeline, key: str) -> Schema:
    event: Schema = {field.name: {"type": _TYPES[field.role]} for field in pipeline.encoder.used()}
    event[key] = {**_ID, "description": "Made up if it is left out."}
    if pipeline.encoder.time:
        about = "ISO 8601, or seconds since 1970. The time of arrival if it is left out."
        event[pipeline.encoder.time] = {**_ID, "description": about}
    made = prediction_columns(pipeline.learner, np.zeros((1, pipeline.learner.outputs)))
    told = {**{name: {"type": "number"} for name in made}, "prediction": _SCALAR, key: _ID}
    told[MODEL_VERSION] = {"type": "integer"}
    return _operation(_one_or_many(event, []), _one_or_many(told, list(told)))


def labelling(key: str) -> Schema:
    counts = {name: {"type": "integer"} for name in OUTCOMES}
    given = _one_or_many({key: _ID, "label": _SCALAR}, [key])
    return _operation(given, {"type": "object", "properties": counts})


def _one_or_many(properties: Schema, required: list[str]) -> Schema:
    one = {"type": "object", "properties": properties, "required": required}
    return {"oneOf": [one, {"type": "array", "items": one}]}


def _operation(request: Schema, answer: Schema) -> Schema:
    return {
        "requestBody": {"required": True, "content": {"application/json": {"schema": request}}},
        "responses": {
            "200": {"content": {"application/json": {"schema": answer}}},
            "400": {"description": "Nothing was taken. `detail` names the cause and the cure."},
            "413": {"description": "The body is over the limit."},
        },
    }
