"""Values and users' names as C."""

import re
import unicodedata
from collections.abc import Iterable

import numpy as np

#: C99 promises strings of 4,095 characters, and no name needs this many.
_LONGEST = 500


def text(value: str) -> str:
    """A string literal, which is also harmless inside a comment.

    >>> print(text('*/ "é"??/'))
    "\\052/ \\042\\303\\251\\042\\077\\077/"
    """
    plain = re.compile(r"[\w !#%&'()+,\-./:;<=>\[\]^{|}~]", re.ASCII).fullmatch
    encoded = value[:_LONGEST].encode(errors="replace")
    return '"' + "".join(chr(b) if plain(chr(b)) else f"\\{b:03o}" for b in encoded) + '"'


def identifier(name: str) -> str:
    """Lower-case letters, digits and underscores. It may be empty, or begin with a digit.

    >>> identifier("Prix (€) d'été")
    'prix_d_ete'
    """
    letters = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    return "_".join(re.findall("[a-z0-9]+", letters.lower()))[:48]


def double(value: float) -> str:
    return repr(float(value))


def float32(value: float) -> str:
    return f"{np.float32(value)!s}f" if value else "0"


def unsigned(value: int) -> str:
    return f"{value}u"


def entry(values: Iterable[float]) -> str:
    return "{" + ",".join(map(float32, values)) + "}"


def listed(items: Iterable[str]) -> str:
    """The body of an initialiser, in lines of about 100 characters."""
    lines: list[list[str]] = []
    width = 100
    for item in items:
        if width + len(item) > 90:
            lines.append([])
            width = 0
        lines[-1].append(item)
        width += len(item) + 2
    return ",\n        ".join(map(", ".join, lines))
