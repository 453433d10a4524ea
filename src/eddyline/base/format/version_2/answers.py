"""Tables, neighbours and networks."""

from eddyline.base.format.trees import Arrays, Tree, summaries


def update(tree: Tree, arrays: Arrays) -> None:
    for table in summaries(tree, "elements-table"):
        _update_table(table, arrays)
    for learner in summaries(tree, "table-model", "knn"):
        learner.update(ancestors=[], branched=False)
    for learner in summaries(tree, "table-model"):
        learner.update(added_table=None, floor=False, negative_rows=0)
    for learner in summaries(tree, "knn"):
        learner["inherited"] = 0
    for learner in summaries(tree, "mlp"):
        learner["floor"] = {"holds": False}


def _update_table(table: Tree, arrays: Arrays) -> None:
    """Version 1 kept a category's first values, and didn't set incomplete rows apart."""
    size = table["settings"]["max_categories"]
    table["cap"] = {"size": size, "fixed": [], "partial": [], "contenders": []}
    table["cell_rules"] = []
    terms = table["ledger"]["terms"]
    as_spelled: Tree = {"fold_case": False, "flag": False, "numeric": False, "widen": False}
    as_spelled["missing"] = []
    terms["rules"] = [[name, as_spelled] for name, is_category in table["columns"] if is_category]
    parts = [sums for _, sums in table["ledger"]["parts"]]
    weights = [float(arrays[sums["matrix"]["high"]["array"]][1, 1]) for sums in parts]
    for sums, weight in zip(parts, weights, strict=True):
        sums["rows"] = round(table["rows"] * weight / (sum(weights) or 1))
    had_gaps = any(term["form"] == "missing" for term in terms["listed"])
    table["ledger"]["incomplete"] = None if had_gaps else {"sums": []}
