import csv
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import eddyline as ed

LEARN = ("--label", "bought", "--time", "time", "--label-time", "known_at")


def test_learn_show_predict_and_merge_work_together(eddyline, clicks):
    learned = eddyline("learn", clicks, *LEARN, "--budget", "64KB", "--out", "a.eddy", "--json")
    assert learned.json["model"]["kind"] == "auto" and learned.json["model"]["bytes"] <= 64 * 1024
    assert (
        learned.json["progressive"]["log_loss"] < learned.json["progressive"]["baseline_log_loss"]
    )
    assert "left out as an id: visit" in learned.err
    assert eddyline("show", "a.eddy", "--json").json["top_features"] == learned.json["top_features"]
    assert eddyline("learn", clicks, "--from", "a.eddy", "--out", "b.eddy").status == 0
    assert eddyline("merge", "a.eddy", "b.eddy", "--out", "c.eddy").status == 0
    assert (
        eddyline("predict", "c.eddy", clicks, "--keep", "visit", "--out", "p.parquet").status == 0
    )
    predicted = pq.read_table("p.parquet")
    assert predicted.schema.names == ["visit", "prediction", "probability"]
    assert predicted["visit"].to_pylist() == [str(n) for n in range(learned.json["rows"])]


def test_the_python_function_gives_what_json_prints(eddyline, clicks):
    printed = eddyline("learn", clicks, *LEARN, "--json").json
    assert printed == ed.learn(clicks, label="bought", time="time", label_time="known_at").to_dict()


def test_a_file_out_of_time_order_gives_the_result_of_the_sorted_file(eddyline):
    lines = [
        f"2024-01-01T{n // 60:02}:{n % 60:02},{'ab'[n % 3 == 0]},{n % 3 == 0}" for n in range(900)
    ]
    Path("sorted.csv").write_text("\n".join(["at,x,y", *lines]))
    Path("mixed.csv").write_text("\n".join(["at,x,y", *lines[::-2], *lines[::2]]))
    options = ("--label", "y", "--time", "at", "--label-delay", "10m", "--json")
    assert (
        eddyline("learn", "mixed.csv", *options).json
        == eddyline("learn", "sorted.csv", *options).json
    )


def test_skipped_rows_are_counted_and_reported(eddyline):
    Path("rows.csv").write_text("x,y\n" + "a,1\nb,0\n" * 20 + "a,1,extra\n")
    outcome = eddyline("learn", "rows.csv", "--label", "y", "--json")
    assert (outcome.json["rows"], outcome.json["skipped_rows"]) == (40, 1)
    assert "42" in outcome.err


def test_a_threshold_moves_the_cut(eddyline):
    Path("rows.csv").write_text("x,y\n" + "a,yes\na,no\na,no\na,no\n" * 100)
    eddyline("learn", "rows.csv", "--label", "y", "--out", "m.eddy")
    cuts = (
        eddyline("predict", "m.eddy", "rows.csv", *cut).out for cut in ((), ("--threshold", "0.1"))
    )
    assert [next(csv.DictReader(out.splitlines()))["prediction"] for out in cuts] == ["no", "yes"]


def test_hostile_values_stay_text(eddyline):
    Path("rows.csv").write_text("=x,n,y\n" + "=1+1,-5,1\n[/bold]\x1b[2J,-5,0\n" * 50)
    shown = eddyline("learn", "rows.csv", "--label", "y", "--out", "m.eddy").out
    assert "=x=[/bold]\\x1b[2J" in shown and "\x1b" not in shown
    header, first, *_ = csv.reader(
        eddyline("predict", "m.eddy", "rows.csv", "--keep", "=x", "--keep", "n").out.splitlines()
    )
    assert (header[0], first[:2]) == ("'=x", ["'=1+1", "-5"])


@pytest.mark.parametrize("command", ["learn", "run"])
@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (None, ("--label", "y"), "rows.csv"),
        ("", ("--label", "y"), "empty"),
        ("x,y\n", ("--label", "y"), "no rows"),
        ("x,bought\na,1\nb,0\n", ("--label", "bougth"), 'Did you mean "bought"?'),
        ("x,y\na,1\nb,0\n", (), "--label"),
        ("x,y\na,1\nb,0\n", ("--label", "y", "--features", "z"), 'No column "z"'),
        ("x,y\na,1\nb,1\n", ("--label", "y"), "only one class"),
        ("x,y\na,1\nb,2\n", ("--label", "y > 5"), "only one class"),
        ("x,y\na,\nb,\n", ("--label", "y"), "No row has a value"),
        ("x,y\na,1\nb,0\n", ("--label", "y", "--label-delay", "6h"), "needs --time"),
        ("x,y\na,1\nb,0\n", ("--label", "y", "--budget", "lots"), "not a size"),
        ("x,y\na,1\nb,0\n", ("--label", "y", "--model", "forest"), 'No model "forest"'),
        ("x,y\na,1\nb,0\n", ("--label", "y", "--from", "rows.csv"), "isn't an .eddy file"),
        ("x,y\na,1\nb,0\n", ("--label", "y", "--labl", "y"), "--labl"),
    ],
)
def test_bad_input_gets_one_message_and_overwrites_nothing(
    eddyline, command, content, options, message
):
    if content is not None:
        Path("rows.csv").write_text(content)
    ed.Model("precious").save("kept.eddy")
    out = "kept.eddy" if command == "learn" else "folder"
    outcome = eddyline(command, "rows.csv", *options, "--out", out)
    assert (outcome.status, outcome.out) == (2, "")
    assert outcome.err.count("Error:") == 1 and message in outcome.err.splitlines()[-1]
    assert ed.load("kept.eddy").labels.label == "precious" and not Path("folder").exists()


def test_an_output_may_not_replace_an_input(eddyline):
    Path("rows.csv").write_text("x,y\na,1\nb,0\n")
    assert eddyline("learn", "rows.csv", "--label", "y", "--out", "./rows.csv").status == 2
    assert Path("rows.csv").read_text().startswith("x,y")


def test_two_processes_give_the_same_bytes_from_a_file_and_a_pipe(eddyline, clicks):
    eddyline("learn", clicks, *LEARN, "--out", "file.eddy")
    command = [sys.executable, "-m", "eddyline", "learn", "-", *LEARN, "--out", "pipe.eddy"]
    subprocess.run(command, input=clicks.read_bytes(), check=True, capture_output=True)
    assert Path("pipe.eddy").read_bytes() == Path("file.eddy").read_bytes()


def test_help_imports_nothing_heavy():
    code = (
        "import sys; from eddyline.cli.app import execute; execute(['--help']); print(*sys.modules)"
    )
    printed = subprocess.run(
        [sys.executable, "-c", code], check=True, capture_output=True, text=True
    )
    assert "demo" in printed.stdout
    assert not {"numpy", "numba", "pyarrow"} & set(printed.stdout.split())
