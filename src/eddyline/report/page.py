"""The shell that every page shares: one offline file, with its style and plotly.js inside.

A template extends `base.html` and draws with `{{ chart(traces, layout) }}`, in plotly's own terms
but as plain dicts. Importing plotly's Python figures would take longer than the rest of a report.
"""

import html
import json
import math
import re
from collections.abc import Iterator, Sequence
from datetime import date
from functools import cache
from importlib.util import find_spec
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, FileSystemBytecodeCache, PackageLoader, StrictUndefined
from markupsafe import Markup

from eddyline.base.files import REPORT_FILE, PathLike, replacing
from eddyline.base.kernel_cache import cache_root

# The same colours as in templates/style.css. templates/charts.js has their dark forms.
INK = "#1c2733"
MUTED = "#66727f"
FAINT = "#b4bdc6"
WHITE = "#ffffff"
BLUE = "#2563a8"
GREEN = "#2e7d5b"
AMBER = "#c98a1b"
RED = "#c2413a"
VIOLET = "#7a5bb0"
PALETTE = (BLUE, AMBER, GREEN, VIOLET, RED, "#2a9aa8", "#8a6d4b", MUTED)

Spec = dict[str, Any]  # a plotly trace or layout


class Plain(list[Any]):
    """Numbers, None and our own dates, which a chart takes as they are."""


def render_page(template: str, **context: Any) -> str:
    return _environment().get_template(template).render(context)


def write_page(path: PathLike, template: str, **context: Any) -> None:
    """Write the page piece by piece, so that it is never held in memory whole."""
    with replacing(path, REPORT_FILE) as draft, draft.open("w", encoding="utf-8") as page:
        page.writelines(_environment().get_template(template).generate(context))


def chart(traces: list[Spec], layout: Spec | None = None, *, alt: str, height: int = 300) -> Markup:
    """A chart that is drawn when it scrolls into view. `alt` says in words what it shows.

    Plotly reads labels and hovers as a kind of HTML, so every string is escaped for it, except
    `Markup` and the values of keys such as `hovertemplate`. Keep users' text out of those keys,
    and refer to it instead, as in `%{text}`.
    """
    figure = _plain({"data": traces, "layout": layout or {}})
    text = json.dumps(figure, separators=(",", ":"), allow_nan=False)
    text = text.replace("<", "\\u003c").replace("&", "\\u0026")
    return Markup(
        '<div class="chart" role="img" aria-label="{}" style="height:{}px">'
        '<script type="application/json">{}</script></div>'
    ).format(alt, height, Markup(text))


def number(value: float | None) -> str:
    """A figure for a table or a sentence.

    >>> [number(value) for value in (1234567, 0.51234, 1234.5, 0.0000123, None)]
    ['1,234,567', '0.512', '1,234', '1.23e-05', '–']
    """
    if value is None or math.isnan(value):
        return "–"
    if isinstance(value, int | np.integer) or 100 <= abs(value) < 1e12:
        return f"{value:,.0f}"
    return f"{value:#.3g}" if value else "0"


def clipped(text: str, longest: int) -> str:
    return text if len(text) <= longest else f"{text[: longest - 1]}…"


def with_code(text: str) -> Markup:
    """A sentence with what it has in backticks set as code."""
    pieces = enumerate(text.split("`"))
    code = Markup("<code>{}</code>")
    return Markup().join(code.format(piece) if n % 2 else piece for n, piece in pieces)


def told_apart(names: Sequence[str], longest: int) -> list[str]:
    """Short labels, which differ where the names do.

    >>> told_apart(["example.org/shop/cart", "example.org/shop/bag", "home"], 12)
    ['exa…cart', 'exa…bag', 'home']
    """
    labels = []
    for name in names:
        label = clipped(name, longest)
        alike = [other for other in names if other != name and clipped(other, longest) == label]
        if alike:
            shared = max(_shared_letters(name, other) for other in alike)
            start = min(shared, len(name) - 1)
            if word := re.search(r"\w{1,4}$", name[:start]):  # a short word is kept whole
                start = word.start()
            label = clipped(f"{name[: longest // 4]}…{name[start:]}", longest)
        labels.append(label)
    repeated = {label for label in labels if labels.count(label) > 1}
    return [f"{label} ({n})" if label in repeated else label for n, label in enumerate(labels, 1)]


def rounded(values: np.ndarray, digits: int = 4) -> Plain:
    """To so many significant digits, which keeps a page small."""
    return Plain(float(f"{v:.{digits}g}") if math.isfinite(v) else None for v in values.tolist())


def _shared_letters(name: str, other: str) -> int:
    return next(n for n, (ours, theirs) in enumerate(zip_longest(name, other)) if ours != theirs)


def _plain(value: Any) -> Any:
    match value:
        case Plain():
            return value
        case Markup():
            return str(value)
        case str():
            return html.escape(value, quote=False)
        case dict():
            return {
                key: item if key.endswith("template") else _plain(item)
                for key, item in value.items()
            }
        case list() | tuple() | range():
            return [_plain(item) for item in value]
        case np.ndarray() | np.generic():
            return _plain(value.tolist())
        case date():
            return value.isoformat()
        case float() if not math.isfinite(value):
            return None
    return value


def _plotly_script() -> Iterator[Markup]:
    package = find_spec("plotly")
    assert package is not None and package.origin is not None
    path = Path(package.origin).parent / "package_data" / "plotly.min.js"
    with path.open(encoding="utf-8") as script:
        while piece := script.read(1 << 16):
            yield Markup(piece)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("eddyline.report"),
        bytecode_cache=FileSystemBytecodeCache(str(cache_root())),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(chart=chart, plotly_script=_plotly_script)
    environment.filters.update(
        number=number, clipped=clipped, told_apart=told_apart, with_code=with_code
    )
    return environment
