"""What each column is taken to be, judged from the first rows of a stream."""

import re
from collections.abc import Iterable
from enum import StrEnum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from eddyline.base.arrays import Floats, Integers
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
from eddyline.features.vectors import vector_width

#: Roles, scales and windows settle on this many rows, however the rows are cut into batches.
SETTLE_ROWS = 4096

#: The last word of a column's name, where its whole numbers are codes; or any, where they aren't.
_CODE_WORDS = "id uid uuid code key zip zipcode postcode port asn sku no nr number"
_QUANTITY_WORDS = """
    distance dist miles km meters metres price cost amount total fee fare salary income cents
    weight height length width size area volume time duration seconds minutes ms count qty quantity
"""
#: A column's role survives this share of cells that don't fit it. Numbers that take many values
#: survive more, since they would be of no use as categories.
_ODD_SHARE = 0.05
_ODD_SHARE_OF_MANY = 0.25
_MANY_VALUES = 32
#: Whole numbers may be codes if there are this many, and none holds more than this share of rows.
_MANY_CODES = 256
_COMMONEST_CODE = 0.01
#: The label follows such numbers' order if values within one of this many ranges agree about it,
#: by this many standard errors.
_RANGES = 32
_SURE = 5.0
#: Codes are often dealt out in blocks, so neighbours share some of their effect. A quantity's
#: neighbours share at least this much of it.
_NEARLY = 0.75
#: Row numbers go up or down by one in this share of the rows.
_COUNTING_SHARE = 1 - 3 * _ODD_SHARE
#: Rows share a code this many times as often as they have neighbouring ones.
_CODES_RECUR = 1.5
#: Values with spaces are text if they have this many words; with fewer, only if they vary.
_SENTENCE_WORDS = 6
_PHRASE_WORDS = 3
#: Values vary if there is a distinct one for this share of the rows.
_VARIED = 0.1
#: A word recurs if this share of the rows have it. Paths have this many such words to a row.
_RECURRING = 1 / 500
_RECURRING_WORDS = 0.7
#: Fewer rows than this may all differ by chance, and fewer paths than this serve as categories.
_MANY = 50
#: This share of an id's values are distinct.
_DISTINCT = 0.99
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[A-Za-z]{0,6}"
_DATE = (
    r"^(\w{3,9}, )?(\d{4}-\d\d-\d\d|\d\d?[.-]\d\d?[.-]\d{4}|\d{1,4}/\d\d?/\d{1,4}"
    rf"|\d\d?[ /-]{_MONTH}[ /-]\d\d(\d\d)?|{_MONTH} \d\d?,? \d{{4}})(,?[ T:]\d\d?:\d\d.*)?$"
)


class Role(StrEnum):
    CATEGORY = "category"
    NUMBER = "number"
    TEXT = "text"
    VECTOR = "vector"
    SPARSE = "sparse"
    #: Left out: a different value in every row.
    ID = "id"
    #: Left out: a date or time other than the time column.
    TIME = "time"

    @property
    def used(self) -> bool:
        return self not in (Role.ID, Role.TIME)


def infer_roles(
    sample: pa.Table, columns: Columns, reserved: Iterable[str] = (), outcomes: Floats | None = None
) -> dict[str, Role]:
    """The role of each wanted column that has a value in `sample`.

    `reserved` names the columns that have another job, such as the label and the time.
    `outcomes` are the rows' labels as numbers, which help to tell a quantity from a code.
    """
    names = wanted_columns(sample.schema.names, columns, reserved)
    roles = {n: chosen_role(n, column_or_nulls(sample, n), columns, outcomes) for n in names}
    return {name: role for name, role in roles.items() if role}


def wanted_columns(names: list[str], columns: Columns, reserved: Iterable[str] = ()) -> list[str]:
    """Those of `names` that `--features` and `--ignore` leave."""
    unwanted = {match_column(name, names) for name in (*columns.ignore, *reserved)}
    asked = [match_column(name, names) for name in columns.features] or names
    kept = (name for name in dict.fromkeys(asked) if name is not None and name not in unwanted)
    return [name for name in kept if not name.startswith("\0")]  # which marks our own columns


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


def chosen_role(
    name: str, values: Values, columns: Columns, outcomes: Floats | None = None
) -> Role | None:
    """The role that the options give a column, or else the one that its values suggest."""
    given = {
        Role.CATEGORY: columns.categorical,
        Role.NUMBER: columns.numeric,
        Role.TEXT: columns.text,
    }
    guess = role_of(name, values, outcomes)
    for role, names in given.items():
        if guess and match_column(name, names):
            return guess if (role, guess) == (Role.NUMBER, Role.VECTOR) else role
    if guess is Role.ID and match_column(name, columns.features):  # asked for by name
        counter = are_numbers(as_array(values).drop_null()) and not _named_like_a_code(name)
        return Role.NUMBER if counter else Role.CATEGORY
    return guess


def role_of(name: str, values: Values, outcomes: Floats | None = None) -> Role | None:
    """The role that a column's name and values suggest; None if it has no values yet.

    >>> role_of("price", [2.5, 3]).value, role_of("store_id", [17, 4]).value
    ('number', 'category')
    """
    array = as_array(values).drop_null()
    if not len(array):
        return None
    if array.type == SPARSE:
        return Role.SPARSE
    if vector_width(array):
        return Role.VECTOR
    if pa.types.is_nested(array.type):
        return Role.TEXT
    if pa.types.is_temporal(array.type):
        return Role.TIME
    if are_numbers(array):
        numbers = as_numbers(as_array(values))
        known = ~np.isnan(numbers)
        outcomes = None if outcomes is None else outcomes[known]
        return _role_of_numbers(name, numbers[known], outcomes) if known.any() else None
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
    """Whether a column holds numbers, a few odd cells aside.

    >>> are_numbers(pa.array(["2.5", "NA", "<LOD"] + ["7"] * 30)), are_numbers(pa.array(["007"]))
    (True, False)
    """
    if not pa.types.is_string(array.type):
        return not pa.types.is_boolean(array.type)
    text = pc.utf8_lower(pc.utf8_trim_whitespace(array))
    text = text.filter(pc.invert(pc.is_in(text, as_array(list(MISSING_WORDS)))))
    numbers = as_numbers(text)
    odd = np.isnan(numbers)
    if odd.all() or _have_digits_of_a_code(text.filter(~odd)):
        return False
    many = len(np.unique(numbers[~odd])) > min(_MANY_VALUES, len(numbers) / 2)
    return bool(odd.mean() <= (_ODD_SHARE_OF_MANY if many else _ODD_SHARE))


def _have_digits_of_a_code(numbers: pa.StringArray) -> bool:
    """Leading zeros, or more digits than a float holds: in many cells, or among cells alike."""
    marked = pc.match_substring_regex(numbers, r"^(0\d|\d{17,}$)").true_count
    one_length = np.bincount(pc.binary_length(numbers)).max() >= (1 - _ODD_SHARE) * len(numbers)
    return bool(marked > _ODD_SHARE * len(numbers) or (marked and one_length))


def _role_of_numbers(name: str, numbers: Floats, outcomes: Floats | None) -> Role:
    fractions = 1 - is_whole(numbers).mean()
    if fractions > (_ODD_SHARE if _named_like_a_code(name) else 0):
        return Role.NUMBER
    values, counts = np.unique(numbers, return_counts=True)
    unique = _all_differ(counts)
    if _named_like_a_code(name):
        return Role.ID if unique else Role.CATEGORY
    if unique and np.mean(np.abs(np.diff(numbers)) == 1) > _COUNTING_SHARE:
        return Role.ID
    if not _recur_like_codes(values, counts) or {*_words(name)} & {*_QUANTITY_WORDS.split()}:
        return Role.NUMBER
    ordered = outcomes is not None and _label_follows_order(numbers, outcomes)
    return Role.NUMBER if ordered else Role.CATEGORY


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]


def _named_like_a_code(name: str) -> bool:
    return any(word in _CODE_WORDS.split() for word in _words(name)[-1:])


def _recur_like_codes(values: Floats, counts: Integers) -> bool:
    """Whether integers look like flight numbers: very many, each recurring, none dominant.

    Neighbouring values of a quantity are about equally common. Those of a code aren't related.
    """
    rows = counts.sum()
    recurring = _MANY_CODES <= len(values) <= rows / 2
    if not recurring or values[0] < 0 or counts.max() > _COMMONEST_CODE * rows:
        return False
    gaps = np.diff(values)
    neighbours = (counts[:-1] * counts[1:])[gaps == gaps.min()].sum()
    return bool((counts * (counts - 1)).sum() > _CODES_RECUR * neighbours)


def _label_follows_order(numbers: Floats, outcomes: Floats) -> bool:
    """Whether rows with nearby values have labels nearly as alike as rows with equal ones."""
    known = ~np.isnan(outcomes)
    values, groups, sizes = np.unique(numbers[known], return_inverse=True, return_counts=True)
    if len(values) < 2 * _RANGES:
        return False
    ranks = np.searchsorted(np.sort(outcomes[known]), outcomes[known])  # so that no slip decides
    centred = ranks - ranks.mean()
    sums = np.bincount(groups, centred)
    equal = ((sums**2).sum() - (centred**2).sum()) / max((sizes * (sizes - 1)).sum(), 1)
    # The covariance of the mean labels of different values within a range, and its standard error.
    means = sums / sizes
    ranges = np.arange(len(values)) * _RANGES // len(values)
    pairs = (np.bincount(ranges) ** 2).sum() - len(values)
    nearby = ((np.bincount(ranges, means) ** 2).sum() - (means**2).sum()) / pairs
    return bool(nearby > max(_NEARLY * equal, _SURE * means.var() * np.sqrt(2 / pairs)))


def _role_of_text(text: pa.StringArray) -> Role:
    rows = len(text)
    counts = text.value_counts().field("counts").to_numpy()
    if pc.match_substring_regex(text, _DATE).true_count > (1 - 2 * _ODD_SHARE) * rows:
        return Role.TIME
    if _are_words(text, len(counts)):
        return Role.TEXT
    return Role.ID if _all_differ(counts) else Role.CATEGORY


def _are_words(text: pa.StringArray, distinct: int) -> bool:
    """Sentences; or varied phrases and paths, whose words recur from one value to another."""
    rows = len(text)
    tokens = tokenize(text)
    length = len(tokens.hashes) / rows
    spaced = pc.match_substring(text, " ").true_count > rows / 2
    if spaced and length >= _SENTENCE_WORDS:
        return True
    if distinct <= _VARIED * rows or length < 2:
        return False
    # Ids and addresses split into tokens too, but theirs are digits, constant or never recur.
    _, first, counts = np.unique(tokens.hashes, return_index=True, return_counts=True)
    words = np.array([not word.isdigit() for word in tokens.words(first)])
    nearly_all = (1 - 2 * _ODD_SHARE) * rows
    shared = counts[words & (counts > max(1, _RECURRING * rows)) & (counts < nearly_all)].sum()
    are_paths = shared > _RECURRING_WORDS * rows and distinct > _MANY
    return bool((spaced and length >= _PHRASE_WORDS) or are_paths)


def _all_differ(counts: Integers) -> bool:
    """Whether many rows have values of their own, but for a placeholder in a few."""
    rows = counts.sum()
    placeholders = counts.max() - 1 if counts.max() <= _ODD_SHARE * rows else 0
    return bool(rows >= _MANY and len(counts) >= _DISTINCT * (rows - placeholders))
