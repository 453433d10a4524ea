"""A number with just two values, such as a 0/1 label, can become a category once learned."""

import math
import shlex

from eddyline.base.errors import InputError
from eddyline.bet.explorer import summarize
from eddyline.bet.kernels import ONE
from eddyline.bet.table import ElementsTable
from eddyline.bet.terms import TableTerm
from eddyline.features.rules import AS_SPELLED


def as_category(table: ElementsTable, name: str) -> ElementsTable:
    """A pooled copy in which the column is a category. Its indicators are linear in the number.

    >>> as_category(ElementsTable().learn({"won": [1, -1, -1]}), "won").attributes
    ['won=-1', 'won=1']
    """
    low, high = _two_values(table, name)
    twin = table.pooled()
    ledger = twin.ledger
    levels = [TableTerm("level", name, str(value)) for value in (low, high)]
    ledger.extend(levels)
    number = [TableTerm("value", name), TableTerm("square", name)]
    value, missing, lower, upper = ledger.terms.slots(
        [number[0], TableTerm("missing", name), *levels]
    )
    offset = ledger.terms.origin(number)[0] - low
    for sums in ledger.all_sums:
        for side in sums.sides():
            present = side[ONE] - side[missing]
            side[upper] = (side[value] + present * offset) / (high - low)
            side[lower] = present - side[upper]
    ledger.drop(number)
    twin.columns[name] = True
    ledger.terms.rules[name] = AS_SPELLED
    return twin


def _two_values(table: ElementsTable, name: str) -> tuple[int, int]:
    """Only for two values is kurtosis as low as the squared skewness plus 1 (Pearson, 1916)."""
    found = summarize(table, name)
    n = found.count
    if n > 1 and found.variance > 0:
        skewness = found.skewness * (n - 2) / math.sqrt(n * (n - 1)) if n > 2 else 0
        least = (skewness**2 + 1 - 3) * (n + 1) + 6
        kurtosis = found.kurtosis * (n - 2) * (n - 3) / (n - 1) if n > 3 else least
        spread = found.std * math.sqrt(1 - 1 / n)
        reach = math.hypot(skewness, 2)
        values = [found.mean + spread * (skewness + side * reach) / 2 for side in (-1, 1)]
        whole = all(abs(value - round(value)) < 1e-9 for value in values)
        if whole and math.isclose(kurtosis, least, rel_tol=1e-11, abs_tol=1e-11 * n):
            return round(values[0]), round(values[1])
    raise InputError(
        f'The table holds "{name}" as a number, and a classifier needs its classes. '
        f"Make the table with --label {shlex.quote(name)} --task classify."
    )
