"""The model's figures in plain words."""

from eddyline.base.metric_names import METRIC_NAMES, SHARES
from eddyline.drift.incidents.records import Harm


def shown(metric: str, value: float) -> str:
    """
    >>> shown("error", 0.0523), shown("loss_ratio", 1.9), shown("auc", 0.9712), shown("mae", 1234.5)
    ('5.2%', '190%', '0.971', '1,234')
    """
    if metric in SHARES:
        return f"{value:.{1 if abs(value) < 0.1 or metric == 'error' else 0}%}"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"


def movement(metric: str, before: float, after: float) -> str:
    """
    >>> movement("auc", 0.92, 0.48)
    'fell from 0.92 to 0.48'
    """
    verb = "rose" if after > before else "fell"
    return f"{verb} from {shown(metric, before)} to {shown(metric, after)}"


def change(metric: str, before: float, after: float) -> str:
    """
    >>> change("loss_ratio", 0.51, 1.9)
    "loss rose from 51% to 190% of the base rate's"
    """
    if metric == "loss_ratio":
        return f"loss {movement(metric, before, after)} of the base rate's"
    return f"{METRIC_NAMES[metric]} {movement(metric, before, after)}"


def cost(harm: Harm) -> str:
    return change(harm.metric, harm.before, harm.during)


def standing(metric: str, value: float) -> str:
    """
    >>> standing("loss_ratio", 0.51), standing("auc", 0.9)
    ("loss is 51% of the base rate's", 'AUC is 0.9')
    """
    if metric == "loss_ratio":
        return f"loss is {shown(metric, value)} of the base rate's"
    return f"{METRIC_NAMES[metric]} is {shown(metric, value)}"
