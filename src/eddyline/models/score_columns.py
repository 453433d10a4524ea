"""Which class each column of another model's scores stands for, from its name or from the data."""

import re
from itertools import takewhile

import numpy as np

from eddyline.base.arrays import Floats
from eddyline.models.metrics import ranking

#: The data tells which way scores point when their AUC is this many standard errors from a half.
_DECISIVE = 3.0
#: Columns are one model's classes if their rows sum to 1 within this.
_SUM_TOLERANCE = 0.02


def named_class(column: str, classes: list[str]) -> int | None:
    """The class whose name a column's name holds as whole words. The longest wins.

    >>> named_class("pNotFraud", ["fraud", "not fraud"]), named_class("risk", ["fraud", "legit"])
    (1, None)
    """
    words = _words(column)
    spaced = enumerate(map(_words, classes))
    held = {index: len(own) for index, own in spaced if own.strip() and own in words}
    longest = [index for index, length in held.items() if length == max(held.values())]
    if len(longest) != 1:
        return None
    is_denied = any(
        f" {word}{_words(classes[longest[0]])}" in words for word in ("not", "non", "no")
    )
    return (1 - longest[0] if len(classes) == 2 else None) if is_denied else longest[0]


def differing_parts(columns: tuple[str, ...]) -> list[str]:
    """What is left of the names without the start that they share.

    >>> differing_parts(("p_cat", "p_cow"))
    ['cat', 'cow']
    """
    alike = takewhile(lambda letters: len(set(letters)) == 1, zip(*columns, strict=False))
    shared = "".join(letters[0] for letters in alike)
    cut = max(shared.rfind(mark) for mark in "_. -") + 1 or len(shared) * (shared == "p")
    return [column[cut:] for column in columns]


def favoured_class(scores: Floats, targets: Floats) -> int | None:
    """Of classes 0 and 1, the one whose rows clearly have the higher scores."""
    known = ~(np.isnan(scores) | np.isnan(targets))
    ranks = np.unique(scores[known], return_inverse=True)[1]
    zeros, ones = (np.bincount(ranks, targets[known] == index) for index in (0, 1))
    if not zeros.any() or not ones.any():
        return None
    lead = float(ranking(zeros, ones)[0]) - 0.5
    error = ((1 / zeros.sum() + 1 / ones.sum()) / 12) ** 0.5
    return int(lead > 0) if abs(lead) > _DECISIVE * error else None


def classes_by_data(scores: Floats, targets: Floats, classes: int) -> list[int] | None:
    """For each column, the class on whose rows it is highest, if that gives each class a column."""
    found = []
    for column in scores.T:
        known = ~(np.isnan(column) | np.isnan(targets))
        indexes = targets[known].astype(np.int64)
        rows = np.bincount(indexes, minlength=classes)
        best = int(np.argmax(np.bincount(indexes, column[known], classes) / np.maximum(rows, 1)))
        if favoured_class(column[known], (indexes == best).astype(np.float64)) != 1:
            return None
        found.append(best)
    return found if sorted(found) == list(range(classes)) else None


def are_two_models(scores: Floats) -> bool:
    """Whether two columns are rivals, and not one model's two classes."""
    first, second = scores[~np.isnan(scores).any(axis=1)].T
    if not len(first):
        return False
    sums = first + second
    is_constant = np.quantile(np.abs(sums - np.median(sums)), 0.9) <= _SUM_TOLERANCE * np.median(
        sums
    )
    return bool(
        not is_constant
        and np.cov(first, second, bias=True)[0, 1] > -0.5 * first.std() * second.std()
    )


def _words(name: str) -> str:
    """In lower case, with a space before and after each."""
    parted = re.sub(r"(?<=[a-z])(?=[A-Z\d])|(?<=\d)(?=[A-Za-z])", " ", name)
    words = re.findall(r"[^\W_]+", parted.casefold())
    return f" {' '.join(words)} "
