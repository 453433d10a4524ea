"""What each column is taken to be, judged from the first rows of a stream."""

import re
from collections.abc import Iterable
from enum import StrEnum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from eddyline.base.columns import (
    MISSING_WORDS,
    SPARSE,
    Values,
    as_array,
    as_numbers,
    as_text,
    column_or_nulls,
    find_column,
    is_whole,
    match_column,
)
from eddyline.base.errors import InputError
from eddyline.base.options import Columns
from eddyline.features.tokens import tokenize

#: Roles, scales and windows settle on this many rows, however the rows are cut into batches.
SETTLE_ROWS = 4096

_CODE_WORDS = {
    "id",
    "uid",
    "uuid",
    "code",
    "key",
    "zip",
    "zipcode",
    "postcode",
    "port",
    "asn",
    "sku",
}
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[A-Za-z]{0,6}"
_DATE = (
    r"^(\w{3,9}, )?(\d{4}-\d\d-\d\d|\d\d?[.-]\d\d?[.-]\d{4}|\d{1,4}/\d\d?/\d{1,4}"
    rf"|\d\d?[ /-]{_MONTH}[ /-]\d\d(\d\d)?|{_MONTH} \d\d?,? \d{{4}})(,?[ T:]\d\d?:\d\d.*)?$"
)


class Role(StrEnum):
    CATEGORY = "category"
    NUMBER = "number"
    TEXT = "text"
    SPARSE = "sparse"
    #: Left out: a different value in every row.
    ID = "id"
    #: Left out: a date or time other than the time column.
    TIME = "time"

    @property
    def used(self) -> bool:
        return self not in (Role.ID, Role.TIME)


def infer_roles(
    sample: pa.Table, columns: Columns, reserved: Iterable[str] = ()
) -> dict[str, Role]:
    """The role of each wanted column that has a value in `sample`.

    `reserved` names the columns that have another job, such as the label and the time.
    """
    names = wanted_columns(sample.schema.names, columns, reserved)
    roles = {name: chosen_role(name, column_or_nulls(sample, name), columns) for name in names}
    return {name: role for name, role in roles.items() if role}


def wanted_columns(names: list[str], columns: Columns, reserved: Iterable[str] = ()) -> list[str]:
    """Those of `names` that `--features` and `--ignore` leave."""
    unwanted = {match_column(name, names) for name in (*columns.ignore, *reserved)}
    asked = [match_column(name, names) for name in columns.features] or names
    return [name for name in dict.fromkeys(asked) if name is not None and name not in unwanted]


def require_columns(names: list[str], columns: Columns, where: str) -> None:
    """Refuse options that name a column which isn't there, or give one two roles."""
    for name in (*columns.features, *columns.ignore):
        find_column(name, names, where)
    given = [
        find_column(name, names, where)
        for option in (columns.categorical, columns.numeric, columns.text)
        for name in set(option)
    ]
    for name in given:
        if given.count(name) > 1:
            raise InputError(f'"{name}" can be only one of --categorical, --numeric and --text.')


def chosen_role(name: str, values: Values, columns: Columns) -> Role | None:
    """The role that the options give a column, or else the one that its values suggest."""
    given = {
        Role.CATEGORY: columns.categorical,
        Role.NUMBER: columns.numeric,
        Role.TEXT: columns.text,
    }
    guess = role_of(name, values)
    for role, names in given.items():
        if guess and match_column(name, names):
            return role
    if guess is Role.ID and match_column(name, columns.features):  # asked for by name
        counter = are_numbers(as_array(values).drop_null()) and not _named_like_a_code(name)
        return Role.NUMBER if counter else Role.CATEGORY
    return guess


def role_of(name: str, values: Values) -> Role | None:
    """The role that a column's name and values suggest; None if it has no values yet.

    >>> role_of("price", [2.5, 3]).value, role_of("store_id", [17, 4]).value
    ('number', 'category')
    """
    array = as_array(values).drop_null()
    if not len(array):
        return None
    if array.type == SPARSE:
        return Role.SPARSE
    if pa.types.is_nested(array.type):
        return Role.TEXT
    if pa.types.is_temporal(array.type):
        return Role.TIME
    if are_numbers(array):
        numbers = as_numbers(array)
        numbers = numbers[~np.isnan(numbers)]
        return _role_of_numbers(name, numbers) if len(numbers) else None
    text = as_text(array).drop_null()
    return _role_of_text(text) if len(text) else None


def describe_roles(roles: dict[str, Role], most: int = 12) -> str:
    """
    >>> describe_roles({"age": Role.NUMBER, "order": Role.ID, "fee": Role.NUMBER})
    'number: age, fee; left out as an id: order'
    """
    parts = []
    for role in Role:
        if names := [name for name in roles if roles[name] is role]:
            title = {Role.ID: "left out as an id", Role.TIME: "left out as a time"}.get(role, role)
            more = f" and {len(names) - most} more" if len(names) > most else ""
            parts.append(f"{title}: {', '.join(names[:most])}{more}")
    return "; ".join(parts)


def are_numbers(array: pa.Array) -> bool:
    if not pa.types.is_string(array.type):
        return not pa.types.is_boolean(array.type)
    text = pc.utf8_lower(pc.utf8_trim_whitespace(array))
    text = text.filter(pc.invert(pc.is_in(text, as_array(list(MISSING_WORDS)))))
    if not len(text) or pc.match_substring_regex(text, r"^(0\d|\d{17,}$)").true_count:
        return False  # leading zeros, or more digits than a float holds, mark a code
    return bool(np.isnan(as_numbers(text)).mean() <= 0.005)


def _role_of_numbers(name: str, numbers: NDArray[np.float64]) -> Role:
    if not is_whole(numbers).all():
        return Role.NUMBER
    values, counts = np.unique(numbers, return_counts=True)
    unique = _all_differ(len(values), len(numbers))
    if _named_like_a_code(name):
        return Role.ID if unique else Role.CATEGORY
    if unique and np.mean(np.abs(np.diff(numbers)) == 1) > 0.9:
        return Role.ID
    return Role.CATEGORY if _recur_like_codes(values, counts) else Role.NUMBER


def _named_like_a_code(name: str) -> bool:
    words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]
    return bool(words) and (words[-1] in _CODE_WORDS or words[-1] in ("no", "nr", "number"))


def _recur_like_codes(values: NDArray[np.float64], counts: NDArray[np.int64]) -> bool:
    """Whether integers look like flight numbers: very many, each recurring, none dominant.

    Neighbouring values of a quantity are about equally common. Those of a code aren't related.
    """
    rows = counts.sum()
    if len(values) < 256 or values[0] < 0 or counts.max() > 0.01 * rows or len(values) > rows / 2:
        return False
    gaps = np.diff(values)
    neighbours = (counts[:-1] * counts[1:])[gaps == gaps.min()].sum()
    return bool((counts * (counts - 1)).sum() > 1.5 * neighbours)


def _role_of_text(text: pa.StringArray) -> Role:
    rows, distinct = len(text), len(text.unique())
    if pc.match_substring_regex(text, _DATE).true_count > 0.95 * rows:
        return Role.TIME
    tokens = tokenize(text)
    length = len(tokens.hashes) / rows
    spaced = pc.match_substring(text, " ").true_count > rows / 2
    if spaced and length >= 6:
        return Role.TEXT
    if distinct > 0.1 * rows and length >= 2:
        # Ids and addresses split into tokens too, but theirs are digits, constant or never recur.
        _, first, counts = np.unique(tokens.hashes, return_index=True, return_counts=True)
        words = np.array([not word.isdigit() for word in tokens.words(first)])
        shared = counts[words & (counts > max(1, rows / 500)) & (counts < 0.95 * rows)].sum()
        if (spaced and length >= 3) or (shared > 0.7 * rows and distinct > 50):
            return Role.TEXT
    return Role.ID if _all_differ(distinct, rows) else Role.CATEGORY


def _all_differ(distinct: int, rows: int) -> bool:
    return rows >= 50 and distinct >= 0.99 * rows
