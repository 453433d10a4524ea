import resource
import signal

import pytest

import eddyline
from eddyline.base.errors import InputError
from eddyline.base.summary import load
from tests.live.runs import OPTIONS, results, running, visits, wait_until, write

VISITS = visits()


@pytest.fixture
def files(tmp_path):
    """Each is a batch of its own."""
    for start in range(0, len(VISITS), 400):
        write(VISITS[start : start + 400], tmp_path / f"part-{start}.csv")
    return str(tmp_path / "part-*.csv")


def rows_saved(out):
    return load(out / "checkpoint.eddy").rows if (out / "checkpoint.eddy").exists() else 0


def test_a_run_that_is_killed_and_stopped_ends_as_if_it_hadn_t_been(files, out, whole):
    for rows, number, status in [(1, signal.SIGTERM, 143), (6000, signal.SIGKILL, -9)]:
        with running("run", files, out, checkpoint_every="0s", **OPTIONS) as process:
            wait_until(lambda rows=rows: rows_saved(out) >= rows, process)
            process.send_signal(number)
            assert process.wait() == status
    assert 0 < eddyline.run(files, out=out, **OPTIONS).new_rows <= 6000
    assert results(out) == whole
    assert [path.name for path in out.rglob(".*")] == [".eddyline-lock"]


def test_ctrl_c_saves_the_rows_so_far(out, whole):
    def interrupted():
        yield VISITS[:5000]
        signal.raise_signal(signal.SIGINT)
        yield from (VISITS[5000:6000], VISITS[6000:])

    with pytest.raises(KeyboardInterrupt):
        eddyline.run(interrupted(), out=out, **OPTIONS)
    assert rows_saved(out) == 6000
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    eddyline.run(VISITS, out=out, **OPTIONS)
    assert results(out) == whole


def test_a_second_run_on_a_busy_folder_is_refused(out, whole):
    def stream():
        yield VISITS[:5000]
        for restart in (False, True):
            with pytest.raises(InputError, match="Another process is using the folder"):
                eddyline.run(VISITS, out=out, restart=restart, **OPTIONS)
        yield VISITS[5000:]

    eddyline.run(stream(), out=out, **OPTIONS)
    assert results(out) == whole


def test_a_write_that_fails_leaves_the_last_checkpoint_whole(files, out, whole):
    def limit():  # stands in for a full disk: the first checkpoints fit, and later ones don't
        resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, 500_000))

    with running("run", files, out, limit, checkpoint_every="0s", **OPTIONS) as process:
        assert process.wait() == 2
        notes = process.stderr.read().decode()
    assert "Can't write" in notes and "Traceback" not in notes
    assert 0 < rows_saved(out) < len(VISITS)
    eddyline.run(files, out=out, **OPTIONS)
    assert results(out) == whole
