"""A column's reading rule: which spellings of a value mean the same.

A rule is settled from a column's first values and saved with the model. It then applies to every
route, so that a file's `True`, a frame's `true` and a request's `"YES"` are one value.
"""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from eddyline.base.arrays import Floats
from eddyline.base.columns import MISSING_WORDS, as_numbers, as_text
from eddyline.features.canonical import fold_case, widened
from eddyline.sources.parsing.cells import plain_numbers

#: The usual spellings of yes, in lower case, each with its no.
OPPOSITES = {"true": "false", "yes": "no", "t": "f", "y": "n", "1": "0"}
TRUTHS = dict.fromkeys(OPPOSITES, True) | dict.fromkeys(OPPOSITES.values(), False)

#: What a column of yes and no makes of each spelling. Any other word stays as it is.
FLAG_TEXTS: dict[str, str | None] = {
    **{word: str(truth).lower() for word, truth in TRUTHS.items()},
    **dict.fromkeys(MISSING_WORDS),
}

#: A column is one of yes and no if this share of its values are.
_MOSTLY = 0.9
#: Letter case tells codes apart, as in the genotypes `AA` and `Aa`, only in values this short,
#: and only if the rarer spellings hold this share of the rows.
_SHORT_CODE = 2
_MEANT_SHARE = 0.1


@dataclass(frozen=True)
class ValueRule:
    """How one column's values are read. The defaults read them as they are.

    Parameters
    ----------
    fold_case
        `Female` is `female`.
    flag
        Every usual spelling of yes is one value, and so is every spelling of no.
    numeric
        The values are numbers, even if they name categories: `"9.90"` is `9.9`, `NA` is missing.
    widen
        A fraction that passed through 32 bits is the decimal that it stood for.

    Examples
    --------
    >>> rule = ValueRule.of(pa.array(["True", "False"]))
    >>> rule.text(pa.array(["YES", "0", "NA"])).to_pylist()
    ['true', 'false', None]
    """

    fold_case: bool = False
    flag: bool = False
    numeric: bool = False
    widen: bool = False

    @classmethod
    def of(cls, sample: pa.Array) -> Self:
        """The rule that a column's first values suggest."""
        if pa.types.is_nested(sample.type) or pa.types.is_temporal(sample.type):
            return cls(widen=True)
        if pa.types.is_integer(sample.type) or pa.types.is_floating(sample.type):
            numbers = as_numbers(sample)
            flag = bool((np.isin(numbers, (0, 1)) | np.isnan(numbers)).all())
            return cls(fold_case=True, flag=flag, numeric=True, widen=True)
        counts = dict(map(dict.values, as_text(sample).drop_null().value_counts().to_pylist()))
        flag = _are_flags(counts)
        return cls(fold_case=flag or not _case_is_meant(counts), flag=flag, widen=True)

    @property
    def keeping_case(self) -> Self:
        """This rule, but telling `Female` from `female`, as another team's model would."""
        return replace(self, fold_case=False)

    def numbers(self, values: pa.Array) -> Floats:
        """The values as floats, with NaN for what is missing or isn't a number."""
        if self.flag and pa.types.is_string(values.type):
            values = _respelled(values, {word: str(int(truth)) for word, truth in TRUTHS.items()})
        numbers = as_numbers(values)
        return widened(numbers) if self.widen and not pa.types.is_integer(values.type) else numbers

    def categories(self, values: pa.Array) -> pa.Array:
        """The values in a form whose `as_text` and `hash_values` follow the rule."""
        if self.numeric and pa.types.is_string(values.type):
            values = plain_numbers(values, widened if self.widen else None)
        if self.widen and pa.types.is_floating(values.type):
            values = pa.array(widened(as_numbers(values)), from_pandas=True)
        if self.flag and not pa.types.is_boolean(values.type):
            values = _respelled(as_text(values), FLAG_TEXTS)
        if self.fold_case and pa.types.is_nested(values.type):
            values = as_text(values)
        return fold_case(values) if self.fold_case and pa.types.is_string(values.type) else values

    def text(self, values: pa.Array) -> pa.StringArray:
        """The canonical text of each value, or null where it is missing."""
        return as_text(self.categories(values))


#: Reads every value as it is spelled.
AS_SPELLED = ValueRule()


def truth_number(text: str) -> float:
    """1 for a spelling of yes, 0 for one of no, and otherwise NaN."""
    return float(TRUTHS.get(text.lower(), math.nan))


def _respelled(text: pa.StringArray, spellings: dict[str, str | None]) -> pa.StringArray:
    places = pc.index_in(pc.ascii_lower(text), pa.array(spellings))
    meant = pa.array(spellings.values(), pa.string()).take(places)
    return (
        meant
        if places.null_count == text.null_count
        else pc.if_else(places.is_valid(), meant, text)
    )


def _are_flags(counts: dict[str, int]) -> bool:
    present = {text: count for text, count in counts.items() if text.lower() not in MISSING_WORDS}
    truths = {text: count for text, count in present.items() if text.lower() in TRUTHS}
    if not truths or sum(truths.values()) < _MOSTLY * sum(present.values()):
        return False
    words = {text.lower() for text in truths}
    # Single letters may be codes for something else, such as F for female, unless they pair up.
    return max(map(len, words)) > 1 or words in map(set, OPPOSITES.items())


def _case_is_meant(counts: dict[str, int]) -> bool:
    commonest: dict[str, int] = {}
    short = {text: count for text, count in counts.items() if len(text) <= _SHORT_CODE}
    for text, count in short.items():
        commonest[text.lower()] = max(commonest.get(text.lower(), 0), count)
    return sum(short.values()) - sum(commonest.values()) > _MEANT_SHARE * sum(counts.values())
