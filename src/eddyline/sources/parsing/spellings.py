"""The ways in which people write a number: `1.234,5`, `(19.99)`, `$1,200`, `12 %`."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

_SPREADSHEET_ERRORS = {"#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
_UNITS = "$€£¥₹% "
_LONGEST = 64
_INTERNET_ADDRESS = re.compile(r"(?:(?:1\d\d|2[0-4]\d|25[0-5]|\d\d?)(?:\.|$)){4}")
_FORMS = {
    mark: re.compile(
        rf"(\d*|[1-9]\d{{0,2}}(?:[{group} '’]\d{{3}})+|[1-9]\d?(?:[{group}]\d\d)+[{group}]\d{{3}})"
        rf"(?:[{mark}](\d*))?(e[+-]?\d+)?",
        re.ASCII,
    )
    for mark, group in (".,", ",.")
}


def spelled_number(text: str, mark: str) -> float | None:
    """The number that `text` spells with this decimal mark. An id, such as 00123, is none.

    >>> [spelled_number(text, ",") for text in ("1.234,5", "(2,5)", "−3 €", "007", "1.5")]
    [1234.5, -2.5, -3.0, None, None]
    """
    if len(text) > _LONGEST:
        return None
    text = unicodedata.normalize("NFKC", text).strip().lower().replace("−", "-")
    if text in _SPREADSHEET_ERRORS:
        return math.nan
    sign, text = _split_sign(text.strip(_UNITS))
    if text in ("inf", "infinity"):
        return sign * math.inf
    form = _FORMS[mark].fullmatch(text)
    if not form or not (form[1] or form[2]) or _INTERNET_ADDRESS.fullmatch(text):
        return None
    digits = re.sub(r"\D", "", form[1])
    if form.lastindex == 1 and (int(digits) >= 2**53 or re.match(r"0\d", digits)):
        return None
    value = float(f"{digits}.{form[2] or 0}{form[3] or ''}")
    return sign * value if math.isfinite(value) else None


def is_number(text: str) -> bool:
    return any(spelled_number(text, mark) is not None for mark in ".,")


def is_ambiguous(text: str) -> bool:
    """Whether the decimal mark decides between two numbers, as in 1,234."""
    by_point, by_comma = spelled_number(text, "."), spelled_number(text, ",")
    return by_point is not None and by_comma is not None and abs(by_point - by_comma) > 0


def decimal_mark_of(cells: Iterable[str]) -> str | None:
    """The mark of most of the cells that are a number with only one of the two."""
    votes: Counter[str] = Counter()
    for cell in cells:
        if "." in cell or "," in cell:
            marks = [mark for mark in ".," if spelled_number(cell, mark) is not None]
            votes.update(marks if len(marks) == 1 else ())
            if votes.total() == 100:
                break
    return max(".,", key=votes.__getitem__) if votes else None


def _split_sign(text: str) -> tuple[int, str]:
    if text.startswith("(") and text.endswith(")"):
        return -1, text[1:-1].strip(_UNITS)
    if text.startswith(("-", "+")):
        return -1 if text[0] == "-" else 1, text[1:].lstrip(_UNITS)
    return (-1, text[:-1]) if text.endswith("-") else (1, text)
