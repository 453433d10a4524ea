"""What the template `features.h` is told of an encoder."""

from collections.abc import Sequence
from itertools import accumulate, count
from typing import Any, NamedTuple

from eddyline.base.columns import MISSING_WORDS
from eddyline.base.hashing import seed_state
from eddyline.codegen import literals
from eddyline.features.canonical import LOWER_CASE, NARROW_ERROR
from eddyline.features.encoder import Encoder
from eddyline.features.fields import Field
from eddyline.features.hashed import EVEN
from eddyline.features.roles import Role
from eddyline.features.rows import LARGEST
from eddyline.features.rules import TRUTHS
from eddyline.features.scales import CLIP, SMALL
from eddyline.features.terms import Facet, Term, facets_of

_PREFIXES = {
    Role.CATEGORY: "cat",
    Role.NUMBER: "num",
    Role.TEXT: "words",
    Role.VECTOR: "vec",
    Role.SPARSE: "sparse",
}


class HeaderInput(NamedTuple):
    column: str
    role: Role
    #: Its member of the event's struct. The role comes first, so no name is a keyword or a macro.
    field: str
    #: How many numbers a vector has.
    width: int | None = None


def inputs_of(encoder: Encoder) -> list[HeaderInput]:
    found: dict[str, HeaderInput] = {}
    for field in encoder.used():
        name = f"{_PREFIXES[field.role]}_{literals.identifier(field.name) or 'column'}"
        spellings = (name if turn == 1 else f"{name}_{turn}" for turn in count(1))
        name = next(spelling for spelling in spellings if spelling not in found)
        width = field.vector.width if field.vector else None
        found[name] = HeaderInput(field.name, field.role, name, width)
    return list(found.values())


def feature_facts(encoder: Encoder, terms: Sequence[Term] | None = None) -> dict[str, Any]:
    """`terms` are those that the learner reads, if they aren't the encoder's own."""
    inputs = inputs_of(encoder)
    member = {one.column: one.field for one in inputs}
    place = {facet: index for index, facet in enumerate(encoder.facets)}
    hashed = encoder.hashed_terms(tuple(encoder.terms if terms is None else terms))
    categories = encoder.used(Role.CATEGORY)
    retired = [field for field in encoder.fields if encoder.until(field) is not None]
    return {
        "inputs": inputs,
        "categories": [
            (member[field.name], place[facets_of(field)[0]], field.rule, _missing_words(field))
            for field in categories
        ],
        **_number_facts(encoder.used(Role.NUMBER), member, place),
        "retired": [place[facet] for field in retired for facet in facets_of(field)],
        "texts": [
            (member[f.name], int(encoder.salt_of(f)), encoder.rarities.get(f.name, EVEN).tolist())
            for f in encoder.used(Role.TEXT)
        ],
        "vectors": [
            (member[field.name], int(encoder.salt_of(field)), field.vector)
            for field in encoder.used(Role.VECTOR)
        ],
        "sparse": [member[field.name] for field in encoder.used(Role.SPARSE)],
        "time": encoder.time,
        "timezone": encoder.timezone,
        "hour_facet": encoder.time and place[Facet(encoder.time, "hour")],
        "facets": len(place),
        "terms": list(zip(hashed.salts.tolist(), *hashed.facets.T.tolist(), strict=True)),
        "yes_words": [word for word, truth in TRUTHS.items() if truth],
        "no_words": [word for word, truth in TRUTHS.items() if not truth],
        "capitals": [
            f"{{{capital}, {small}}}"
            for capital, small in LOWER_CASE.items()
            if not chr(capital).isascii()
        ],
        "hash_start": seed_state(encoder.seed),
        "narrow_error": NARROW_ERROR,
        "clip": CLIP,
        "small": SMALL,
        "largest": LARGEST,
    }


def _missing_words(field: Field) -> list[str]:
    rule = field.rule
    return sorted({*rule.missing, *(MISSING_WORDS if rule.flag or rule.numeric else ())} - {""})


def _number_facts(
    fields: list[Field], member: dict[str, str], place: dict[Facet, int]
) -> dict[str, Any]:
    scales = [(each.scale, f.tag_of(each.scale)) for f in fields for each in f.scales]
    first_scales = accumulate((len(field.scales) for field in fields), initial=0)
    first_edges = accumulate((len(scale.edges) for scale, _ in scales), initial=0)
    return {
        "numbers": [
            (member[f.name], place[facets_of(f)[0]], first, len(f.scales), f.rule.widen)
            for f, first in zip(fields, first_scales, strict=False)
        ],
        "scales": [(*pair, first) for pair, first in zip(scales, first_edges, strict=False)],
        "edges": [edge for scale, _ in scales for edge in scale.edges],
    }
