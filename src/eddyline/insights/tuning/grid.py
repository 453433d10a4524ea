"""The settings to try. They reach a model as `--set` would bring them."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import product
from typing import Any

from eddyline.base.errors import InputError
from eddyline.base.options import Learning, split_names
from eddyline.models.catalog import MODELS, parse_setting

MAX_CANDIDATES = 10_000

Grid = dict[str, list[Any]]
Candidate = dict[str, Any]

_DESCENT = ("learning_rate=0.01,0.03,0.1,0.3,1", "l2=1e-7,1e-5,1e-3")
_ALPHAS = "alpha=none,0.001,0.01,0.1,1"
_COSTS = "C=none,1e-4,0.01,1,100"
_DEFAULTS = {
    "knn": (
        "features=all,0.5,0.25",
        "metric=euclidean,manhattan,cosine",
        "weights=uniform,distance",
        "k=1,3,5,7,11,15,21,31,51",
    ),
    "mlp": ("hidden=32,128,(128,64)", "learning_rate=0.002,0.005,0.015", "dropout=0,0.2"),
    "auto": ("budget=32KB,128KB,512KB,2MB",),
    "awm": (*_DESCENT, "adaptive=false,true"),
    # `none` is a table model's own choice, which doesn't depend on the data's units.
    "ridge": ("alpha=none,0.01,1,100,1e4", "floor=true"),
    "svm": (_COSTS,),
    "svr": (_COSTS, "floor=true"),
    "lasso": (_ALPHAS, "floor=true"),
    "elastic-net": (_ALPHAS, "l1_ratio=0.2,0.5,0.8", "floor=true"),
    "qda": ("shrinkage=none,0.1,0.3,0.6,0.9",),
    "multinomial-nb": ("alpha=0.01,0.1,1,10",),
}


def parse_grid(given: str | Iterable[str] | Mapping[str, Any]) -> Grid:
    """
    >>> parse_grid(["learning-rate=0.1, 1", "hidden=8,(8,4)"])
    {'learning_rate': [0.1, 1], 'hidden': [8, (8, 4)]}
    >>> parse_grid({"k": range(1, 3), "metric": "cosine"})
    {'k': [1, 2], 'metric': ['cosine']}
    """
    if isinstance(given, Mapping):
        given = [f"{name}={_typed(values)}" for name, values in given.items()]
    grid: Grid = {}
    for axis in split_names(given):
        name, _, listed = axis.partition("=")
        texts = re.findall(r"(?:[(\[{][^)\]}]*[)\]}]|[^,])+", listed)  # commas outside brackets
        if not name.strip() or not texts or not all(map(str.strip, texts)):
            raise InputError(f'--grid takes name=value,value, as in k=1,3,5, not "{axis}".')
        values = [parse_setting(f"{name}={text}")[1] for text in texts]
        grid[_name(name)] = grid.get(_name(name), []) + values
    return grid


def default_grid(learning: Learning) -> Grid:
    """The usual axes of a model, less those that `--set` and `--budget` have fixed."""
    kind, _ = MODELS[learning.model]
    axes = _DEFAULTS.get(learning.model, () if kind == "table-model" else _DESCENT)
    fixed = {_name(setting) for setting in learning.set} | {learning.budget and "budget"}
    return {name: values for name, values in parse_grid(axes).items() if name not in fixed}


def candidates(grid: Grid) -> list[Candidate]:
    if (count := math.prod(map(len, grid.values()))) > MAX_CANDIDATES:
        raise InputError(f"The grid has {count:,} settings. Cut it to {MAX_CANDIDATES:,} or fewer.")
    return [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]


def applied(learning: Learning, candidate: Candidate) -> Learning:
    kept = [setting for setting in learning.set if _name(setting) not in candidate]
    chosen = [f"{name}={value}" for name, value in candidate.items() if name != "budget"]
    return replace(learning, set=(*kept, *chosen), budget=candidate.get("budget", learning.budget))


def _name(setting: str) -> str:
    return setting.partition("=")[0].strip().replace("-", "_")


def _typed(values: Any) -> str:
    several = isinstance(values, Iterable) and not isinstance(values, str)
    return ",".join(map(str, values)) if several else str(values)
