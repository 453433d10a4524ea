"""A column's reading rule: which spellings of a value mean the same.

A rule is settled from a column's first values and saved with the model. It then applies to every
route, so that a file's `True`, a frame's `true` and a request's `"YES"` are one value.
"""

import re
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from eddyline.base.arrays import Floats, Integers
from eddyline.base.columns import MISSING_WORDS, as_numbers, as_text, is_whole
from eddyline.base.hashing import Hashes, hash_values
from eddyline.features.canonical import fold_case, widened, without_words
from eddyline.sources.parsing.cells import are_words, plain_numbers

#: The usual spellings of yes, in lower case, each with its no.
OPPOSITES = {"true": "false", "yes": "no", "t": "f", "y": "n", "1": "0"}
TRUTHS = dict.fromkeys(OPPOSITES, True) | dict.fromkeys(OPPOSITES.values(), False)

#: What a column of yes and no makes of each spelling. Any other word stays as it is.
FLAG_TEXTS: dict[str, str | None] = {
    **{word: str(truth).lower() for word, truth in TRUTHS.items()},
    **dict.fromkeys(MISSING_WORDS),
}

#: What programs write for a missing category. `None`, `-` and `?` may be meant, and so may `NA`.
BLANKS = ("n/a", "#n/a", "nan", "null", "\\n", "<na>")
ISO_TIME = re.compile(r"(\d{4}-\d\d-\d\d[ Tt])?\d\d:\d\d:\d\d")
_SHORTER_TIMES = (
    (r"^(\d{4}-\d\d-\d\d)[Tt](\d\d:)", r"\1 \2"),
    (r"(\d\d:\d\d:\d\d)(\.0+)?[Zz]?$", r"\1"),
    (r"^(\d{4}-\d\d-\d\d) 00:00:00$", r"\1"),
)
#: A column is one of yes and no if this share of its values are.
_MOSTLY = 0.9
#: Letter case tells codes apart, as in the genotypes `AA` and `Aa`, only in values this short,
#: and only if the rarer spellings hold this share of the rows.
_SHORT_CODE = 2
_MEANT_SHARE = 0.1
#: Among codes in capitals of at most this length, `NA` is one of them.
LONGEST_CODE = 4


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
        A type's precision doesn't count. A fraction that passed through 32 bits is the decimal
        that it stood for, and a time at midnight is its date.
    missing
        The words, in lower case, that mean that a category is missing.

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
    missing: tuple[str, ...] = ()

    @classmethod
    def of(cls, sample: pa.Array) -> Self:
        """The rule that a column's first values suggest."""
        if pa.types.is_nested(sample.type) or pa.types.is_temporal(sample.type):
            return cls(widen=True)
        if pa.types.is_integer(sample.type) or pa.types.is_floating(sample.type):
            numbers = as_numbers(sample)
            flag = bool((np.isin(numbers, (0, 1)) | np.isnan(numbers)).all())
            return cls(fold_case=True, flag=flag, numeric=True, widen=True)
        texts, tallies = as_text(sample).drop_null().value_counts().flatten()
        counts = dict(zip(texts.to_pylist(), tallies.to_pylist(), strict=True))
        flag = _are_flags(counts)
        return cls(
            fold_case=flag or not _case_is_meant(counts),
            flag=flag,
            numeric=not flag and _are_numeric(texts, tallies.to_numpy()),
            widen=True,
            missing=BLANKS if _na_is_a_code(counts) else (*BLANKS, "na"),
        )

    @property
    def keeping_case(self) -> Self:
        """This rule, but telling `Female` from `female`, as another team's model would."""
        return replace(self, fold_case=False)

    def numbers(self, values: pa.Array) -> Floats:
        """The values as floats, with NaN for what is missing or isn't a number."""
        if values.null_count == len(values):
            return np.full(len(values), np.nan)
        numbers = as_numbers(self._with_truths(values))
        return widened(numbers) if self.widen and not pa.types.is_integer(values.type) else numbers

    def odd_cells(self, values: pa.Array) -> NDArray[np.bool_]:
        """Which of the values are neither numbers nor missing."""
        if pa.types.is_string(values.type):
            return are_words(self._with_truths(values))
        if pa.types.is_nested(values.type) or pa.types.is_temporal(values.type):
            return values.is_valid().to_numpy(zero_copy_only=False)
        return np.zeros(len(values), bool)

    def categories(self, values: pa.Array) -> pa.Array:
        """The values in a form whose `as_text` and `hash_values` follow the rule."""
        if not self.flag or values.type not in (pa.string(), pa.int64(), pa.bool_()):
            return self._canonical(values)
        encoded = values.dictionary_encode(null_encoding="encode")  # since they are so few
        return pa.DictionaryArray.from_arrays(encoded.indices, self._canonical(encoded.dictionary))

    def hashes(self, values: pa.Array, seed: int = 0) -> Hashes:
        """The hash of each value's `text`; 0 where it is missing."""
        return hash_values(self.categories(values), seed)

    def text(self, values: pa.Array) -> pa.StringArray:
        """The canonical text of each value, or null where it is missing."""
        return as_text(self.categories(values))

    def _canonical(self, values: pa.Array) -> pa.Array:
        if self.widen and _are_times(values):
            values = short_times(as_text(values))
        if self.numeric and pa.types.is_string(values.type):
            values = plain_numbers(values, widened if self.widen else None)
        if self.widen and pa.types.is_floating(values.type):
            values = pa.array(widened(as_numbers(values)), from_pandas=True)
        if self.flag and not pa.types.is_boolean(values.type):
            values = _respelled(as_text(values), FLAG_TEXTS)
        if self.missing and pa.types.is_string(values.type):
            values = without_words(values, self.missing)
        return fold_case(values) if self.fold_case and pa.types.is_string(values.type) else values

    def _with_truths(self, values: pa.Array) -> pa.Array:
        if not (self.flag and pa.types.is_string(values.type)):
            return values
        return _respelled(values, {word: str(int(truth)) for word, truth in TRUTHS.items()})


#: Reads every value as it is spelled.
AS_SPELLED = ValueRule()


def short_times(text: pa.StringArray) -> pa.StringArray:
    """ISO dates and times without what a type's precision adds.

    >>> short_times(pa.array(["2024-01-02 00:00:00.000000Z", "06:00:00.000"])).to_pylist()
    ['2024-01-02', '06:00:00']
    """
    for pattern, shorter in _SHORTER_TIMES:
        text = pc.replace_substring_regex(text, pattern, shorter)
    return text


def _are_times(values: pa.Array) -> bool:
    """Text is judged by its first value, since searching all would slow every category."""
    if not pa.types.is_string(values.type) or values.null_count == len(values):
        return bool(pa.types.is_timestamp(values.type))
    first = values[0] if values[0].is_valid else values.drop_null()[0]
    return bool(ISO_TIME.match(first.as_py()))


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


def _are_numeric(texts: pa.StringArray, counts: Integers) -> bool:
    """Whether most values are numbers. Versions such as 1.1 and 1.10 are not."""
    words = are_words(texts)
    if 2 * counts[words].sum() >= counts.sum():
        return False
    plain = plain_numbers(texts)
    numbers = ~words & plain.is_valid().to_numpy(zero_copy_only=False)
    decimals = plain.filter(numbers & ~is_whole(np.nan_to_num(as_numbers(texts))))
    present = counts[plain.is_valid().to_numpy(zero_copy_only=False)].sum()
    return bool(2 * counts[numbers].sum() > present) and len(decimals.unique()) == len(decimals)


def _na_is_a_code(counts: dict[str, int]) -> bool:
    """Among other short codes in capitals, `NA` may be Namibia or North America."""
    codes = [text for text in counts if text.isupper() and text.isalpha()]
    codes = [code for code in codes if 1 < len(code) <= LONGEST_CODE]
    others = sum(count for text, count in counts.items() if text != "NA")
    return 2 * sum(counts[code] for code in codes if code != "NA") > others
