import json
import os
import signal
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest

import eddyline
from eddyline.base.errors import InputError
from eddyline.base.options import Watching
from eddyline.base.units import SECOND
from eddyline.loop.findings import record_of
from eddyline.loop.loop import Loop
from eddyline.loop.validator import ProgressiveValidator
from eddyline.report.run import render_run
from eddyline.sources import open_source
from tests.live import runs
from tests.live.runs import (
    OPTIONS,
    contents,
    lines,
    predictions,
    records,
    results,
    running,
    stop,
    visits,
    wait_until,
)

VISITS = visits()


def piped(data, out, **options):
    return runs.piped(data, out, **(OPTIONS | options))


@contextmanager
def hook(failures=0):
    """A server on loopback that fails at first. Gives its URL and the bodies that it took."""
    bodies, statuses = [], [500] * failures

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            bodies.extend([] if statuses else [body])
            self.send_response(statuses.pop() if statuses else 200)
            self.end_headers()

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/hook/s3cr3t", bodies
        server.shutdown()


def test_a_slow_stream_shows_results_as_they_happen(out, whole):
    with hook() as (url, posted), running("run", "-", out, webhook=url, **OPTIONS) as process:
        for start, end in [(0, 3), (3, 4), (4, 50), (50, 11_000)]:
            process.stdin.write(lines(VISITS[start:end]))
            wait_until(lambda end=end: len(predictions(out)) == end, process)
        wait_until(lambda: posted and records(out / "incidents.jsonl"), process)
        process.stdin.write(lines(VISITS[11_000:]))
        facts, notes = stop(process, signal.SIGINT)
    model, predicted, *watched = results(out)
    assert facts["rows"] == len(VISITS)
    assert (model, *watched) == (whole[0], *whole[2:])  # the drafts have left no trace
    assert predicted[4096:] == whole[1][4096:]
    assert "confirmed" in [body["status"] for body in posted]
    assert "s3cr3t" not in notes and not any(b"s3cr3t" in data for data in contents(out).values())


@pytest.mark.parametrize("rows", [100, 5000])
def test_silence_is_one_incident_that_ends_when_events_return(out, rows):
    fifo, seen = out.with_name("pipe"), []
    os.mkfifo(fifo)

    def produce():
        with fifo.open("wb", 0) as pipe:
            pipe.write(lines(VISITS[:rows]))
            wait_until(lambda: records(out / "incidents.jsonl"))
            time.sleep(0.7)
            seen.extend(records(out / "incidents.jsonl"))
            pipe.write(lines(VISITS[rows : rows + 200]))

    threading.Thread(target=produce, daemon=True).start()
    result = eddyline.monitor(fifo, out=out, time="at", window="1h", silence="0.5s")
    assert [(i["signals"][0]["statistic"], i["end"]) for i in seen] == [("silence", None)]
    assert result.incidents[0].end is not None and result.record.rows == rows + 200


def test_the_report_can_be_drawn_before_any_window_has_closed(tmp_path):
    model = eddyline.Model.for_stream(label="bought", time="at", label_delay="1d")
    [first] = open_source(VISITS[:1], model.reading).batches()
    loop = Loop(ProgressiveValidator(model, first), first, Watching(), "online")
    loop.take(first, tmp_path)
    loop.fall_silent(6 * SECOND, 5 * SECOND)
    assert "went silent" in render_run(record_of(loop, "a pipe", 1))


def test_a_pipe_goes_on_with_the_run_and_its_replay_is_recognised(out, whole):
    piped(lines(VISITS[:5000]), out)
    assert piped(lines(VISITS[:7000]), out).new_rows == 2000
    assert piped(lines(VISITS[6990:]), out).new_rows == 5000  # as `tail -f` repeats its last lines
    assert results(out) == whole


def test_events_within_the_lateness_are_put_in_order_and_later_ones_counted(tmp_path, out, whole):
    delays = np.random.default_rng(0).uniform(0, 600, len(VISITS))
    arrival = lambda: VISITS.take(np.argsort(VISITS["at"].to_numpy() + delays))  # noqa: E731
    assert piped(lines(arrival()), out, lateness="10m").record.late_rows == 0
    assert results(out) == whole
    assert piped(lines(arrival()), tmp_path / "hasty").record.late_rows > 100
    delays[[5000, 6000, 7000]] = 3 * 3600
    assert piped(lines(arrival()), tmp_path / "late", lateness="10m").record.late_rows == 3


def test_bad_messages_are_set_aside_with_their_reasons(out, whole):
    bad = [b"{oops", b"[1, 2]", b'{"at": "soon", "page": "x"}', b'{"page": "y"}']
    data = lines(VISITS[:6000]) + b"\n".join([*bad, b""]) + lines(VISITS[6000:])
    assert piped(data, out).record.skipped_rows == 4
    aside = records(out / "set-aside.jsonl")
    assert [entry["message"] for entry in aside[:2]] == ["{oops", "[1, 2]"]
    assert '"soon" for a time' in aside[2]["reason"] and '"y"' in aside[3]["message"]
    assert results(out)[1:] == whole[1:]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"webhook": "s3cr3t"}, "`webhook` needs a URL"),
        ({"silence": "500"}, "`silence` is a duration"),
        ({"lateness": "1m", "time": None}, "`lateness` needs `time`"),
        ({"publish": "kafka://me:s3cr3t@127.0.0.1/topic"}, "go in the file of `kafka_config`"),
    ],
)
def test_bad_live_options_are_refused(out, options, message):
    with pytest.raises(InputError, match=message) as refusal:
        eddyline.run(VISITS, out=out, **(OPTIONS | options))
    assert "s3cr3t" not in str(refusal.value) and not out.exists()
