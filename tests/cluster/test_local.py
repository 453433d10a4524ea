"""Workers on this machine."""

import os
import subprocess
import sys

import pytest

import eddyline
from eddyline import InputError
from eddyline.cluster import local

psutil = pytest.importorskip("psutil")


def test_they_give_what_dask_gives(parquet, two, here):
    options = {"label": "bought", "ignore": "known_at"}
    ours, dasks = (eddyline.learn(parquet, **options, **cluster) for cluster in (here, two))
    assert ours.progressive == dasks.progressive
    assert ours.model.to_bytes() == dasks.model.to_bytes()


def test_they_open_no_port(workers):
    assert psutil.Process(workers.submit(os.getpid).result()).net_connections("inet") == []


def test_what_outgrows_a_tray_or_finds_none_arrives_whole(workers):
    sizes = [local._TRAY_BYTES + 1, *range(1, 20)]
    tasks = [workers.submit(bytes, size) for size in sizes]
    assert [task.result() for task in tasks] == list(map(bytes, sizes))


def test_results_that_have_come_are_combined_at_once_so_that_they_need_not_be_kept(workers):
    task, calls = workers.submit(abs, -1), []
    task.result()
    workers.combine(lambda *given: calls.append(given), workers.share(b"job"), task)
    assert calls == [(b"job", 1)]


def test_the_tasks_of_a_worker_that_dies_are_done_again(workers):
    victim = psutil.Process(workers.submit(os.getpid).result())
    victim.suspend()
    tasks = [workers.submit(pow, 2, power) for power in range(6)]
    victim.kill()
    assert [task.result() for task in tasks] == [1, 2, 4, 8, 16, 32]


def test_a_task_that_kills_every_worker_is_given_up(workers, monkeypatch):
    monkeypatch.setattr(local, "_RETRIES", 0)
    with pytest.raises(InputError, match="workers died"):
        workers.submit(os._exit, 1).result()
    assert workers.submit(abs, -1).result() == 1


def test_they_end_with_a_command_that_is_killed():
    script = (
        "import os; from eddyline.cluster.local import LocalWorkers; workers = LocalWorkers(1);"
        "print(workers.submit(os.getpid).result(), flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as command:
        worker = psutil.Process(int(command.stdout.readline()))
        command.kill()
        assert command.stdout.read() == b""  # it ends when the worker, who shares it, has ended
    assert not worker.is_running() or worker.memory_info().rss < 1 << 20
