"""How results look in a notebook. Only inline styles are used, since the page isn't ours."""

from html import escape
from typing import Any

_MOST_ENTRIES = 12
_LONGEST = 200
_CELL = 'style="text-align:left;vertical-align:top"'


def facts_html(title: str, facts: dict[str, Any]) -> str:
    """JSON values as nested tables, with long lists cut short."""
    return f"<div><b>{escape(title)}</b>{_html(facts, most=len(facts))}</div>"


def framed(page: str) -> str:
    """A whole page, kept apart from the notebook's styles and scripts."""
    style = "width:100%;height:820px;border:0"
    return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{escape(page)}"></iframe>'


def brief(value: Any) -> str:
    """
    >>> brief(336776), brief(0.49871), brief("auto")
    ('336,776', '0.4987', 'auto')
    """
    if isinstance(value, int | float) and not isinstance(value, bool):
        return f"{value:,.0f}" if isinstance(value, int) or abs(value) >= 1e4 else f"{value:.4g}"
    text = "–" if value is None else str(value)
    return text if len(text) <= _LONGEST else f"{text[:_LONGEST]}…"


def _html(value: Any, most: int = _MOST_ENTRIES) -> str:
    if not isinstance(value, dict | list):
        return escape(brief(value))
    more = f" … and {len(value) - most:,} more" if len(value) > most else ""
    if isinstance(value, dict):
        entries = list(value.items())[:most]
        rows = [_cells("th", [key]) + _cells("td", [item]) for key, item in entries]
    elif value and all(isinstance(item, dict) for item in value):
        rows = [_cells("th", value[0])]
        rows += [_cells("td", map(item.get, value[0])) for item in value[:most]]
    else:
        separator = "<br>" if value and isinstance(value[0], list) else ", "
        return separator.join(map(_html, value[:most])) + more
    return f"<table>{''.join(f'<tr>{row}</tr>' for row in rows)}</table>{more}"


def _cells(tag: str, values: Any) -> str:
    return "".join(f"<{tag} {_CELL}>{_html(value)}</{tag}>" for value in values)
