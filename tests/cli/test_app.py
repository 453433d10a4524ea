import os
import subprocess
import sys
from pathlib import Path

import pytest

from eddyline.cli.app import COMMANDS, build

NAMES = [name for commands in COMMANDS.values() for name in commands]
PROGRAM = [sys.executable, "-m", "eddyline"]


@pytest.mark.parametrize("name", NAMES)
def test_each_command_has_help_and_a_function_of_its_name(eddyline, name):
    import eddyline as library

    assert f"Example: eddyline {name}" in eddyline(name, "--help").out
    assert callable(getattr(library, name))


def test_the_version_and_completion_are_printed(eddyline):
    assert eddyline("--version").out.count(".") == 2
    assert "--label-delay" in build().generate_completion(shell="bash")


def test_options_come_from_a_file_unless_the_command_line_gives_them(eddyline, clicks):
    Path("shop.toml").write_text(
        'label = "bought"\nfeatures = ["page", "device"]\nwindow = "1d"\njson = true\n'
        '[learn]\nmodel = "awm"\nbudget = "8KB"\nset = { learning_rate = 0.05 }\n'
    )
    model = eddyline("learn", clicks, "--config", "shop.toml", "--budget", "4KB").json["model"]
    assert (model["kind"], model["budget"], list(model["roles"])) == (
        "awm",
        4096,
        ["page", "device"],
    )


@pytest.mark.parametrize(
    ("content", "message"), [('labl = "y"', 'Did you mean "label"'), ("label = ", "line 1")]
)
def test_a_bad_config_file_is_named(eddyline, clicks, content, message):
    Path("bad.toml").write_text(content + "\n")
    outcome = eddyline("learn", clicks, "--config=bad.toml")
    assert outcome.status == 2 and "bad.toml" in outcome.err and message in outcome.err


def test_a_closed_pipe_ends_quietly(eddyline, clicks):
    eddyline("learn", clicks, "--label", "bought", "--out", "m.eddy")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*PROGRAM, "predict", "m.eddy", clicks], **pipes) as process:
        assert b"prediction" in process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_text_that_the_output_cannot_encode_is_escaped():
    environment = {**os.environ, "PYTHONIOENCODING": "cp1252"}
    rows = "city,visits\n東京,1\n東京,2\n".encode()
    done = subprocess.run(
        [*PROGRAM, "explore", "-"], input=rows, env=environment, capture_output=True, check=True
    )
    assert rb"\u6771\u4eac" in done.stdout


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="needs a pseudo-terminal")
@pytest.mark.parametrize("no_color", ["", "1"])
def test_a_terminal_gets_colour_unless_it_asks_for_none(no_color):
    reader, terminal = os.openpty()
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": no_color}
    subprocess.run([*PROGRAM, "show", "absent.eddy"], stderr=terminal, env=environment, check=False)
    printed = os.read(reader, 4096)
    assert b"absent.eddy" in printed and (b"\x1b[31m" in printed) != bool(no_color)
