"""Showing a function's `**options` in `help()`, as if each were written in its signature."""

import ast
import functools
import inspect
import re
import sys
from collections.abc import Callable
from dataclasses import Field, fields
from itertools import pairwise
from typing import Any, TypeVar, get_args

from eddyline.base.flags import as_keywords
from eddyline.base.options import Columns, Labels, Learning, Options, Reading, Running, Watching

F = TypeVar("F", bound=Callable[..., Any])

_GROUPS = (Labels, Columns, Learning, Watching, Reading, Running)
#: Where a docstring's list of parameters ends: at the heading of the next section.
_NEXT_SECTION = re.compile(r"\n\n(?=(?!Parameters)\w[\w ]*\n-{3,}\n)|\Z")


def with_options_shown(function: F) -> F:
    """For a function or class that takes `**options: Unpack[…]` of a class in `keywords`."""
    signature = inspect.signature(function)
    *named, options = signature.parameters.values()
    [keywords] = get_args(options.annotation)
    taken = [
        (field, descriptions(group)[field.name])
        for group in _GROUPS
        for field in fields(group)
        if field.name in keywords.__optional_keys__
    ]
    shown = signature.replace(parameters=named + [_parameter(field) for field, _ in taken])
    function.__signature__ = shown  # type: ignore[attr-defined]
    function.__doc__ = _with_parameters(function, {field.name: text for field, text in taken})
    return function


@functools.cache
def descriptions(group: type[Options]) -> dict[str, str]:
    """The docstring under each field, with keywords in place of flags. Python doesn't keep them."""
    module = ast.parse(inspect.getsource(sys.modules[group.__module__]))
    [body] = (node.body for node in module.body if getattr(node, "name", "") == group.__name__)  # type: ignore[attr-defined]
    found = {}
    for pair in pairwise(body):
        match pair:
            case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(ast.Constant(str(text))):
                found[name] = as_keywords(inspect.cleandoc(text))
    return found


def _parameter(field: Field[Any]) -> inspect.Parameter:
    return inspect.Parameter(field.name, inspect.Parameter.KEYWORD_ONLY, default=field.default)


def _with_parameters(function: Callable[..., Any], described: dict[str, str]) -> str:
    text = inspect.cleandoc(function.__doc__ or "")
    entries = "".join(
        f"\n{name}\n    " + words.replace("\n", "\n    ") for name, words in described.items()
    )
    heading = "" if "\nParameters\n" in text else "\n\nParameters\n----------"
    return _NEXT_SECTION.sub(lambda end: heading + entries + end[0], text, count=1)
