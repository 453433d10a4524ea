"""What the template `features.h` is told of an encoder."""

from collections.abc import Sequence
from itertools import accumulate, count
from typing import Any, NamedTuple

from eddyline.base.hashing import seed_state
from eddyline.codegen import literals
from eddyline.features.encoder import Encoder, Term
from eddyline.features.fields import CLIP, SMALL
from eddyline.features.hashed import EVEN
from eddyline.features.roles import Role
from eddyline.features.rows import LARGEST

_FIELDS = {Role.CATEGORY: "cat", Role.NUMBER: "num", Role.TEXT: "words", Role.SPARSE: "sparse"}


class HeaderInput(NamedTuple):
    column: str
    role: Role
    #: Its member of the event's struct. The role comes first, so no name is a keyword or a macro.
    field: str


def inputs_of(encoder: Encoder) -> list[HeaderInput]:
    found: dict[str, HeaderInput] = {}
    for field in encoder.used():
        name = f"{_FIELDS[field.role]}_{literals.identifier(field.name) or 'column'}"
        spellings = (name if turn == 1 else f"{name}_{turn}" for turn in count(1))
        name = next(spelling for spelling in spellings if spelling not in found)
        found[name] = HeaderInput(field.name, field.role, name)
    return list(found.values())


def feature_facts(encoder: Encoder, terms: Sequence[Term] | None = None) -> dict[str, Any]:
    """`terms` are those that the learner reads, if they aren't the encoder's own."""
    inputs = inputs_of(encoder)
    place = {tuple(facet): index for index, facet in enumerate(encoder.facets)}
    having = {role: [one for one in inputs if one.role is role] for role in _FIELDS}
    scales = [field.scale for field in encoder.fields if field.scale]
    salts = encoder.salts.tolist()
    return {
        "inputs": inputs,
        "categories": [(i.field, place[i.column, "category"]) for i in having[Role.CATEGORY]],
        "numbers": [(i.field, place[i.column, "bin"]) for i in having[Role.NUMBER]],
        "texts": [
            (one.field, salt, encoder.rarities.get(one.column, EVEN).tolist())
            for one, salt in zip(having[Role.TEXT], salts[len(encoder.terms) :], strict=True)
        ],
        "sparse": [one.field for one in having[Role.SPARSE]],
        "time": encoder.time,
        "timezone": encoder.timezone,
        "hour_facet": encoder.time and place[encoder.time, "hour"],
        "facets": len(place),
        "terms": [
            (salt, place[term[0]], place[term[1]] if len(term) > 1 else -1)
            for salt, term in zip(salts, encoder.terms, strict=False)
        ],
        "scales": list(
            zip(scales, accumulate((len(s.edges) for s in scales), initial=0), strict=False)
        ),
        "edges": [edge for scale in scales for edge in scale.edges],
        "hash_start": seed_state(encoder.seed),
        "clip": CLIP,
        "small": SMALL,
        "largest": LARGEST,
    }
