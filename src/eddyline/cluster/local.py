"""Workers that are processes on this machine.

They open no port. Calls and results pass through shared memory, which costs a tenth of what Dask's
connections do for each byte. That decides whether it pays to have rows read elsewhere.
"""

import multiprocessing
import os
import pickle
import signal
import sys
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from typing import Any

import pyarrow as pa

from eddyline.base.allocator import collect_seldom, do_without_pandas, reuse_freed_memory
from eddyline.base.errors import InputError
from eddyline.cluster.workers import DIED, MOST_PIECES_AHEAD, TASKS_AHEAD, Task

#: A tray of shared memory holds a call, and then its result: a batch with all that is read of it.
#: What is larger, or finds no tray free, goes through a pipe.
_TRAY_BYTES = 16 << 20
#: A task that is under way at more deaths than this is likely their cause.
_RETRIES = 2

#: A `multiprocessing.RawArray` of bytes.
Tray = Any

#: In a worker, the command's trays.
_trays: list[Tray] = []


class LocalWorkers:
    """A pool of processes. If one dies the pool is started anew, and its tasks are done again."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._context = multiprocessing.get_context("spawn")  # a fork may inherit a held lock
        count = min(TASKS_AHEAD * size, MOST_PIECES_AHEAD) + 2  # one being fetched, and one in use
        self._trays = [self._context.RawArray("B", _TRAY_BYTES) for _ in range(count)]
        self._free = list(range(count))
        self._start()

    def share(self, value: bytes) -> Task:
        return self.combine(lambda: value)

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Task:
        call = partial(function, *(a.result() if isinstance(a, _Lazy) else a for a in arguments))
        tray = self._free.pop() if self._free else None
        sent = self._send(call, tray)
        task = _Lazy(partial(self._fetch, call, tray, self._pool, sent))
        if tray is not None:  # it is free once nobody can want the result, or be writing it
            weakref.finalize(task, sent.add_done_callback, lambda _: self._free.append(tray))
        return task

    def combine(self, function: Callable[..., Any], *tasks: Any) -> Task:
        combined = _Lazy(lambda: function(*(task.result() for task in tasks)))
        if all(task.is_here for task in tasks):  # then they needn't be kept
            combined.result()
        return combined

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    def _start(self) -> None:
        setting = self._trays, "pandas" in sys.modules
        self._pool = ProcessPoolExecutor(self.size, self._context, _begin, setting)
        self._greetings = [self._pool.submit(int) for _ in range(self.size)]  # each starts one

    def _send(self, call: Callable[[], Any], tray: int | None) -> Future[bytes]:
        try:
            return self._pool.submit(_work, tray, _pack(call, self._trays, tray))
        except BrokenProcessPool as error:
            failed = Future[bytes]()
            failed.set_exception(error)
            return failed

    def _fetch(
        self,
        call: Callable[[], Any],
        tray: int | None,
        pool: ProcessPoolExecutor,
        sent: Future[bytes],
    ) -> Any:
        retries = 0
        while isinstance(sent.exception(), BrokenProcessPool):
            if pool is self._pool:
                self._restart()
            if retries == _RETRIES:
                raise InputError(DIED)
            retries += 1
            pool = self._pool
            sent = self._send(call, tray)
        return _unpack(sent.result(), self._trays, tray)

    def _restart(self) -> None:
        if all(greeting.exception() for greeting in self._greetings):
            raise InputError(
                "The workers didn't start. Each imports the script that asks for them, so put that "
                'call under `if __name__ == "__main__":`.'
            )
        self.close()
        self._start()


class _Lazy:
    """A result that is fetched or made when it is first wanted."""

    def __init__(self, make: Callable[[], Any]) -> None:
        self._make: Callable[[], Any] | None = make

    @property
    def is_here(self) -> bool:
        return self._make is None

    def result(self) -> Any:
        if self._make:
            self._result = self._make()
            self._make = None
        return self._result


def _pack(value: Any, trays: list[Tray], tray: int | None) -> bytes:
    """The value's pickle, or no bytes if that is on the tray."""
    if tray is not None:
        try:
            pickle.dump(value, pa.FixedSizeBufferWriter(pa.py_buffer(trays[tray])), protocol=5)
        except OSError:  # it doesn't fit
            pass
        else:
            return b""
    return pickle.dumps(value, protocol=5)


def _unpack(packed: bytes, trays: list[Tray], tray: int | None) -> Any:
    return pickle.loads(packed if packed or tray is None else trays[tray])


def _begin(trays: list[Tray], needs_pandas: bool) -> None:
    _trays[:] = trays
    reuse_freed_memory()
    collect_seldom()
    if not needs_pandas:
        do_without_pandas()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the command decides when to stop
    threading.Thread(target=_end_with_the_command, daemon=True).start()


def _end_with_the_command() -> None:
    command = multiprocessing.parent_process()
    assert command is not None
    command.join()
    os._exit(1)


def _work(tray: int | None, packed: bytes) -> bytes:
    return _pack(_unpack(packed, _trays, tray)(), _trays, tray)
