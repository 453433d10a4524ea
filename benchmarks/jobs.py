"""The command lines that several benchmarks time."""

import json
import sys
from pathlib import Path

from benchmarks.inputs import FEATURES
from benchmarks.measure import EDDYLINE, WORK, Command, Cost

#: The model without the features that it finds for itself, as its peers are.
PLAIN = ("--history", "none", "--cross", "none")
_FOLDER = ("--time", "time", "--out", WORK / "out", "--restart")

_READ = """
import sys, pyarrow, pyarrow.csv as csv
names = sys.argv[2].split(",")
types = dict.fromkeys(names, pyarrow.string())
options = csv.ConvertOptions(include_columns=names, column_types=types)
print(sum(map(len, csv.open_csv(sys.argv[1], convert_options=options))))
"""


def learn(path: Path, *more: str, features: str = FEATURES) -> Command:
    return EDDYLINE, "learn", path, "--label", "late", "--features", features, "--json", *more


def run(path: Path, *more: str, features: str = FEATURES) -> Command:
    options = ("--label", "late", "--label-delay", "6h", "--features", features, "--json")
    return EDDYLINE, "run", path, *options, *_FOLDER, *more


def monitor(path: Path, window: str = "1d") -> Command:
    return EDDYLINE, "monitor", path, "--window", window, "--features", FEATURES, "--json", *_FOLDER


def read(path: Path, also: str, features: str = FEATURES) -> Command:
    """The floor: Arrow only splits the cells of the columns that are used."""
    return sys.executable, "-c", _READ, path, f"{features},{also}"


def log_loss(name: str, cost: Cost) -> str:
    """From our JSON, or from the one number that a peer prints."""
    if "floor" in name:
        return ""
    found = json.loads(cost.output)
    return f"{found['progressive']['log_loss'] if isinstance(found, dict) else found:.3f}"
