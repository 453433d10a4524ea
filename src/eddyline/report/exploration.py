"""The page that `explore --report` writes."""

import numpy as np

from eddyline.base.files import PathLike
from eddyline.bet.explorer import Category, Correlations, Number
from eddyline.bet.explorer.overview import Overview
from eddyline.report.page import BLUE, RED, WHITE, Spec, told_apart, write_page

#: The heat map shows at most this many numbers: those most correlated with another.
MAPPED = 40
#: Up to this many, its cells hold their figures, which then fit on a phone.
_MOST_WITH_FIGURES = 6
_LABEL_LENGTH = 14


def write_exploration(
    path: PathLike, overview: Overview, source: str, rows: int, left_out: dict[str, str]
) -> None:
    columns = overview.columns.items()
    order = _arranged(overview.correlations)
    write_page(
        path,
        "exploration.html",
        source=source,
        rows=rows,
        left_out=left_out,
        label=overview.label,
        associations=overview.associations,
        numbers={name: found for name, found in columns if isinstance(found, Number)},
        categories={name: found for name, found in columns if isinstance(found, Category)},
        distinct=overview.distinct,
        spreads=overview.spreads,
        pairs=overview.strongest_pairs(10),
        heat_map=_heat_map(overview.correlations, order) if len(order) > 1 else None,
    )


def _arranged(pairs: Correlations) -> np.ndarray:
    """The numbers to map, clustered so that those that move together lie side by side."""
    from scipy.cluster.hierarchy import leaves_list, linkage

    likeness = np.nan_to_num(np.abs(pairs.correlation))
    varying = np.flatnonzero(likeness.diagonal())
    np.fill_diagonal(likeness, 0)
    strongest = likeness.max(axis=1, initial=0)[varying]
    chosen = np.sort(varying[np.argsort(-strongest, kind="stable")[:MAPPED]])
    if len(chosen) < 3:
        return chosen
    distances = 1 - likeness[np.ix_(chosen, chosen)][np.triu_indices(len(chosen), 1)]
    return chosen[leaves_list(linkage(distances, "average", optimal_ordering=True))]


def _heat_map(pairs: Correlations, order: np.ndarray) -> Spec:
    cells = np.ix_(order, order)
    names = told_apart([pairs.names[index] for index in order], _LABEL_LENGTH)
    return {
        "type": "heatmap",
        "x": names,
        "y": names,
        "z": pairs.correlation[cells].round(4),
        "customdata": np.dstack([pairs.count[cells], pairs.p_value[cells]]),
        "zmin": -1,
        "zmax": 1,
        "colorscale": [[0, RED], [0.5, WHITE], [1, BLUE]],
        "colorbar": {"thickness": 10, "outlinewidth": 0},
        "xgap": 1,
        "ygap": 1,
        "texttemplate": "%{z:.2f}" if len(order) <= _MOST_WITH_FIGURES else "",
        "hovertemplate": "%{y} and %{x}<br>correlation %{z:.3f}, p = %{customdata[1]:.2g}"
        "<br>%{customdata[0]:,} rows<extra></extra>",
    }
