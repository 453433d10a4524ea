"""The ways in which people write a number: `1.234,5`, `(19.99)`, `$1,200`, `USD 5`, `5kg`."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

from eddyline.base.columns import MISSING_WORDS
from eddyline.sources.parsing.digits import EXACT_BELOW

_SPREADSHEET_ERRORS = {"#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
_SIGNS = "$€£¥₹₩₽₺₪₫₱₴₦฿% "
_LONGEST = 64
#: This many cells with a mark are enough to tell which is the decimal one.
_MARK_VOTERS = 100
_STARTS_AS_A_WORD = re.compile("[a-hj-zA-HJ-Z]")  # an i may begin "inf"
_INTERNET_ADDRESS = re.compile(r"(?:(?:1\d\d|2[0-4]\d|25[0-5]|\d\d?)(?:\.|$)){4}")
_FORMS = {
    mark: re.compile(
        rf"(\d*|[1-9]\d{{0,2}}(?:[{group} '’]\d{{3}})+|[1-9]\d?(?:[{group}]\d\d)+[{group}]\d{{3}})"
        rf"(?:[{mark}](\d*))?(e[+-]?\d+)?",
        re.ASCII,
    )
    for mark, group in (".,", ",.")
}

# Only known units are read, since SKU123, 12A and 3rd look just the same. Letter case counts in a
# single letter: 5g is a weight and 5G is not.
_CURRENCIES = """
    usd eur gbp jpy cny rmb inr brl cad aud nzd chf sek nok dkk isk pln czk huf ron bgn rub uah try
    mxn ars clp cop pen zar ngn kes egp aed sar ils sgd hkd twd krw thb idr myr php vnd pkr bdt btc
    r$ us$ c$ ca$ a$ au$ nz$ hk$ s$ nt$ mx$ kr kr. zł kč ft lei rs rs. rp rm fr. sfr руб руб. 円 元
"""
_MEASURES = """
    g mg μg mcg kg lb oz t ton tonne gram m mm cm km μm nm mi mile meter metre ft in inch yd
    m2 m3 km2 sqft sqm ha acre l L ml cl dl gal litre liter cc s ms μs us ns sec second min minute
    h hr hour day wk week mo month yr year ° °c °f deg B kb mb gb tb kib mib gib byte bps kbps mbps
    gbps W kw mw wh kwh mwh V mv kv ma mah hz khz mhz ghz db dbm pa hpa kpa mpa bar mbar psi mmhg
    mph kph kmh km/h m/s kmpl km/l mpg rpm bpm hp bhp cal kcal kj ppm ppb mg/l mg/dl mmol/l px pc
    pt point unit item
"""
_BEFORE = set(_CURRENCIES.split())
_AFTER = _BEFORE | set(_MEASURES.split())
_WITH_UNIT = re.compile(
    r"""([-+(]?) \s* ([^\W\d_]{1,3}[$.]?)? \s*  # a sign, and a currency in front
        ([-+$]?[\d.,][\d.,'’ ]*?) \s*
        ([^\d\s.,)]\S*?)? (\)?)                 # a currency or a measure behind""",
    re.VERBOSE,
)

NO_UNIT = ""


@dataclass(frozen=True)
class CellRule:
    """How one column's text is read.

    Parameters
    ----------
    numbers
        Whether the cells spell numbers. With None, each text file's own cells say.
    mark
        The decimal mark, for a cell such as `1,234` that either would make a number of.
    unit
        The currency or measure that the numbers are in. A cell in another is not a number.
        With None, the cells may show one. `NO_UNIT` is for codes, where `90128B` isn't bytes.

    Examples
    --------
    >>> weights = CellRule(True, ",", "kg")
    >>> [weights.number(cell) for cell in ("1.200 kg", "2,5kg", "2.5", "N/A", "300 g")]
    [1200.0, 2.5, 2.5, nan, None]
    """

    numbers: bool | None = None
    mark: str | None = None
    unit: str | None = None

    def for_codes(self) -> "CellRule":
        """This rule, for a column whose numbers name categories: it takes up no new unit."""
        return replace(self, unit=self.unit or NO_UNIT) if self.numbers else self

    def number(self, text: str) -> float | None:
        """The number in a cell that comes alone: NaN if it is missing, None if it is no number."""
        if text.strip().lower() in MISSING_WORDS:
            return math.nan
        bare, unit = split_unit(text)
        if unit and self.unit not in (None, unit):
            return None
        mark = decimal_mark_of([bare]) or self.mark or "."
        return spelled_number(bare, mark)


def spelled_number(text: str, mark: str, unit: str | None = None) -> float | None:
    """The number that `text` spells with this decimal mark. An id, such as 00123, is none.

    >>> [spelled_number(text, ",") for text in ("1.234,5", "(2,5)", "−3 €", "007", "1.5")]
    [1234.5, -2.5, -3.0, None, None]
    >>> spelled_number("USD 5.00", ".", "usd"), spelled_number("USD 5.00", ".")
    (5.0, None)
    """
    if len(text) > _LONGEST:
        return None
    if unit and (parts := split_unit(text))[1] == unit:
        text = parts[0]
    text = _normal(text).lower()
    if text in _SPREADSHEET_ERRORS:
        return math.nan
    sign, text = _split_sign(text.strip(_SIGNS))
    if text in ("inf", "infinity"):
        return sign * math.inf
    form = _FORMS[mark].fullmatch(text)
    if not form or not (form[1] or form[2]) or _INTERNET_ADDRESS.fullmatch(text):
        return None
    digits = re.sub(r"\D", "", form[1])
    if form.lastindex == 1 and (int(digits) >= EXACT_BELOW or re.match(r"0\d", digits)):
        return None
    value = float(f"{digits}.{form[2] or 0}{form[3] or ''}")
    return sign * value if math.isfinite(value) else None


def split_unit(text: str) -> tuple[str, str | None]:
    """A cell without its currency or measure, and that unit; or the cell and None.

    >>> [split_unit(text) for text in ("-R$5,00", "3 Days", "5.00kg", "SKU123", "5G")]
    [('-5,00', 'r$'), ('3', 'day'), ('5.00', 'kg'), ('SKU123', None), ('5G', None)]
    """
    parts = _WITH_UNIT.fullmatch(_normal(text)) if len(text) <= _LONGEST else None
    if not parts or bool(parts[2]) == bool(parts[4]):
        return text, None
    opening, before, digits, after, closing = parts.groups()
    written = before or after
    unit = written.lower() if len(written) > 1 else written
    known = _BEFORE if before else _AFTER
    if unit not in known and len(unit) > 2:
        unit = unit.removesuffix("s")
    return (f"{opening}{digits}{closing}", unit) if unit in known else (text, None)


def is_number(text: str) -> bool:
    if _STARTS_AS_A_WORD.match(text):
        return False
    return any(spelled_number(text, mark) is not None for mark in ".,")


def is_ambiguous(text: str) -> bool:
    """Whether the decimal mark decides between two numbers, as in 1,234."""
    by_point = spelled_number(text, ".")
    by_comma = spelled_number(text, ",")
    return by_point is not None and by_comma is not None and abs(by_point - by_comma) > 0


def decimal_mark_of(cells: Iterable[str]) -> str | None:
    """The mark of most of the cells that are a number with only one of the two."""
    votes: Counter[str] = Counter()
    for cell in cells:
        if "." in cell or "," in cell:
            marks = [mark for mark in ".," if spelled_number(cell, mark) is not None]
            votes.update(marks if len(marks) == 1 else ())
            if votes.total() == _MARK_VOTERS:
                break
    return max(".,", key=votes.__getitem__) if votes else None


def _normal(text: str) -> str:
    return unicodedata.normalize("NFKC", text).strip().replace("−", "-")


def _split_sign(text: str) -> tuple[int, str]:
    if text.startswith("(") and text.endswith(")"):
        return -1, text[1:-1].strip(_SIGNS)
    if text.startswith(("-", "+")):
        return -1 if text[0] == "-" else 1, text[1:].lstrip(_SIGNS)
    return (-1, text[:-1]) if text.endswith("-") else (1, text)
