"""The terms that features are made of.

A *facet* is one view of a column: for each row a level, which picks the feature, and a value. A
category's facet has the category's hash and the value 1. A number has two facets: its bin with the
value 1, and a fixed level with the scaled number. A *term* is one facet, or a cross of two.
"""

from typing import Literal, NamedTuple, get_args

from eddyline.base.columns import find_column, match_column
from eddyline.base.errors import InputError
from eddyline.base.options import Columns
from eddyline.features.clock_parts import CalendarPart
from eddyline.features.fields import Field
from eddyline.features.roles import Role, wanted_columns


class Facet(NamedTuple):
    column: str
    view: Literal["category", "bin", "scaled", "hour", "weekday", "date"]

    def __deepcopy__(self, memo: object) -> "Facet":
        return self


Term = tuple[Facet, ...]


def facets_of(field: Field) -> list[Facet]:
    if field.role is Role.NUMBER:
        return [Facet(field.name, "bin"), Facet(field.name, "scaled")]
    return [Facet(field.name, "category")] if field.role is Role.CATEGORY else []


def crossed(cross: str, fields: dict[str, Field], time: str | None) -> list[Term]:
    """The terms of one `--cross`; none while one of its columns has had no values."""
    left, right = (_side(name.strip(), cross, fields, time) for name in split_cross(cross))
    if not (left and right):
        return []
    if left == right:
        return [(left[-1], right[-1])]
    return list(dict.fromkeys([(left[0], right[0]), (left[-1], right[-1])]))


def split_cross(cross: str) -> list[str]:
    sides = cross.split(":")
    if len(sides) != 2 or not all(side.strip() for side in sides):
        raise InputError(f'--cross takes two columns as a:b, not "{cross}".')
    return sides


def calendar_part(name: str, time: str | None) -> CalendarPart | None:
    """The part of the time column that `hour` or `ts.hour` means."""
    part = name.strip().casefold().removeprefix(f"{time}.".casefold())
    return next((known for known in get_args(CalendarPart) if time and known == part), None)


def require_crosses(names: list[str], columns: Columns, time: str | None, where: str) -> None:
    """Refuse a cross of a column that isn't among the features."""
    wanted = wanted_columns(names, columns)
    for side in (side for cross in columns.pairs for side in split_cross(cross)):
        if not calendar_part(side, time) and find_column(side, names, where) not in wanted:
            raise InputError(f'--cross uses "{side}", which is left out. Add it to --features.')


def _side(name: str, cross: str, fields: dict[str, Field], time: str | None) -> list[Facet]:
    if column := match_column(name, fields):
        field = fields[column]
        if field.role not in (Role.CATEGORY, Role.NUMBER):
            raise InputError(
                f'--cross {cross} needs categories or numbers, and "{column}" is taken as '
                f"{field.role}. To cross its whole values, add --categorical {column}."
            )
        return facets_of(field)
    part = calendar_part(name, time)
    return [Facet(time, part)] if time and part else []
