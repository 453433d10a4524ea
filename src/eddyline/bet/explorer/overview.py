"""Everything that the explorer has to say of a table, at once."""

from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from eddyline.base.columns import as_numbers
from eddyline.bet.explorer.association import Association, rank_columns
from eddyline.bet.explorer.pairs import Correlations, correlations
from eddyline.bet.explorer.spread import Spread
from eddyline.bet.explorer.univariate import Category, Number, as_count, count_values, summarize
from eddyline.bet.table import ElementsTable

#: With more numbers than this, `to_dict` leaves out the whole matrices.
MATRIX_COLUMNS = 200


@dataclass(frozen=True)
class Overview:
    label: str | None
    columns: dict[str, Number | Category]
    correlations: Correlations
    associations: list[Association]
    #: For each number, where the rows were read. A table alone doesn't hold these.
    spreads: dict[str, Spread]
    #: How many values each category has, where that is known.
    distinct: dict[str, int]

    @classmethod
    def of(
        cls,
        table: ElementsTable,
        label: str | None = None,
        spreads: dict[str, Spread] | None = None,
        distinct: dict[str, int] | None = None,
    ) -> Self:
        columns = {
            name: count_values(table, name) if is_category else summarize(table, name)
            for name, is_category in table.columns.items()
        }
        associations = rank_columns(table, label) if label else []
        whole = {
            name: len(found.counts)
            for name, found in columns.items()
            if isinstance(found, Category) and not found.other
        }
        known = (distinct or {}) | whole
        return cls(label, columns, correlations(table), associations, spreads or {}, known)

    def strongest_pairs(self, count: int) -> list[dict[str, Any]]:
        pairs = self.correlations
        left, right = np.nonzero(np.triu(np.isfinite(pairs.correlation), 1))
        best = np.argsort(-np.abs(pairs.correlation[left, right]), kind="stable")[:count]
        p_values = pairs.p_value
        return [
            {
                "left": pairs.names[i],
                "right": pairs.names[j],
                "count": as_count(pairs.count[i, j]),
                "covariance": pairs.covariance[i, j],
                "correlation": pairs.correlation[i, j],
                "p_value": p_values[i, j],
            }
            for i, j in zip(left[best], right[best], strict=True)
        ]

    def to_dict(self, top: int) -> dict[str, Any]:
        """With at most `top` pairs, and as many values of each category."""
        pairs = self.correlations
        matrices = {**vars(pairs), "p_value": pairs.p_value}
        return {
            "label": self.label,
            "columns": {
                name: _column(found, top, self.distinct.get(name)) | _spread(self.spreads.get(name))
                for name, found in self.columns.items()
            },
            "strongest_pairs": self.strongest_pairs(top),
            "associations": [asdict(association) for association in self.associations],
            "correlations": matrices if len(pairs.names) <= MATRIX_COLUMNS else None,
        }


def _spread(spread: Spread | None) -> dict[str, Any]:
    if spread is None:
        return {}
    facts = asdict(spread)
    facts["histogram"] = {"edges": facts.pop("edges"), "counts": facts.pop("counts")}
    return facts


def _column(found: Number | Category, top: int, distinct: int | None) -> dict[str, Any]:
    if isinstance(found, Number):
        names = ("count", "missing", "mean", "variance", "std", "variation", "skewness", "kurtosis")
        return {"role": "number", **{name: getattr(found, name) for name in names}}
    mean = variance = np.nan
    if found.count > 1 and not found.other:  # classes such as 0 and 1 still have a mean
        values = as_numbers(list(found.counts))
        counts = np.array(list(found.counts.values()))
        mean = values @ counts / found.count
        variance = (values - mean) ** 2 @ counts / (found.count - 1)
    return {
        "role": "category",
        "count": found.count,
        "missing": found.missing,
        "mean": mean,
        "variance": variance,
        "distinct": distinct,
        "counted_apart": len(found.counts),
        "other": found.other,
        "top_values": dict(list(found.counts.items())[:top]),
    }
