"""Rewrite `eddyline/base/options/keywords.py` from the groups of options.

Run it as `./dev python -m docs.write_keywords`. A test fails while the module is out of date.
"""

import textwrap
from dataclasses import Field, fields
from pathlib import Path
from typing import Any, get_args

from eddyline.base.options import Columns, Labels, Learning, Names, Reading, Running, Watching
from eddyline.base.options.signatures import descriptions

MODULE = Path(__file__).parents[1] / "src" / "eddyline" / "base" / "options" / "keywords.py"
GROUPS = (Reading, Columns, Labels, Learning, Watching, Running)
#: Some functions take these as parameters of their own, or not at all, so they have other classes.
APART = {
    "Label": ("label",),
    "LateLabels": ("label_delay", "label_time", "label_timeout", "labels", "wait"),
    "Model": ("model",),
    "Seed": ("seed",),
}
#: What each kind of function takes.
TAKEN = {
    "SourceKeywords": "Reading",
    "TableKeywords": "Reading Columns",
    "ModelKeywords": "TableKeywords Labels Learning Seed",
    "LearnKeywords": "ModelKeywords Label LateLabels Model",
    "RehearseKeywords": "LearnKeywords Watching",
    "RunKeywords": "RehearseKeywords Running",
    "ProfileKeywords": "TableKeywords Labels Label LateLabels Watching",
    "MonitorKeywords": "ProfileKeywords Running",
    "DemoKeywords": "MonitorKeywords Learning Model",
    "ServeKeywords": "Watching Running",
}
HEAD = '''"""The options, for editors and type checkers. Written by docs/write_keywords.py."""

from collections.abc import Iterable
from datetime import timedelta
from os import PathLike
from typing import Any, Literal, TypedDict

#: As typed on the command line, or the Python value that it stands for.
Setting = str | float | timedelta | PathLike[str] | None
#: Such as "a,b" or ["a", "b"].
Listed = str | Iterable[str]
'''


def current_module() -> str:
    classes = []
    for group in GROUPS:
        left = {field.name: field for field in fields(group)}
        for name, keys in APART.items():
            if taken := [left.pop(key) for key in keys if key in left]:
                classes.append(_class(name, group, taken))
        classes.append(_class(group.__name__, group, list(left.values())))
    for name, parts in TAKEN.items():
        bases = ", ".join(part if part in TAKEN else f"_{part}" for part in parts.split())
        classes.append(f"class {name}({bases}):\n    pass\n")
    return "\n\n".join([HEAD, *classes])


def _class(name: str, group: Any, declared: list[Field[Any]]) -> str:
    lines = [f"class _{name}(TypedDict, total=False):"]
    for field in declared:
        lines.append(f"    {field.name}: {_accepted(field)}")
        described = f'"""{" ".join(descriptions(group)[field.name].split())}"""'
        lines += textwrap.wrap(described, 100, initial_indent="    ", subsequent_indent="    ")
    return "\n".join(lines) + "\n"


def _accepted(field: Field[Any]) -> str:
    if field.name in ("model", "positive"):  # an estimator, and a class of any type
        return "Any"
    if field.type == Names:
        return "Listed"
    if field.type == str | None:
        return "Setting"
    choices = [f'"{choice}"' for choice in get_args(field.type) if isinstance(choice, str)]
    if len(listed := ", ".join(choices)) > 70:
        return "Literal[\n" + "".join(f"        {choice},\n" for choice in choices) + "    ]"
    return f"Literal[{listed}]" if choices else getattr(field.type, "__name__", str(field.type))


if __name__ == "__main__":
    MODULE.write_text(current_module(), "utf-8")
