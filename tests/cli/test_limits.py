from pathlib import Path

import pytest

WIDE = ",".join(f"c{n}" for n in range(12_000)) + ",y\n" + ("1," * 12_000 + "1\n") * 3
CLASSES = "x,y\n" + "".join(f"1.5,class {n}\n" for n in range(5000))
SPARSE = "at,x\n" + "".join(f"2025-01-{1 + n // 24:02} {n % 24:02}:00,1.5\n" for n in range(400))


@pytest.mark.parametrize(
    ("content", "command", "message"),
    [
        (WIDE, ("learn", "--label", "y"), "more than 10,000 columns"),
        (CLASSES, ("learn", "--label", "y", "--budget", "16MB"), "its own value"),
        (SPARSE, ("monitor", "--time", "at", "--window", "1s"), "one window in"),
    ],
    ids=["columns", "classes", "windows"],
)
def test_input_past_a_limit_is_refused_before_any_learning(eddyline, content, command, message):
    Path("rows.csv").write_text(content)
    outcome = eddyline(command[0], "rows.csv", *command[1:])
    assert outcome.status == 2 and message in outcome.err
