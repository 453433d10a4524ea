"""Stored points, carried from the scales and categories of one encoder to those of another."""

import numpy as np
import pyarrow as pa

from eddyline.features import dense
from eddyline.features.encoder import Encoder
from eddyline.features.scales import CLIP
from eddyline.models.neighbors.distance import Matrix


def recode(values: Matrix, old: Encoder, new: Encoder) -> Matrix:
    """Both encoders must give the same columns the same roles.

    What the old one lost stays lost: a missing number becomes its mean, a clipped one its limit,
    and a rare category stays among the hashed ones even if the new encoder has a column for it.
    """
    sources = {name: index for index, name in enumerate(dense.names(old))}
    places = {name: index for index, name in enumerate(dense.names(new))}
    recoded = np.zeros((len(values), len(places)), np.float32)
    for name in sources.keys() & places.keys():
        recoded[:, places[name]] = values[:, sources[name]]
    for field in old.used():
        if field.scale and (scale := new.field(field.name).scale):
            shift = field.scale.center - scale.center
            numbers = values[:, sources[field.name]].astype(np.float64) * field.scale.spread + shift
            recoded[:, places[field.name]] = np.clip(numbers / scale.spread, -CLIP, CLIP)
        elif field.common:
            hashed = [name for name in places if name.rpartition("#")[0] == field.name]
            ours = [places[name] for name in hashed]
            encoded = dense.matrix(new, pa.table({field.name: list(field.common)}))
            for value, row in zip(field.common_names(), encoded, strict=True):
                if (name := f"{field.name}={value}") not in places:
                    recoded[:, ours[row[ours].argmax()]] += values[:, sources[name]]
            for name in sources.keys() - places.keys():  # the new encoder hashes to fewer columns
                if name.rpartition("#")[0] == field.name:
                    recoded[:, ours[0]] += values[:, sources[name]]
    return recoded
