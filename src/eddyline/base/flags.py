"""The command line's flags in a message, as the keywords that Python callers use."""

import re

#: Flags that take no value.
_SWITCHES = ("restart", "in-order")
#: What follows a flag is its value if it is a quantity, is in quotes, or is as listed here.
_QUANTITY_OR_QUOTED = r'\d(?:[\w.]*\w)?|"[^"]*"'
_COLUMN_THAT_ENDS_A_CLAUSE = r"\w+(?=[.,](?: |$)|$)"
_WORDS = {
    "task": "classify|regress",
    "model": "auto|awm|wm|exact|knn|mlp|ols|lda|qda|lightgbm",
    "device": "cpu|cuda",
    "date-order": "dmy|mdy",
    "policy": "online|gated|frozen",
    "format": "csv|parquet|jsonl|libsvm|text|xlsx",
    "history": "auto|none",
    "cross": "none",
    **dict.fromkeys(("label", "categorical", "numeric", "ignore"), _COLUMN_THAT_ENDS_A_CLAUSE),
}
_VALUE = "|".join(
    [_QUANTITY_OR_QUOTED, *(rf"(?<=--{flag} )(?:{words})\b" for flag, words in _WORDS.items())]
)
_PIECE = (
    r'"[^"]*"'  # users' own text
    r"|\beddyline [a-z]+ .*"  # a command to paste into a shell
    rf"|(?<![\w`/.-])--(?P<flag>[a-z]+(?:-[a-z]+)*)\b(?: (?P<value>{_VALUE}))?"
)


def as_keywords(message: str) -> str:
    """
    >>> as_keywords('Add --task regress or --window 1h, since --from needs "--label".')
    'Add `task="regress"` or `window="1h"`, since `from_` needs "--label".'
    >>> as_keywords("--label needs a column: try --label shop, with --top 5.")
    '`label` needs a column: try `label="shop"`, with `top=5`.'
    """
    return re.sub(_PIECE, _reworded, message)


def _reworded(piece: re.Match[str]) -> str:
    flag, value = piece["flag"], piece["value"]
    if flag is None:
        return piece[0]
    keyword = "from_" if flag == "from" else flag.replace("-", "_")
    if value is None:
        return f"`{keyword}=True`" if flag in _SWITCHES else f"`{keyword}`"
    is_literal = re.fullmatch(r'[\d.]+|".*"', value)
    return f"`{keyword}={value}`" if is_literal else f'`{keyword}="{value}"`'
