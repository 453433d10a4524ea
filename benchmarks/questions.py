"""`explain`, `compare` and `pmi` against exact answers, which pandas and a Counter work out."""

import gzip
import json
import re
from collections import Counter
from itertools import pairwise

import numpy as np
import pandas as pd

import eddyline
from benchmarks.measure import DATA, EDDYLINE, print_table, process_cost

FLIGHT_COLUMNS = ["carrier", "origin", "dest", "tailnum", "flight", "hour", "distance"]
BUDGETS = ("8KB", "32KB", "256KB")


def explain_flights():
    path = DATA / "nycflights13/flights.parquet"
    flights = pd.read_parquet(path).dropna(subset="arr_delay")
    late, values = flights.arr_delay > 120, flights[FLIGHT_COLUMNS].astype(str)

    def risk(marked, rows):
        return marked / rows / ((late.sum() - marked) / (len(late) - rows))

    def risk_of(name):
        conditions = [
            values[part.split("=")[0]] == part.split("=")[1] for part in name.split(" & ")
        ]
        rows = np.all(conditions, axis=0)
        return risk(late[rows].sum(), rows.sum())

    counts = pd.concat(
        late.groupby(f"{name}=" + values[name]).agg(["sum", "size"]) for name in FLIGHT_COLUMNS
    ).query("size >= 200")
    best = set(risk(counts["sum"], counts["size"]).nlargest(100).index)
    columns = {"features": FLIGHT_COLUMNS, "categorical": FLIGHT_COLUMNS}
    for budget in BUDGETS:
        found = eddyline.explain(
            path, label="arr_delay > 120", top=100, budget=budget, **columns
        ).top_features
        exact = [risk_of(marker.name) for marker in found]
        yield (
            budget,
            f"{np.corrcoef([marker.relative_risk for marker in found], exact)[0, 1]:.3f}",
            f"{np.corrcoef([marker.weight for marker in found], np.log(exact))[0, 1]:.2f}",
            sum(marker.name in best for marker in found),
            sum(" & " in marker.name for marker in found),
        )


def compare_flows():
    flows = pd.read_parquet(DATA / "luflow/flows.parquet", columns=["day", "src_asn", "dest_port"])
    winter = flows.pop("day") > "2020-10"
    ports = ("dest_port=" + flows.dest_port.astype("Int64").astype(str)).where(
        flows.dest_port.notna(), "dest_port is missing"
    )
    counts = pd.crosstab("src_asn=" + flows.src_asn.astype(str) + " & " + ports, winter)
    shares = counts / counts.sum()
    fivefold = shares.max(axis=1) >= 5 * shares.min(axis=1)
    wanted = set(counts.index[fivefold & (counts.sum(axis=1) >= 50)])
    options = {"cross": "src_asn:dest_port", "top": 256}
    for budget in ("4KB", *BUDGETS[:2]):
        for method in ("awm", "count-min"):
            result = eddyline.compare(
                flows[~winter], flows[winter], budget=budget, method=method, **options
            )
            names = [difference.name for difference in result.top_features]
            found = len(wanted.intersection(names))
            yield (
                budget,
                method,
                f"{found} of {len(wanted)} ({found / len(wanted):.1%})",
                f"{fivefold[names].sum()} of {len(names)}",
            )


def pmi_of_books():
    path, words, pairs = DATA / "classic_books/books.txt.gz", Counter(), Counter()
    runs = {}
    for budget in ("256KB", "2MB"):
        options = ("--span", 1, "--min-count", 50, "--top", 100, "--budget", budget, "--json")
        runs[budget] = process_cost(EDDYLINE, "pmi", path, *options, repeats=1)
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        for tokens in (re.findall("[a-z0-9]+", line.lower()) for line in lines):
            words.update(tokens)
            pairs.update(pairwise(tokens))
    lifts = {(a, b): n / words[a] / words[b] for (a, b), n in pairs.items() if n >= 50}
    best = set(sorted(lifts, key=lifts.get)[-100:])
    for budget, cost in runs.items():
        result = json.loads(cost.output)
        found = sum((pair["left"], pair["right"]) in best for pair in result["pairs"])
        yield budget, found, f"{result['tokens'] / cost.cpu_seconds / 1e6:.2f}"


def main():
    print_table(
        ["explain", "Risk against exact", "Weight against log risk", "Of exact top 100", "Pairs"],
        explain_flights(),
    )
    print_table(["compare", "Sketch", "Fivefold items found", "Truly fivefold"], compare_flows())
    print_table(["pmi", "Of exact top 100", "Million tokens a CPU second"], pmi_of_books())


if __name__ == "__main__":
    main()
