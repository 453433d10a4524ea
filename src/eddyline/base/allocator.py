"""Settings for the processes that are ours: the command line's, and its workers'."""

import ctypes
import gc
import sys
from typing import Any

#: Imports make millions of objects and no garbage, and collecting them doubles start-up.
_OBJECTS_BETWEEN_COLLECTIONS = 200_000


def reuse_freed_memory() -> None:
    """glibc gives each batch's arrays back to the system, and a fifth of a run goes on faults.

    Dask tells it to do so sooner still, which makes a worker three times slower.
    """
    if mallopt := _of_glibc("mallopt"):
        trim_threshold = -1
        mmap_threshold = -3
        mallopt(mmap_threshold, 16 << 20)
        mallopt(trim_threshold, 64 << 20)


def give_back_freed_memory() -> None:
    """Batches leave holes in the heap, which larger things can't use."""
    if trim := _of_glibc("malloc_trim"):
        trim(0)


def collect_seldom() -> None:
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)


def do_without_pandas() -> None:
    """PyArrow imports pandas if it can, which takes 0.3 s. Only a frame needs it."""
    sys.meta_path.insert(0, _WithoutPandas())


def _of_glibc(function: str) -> Any:
    return getattr(ctypes.CDLL(None), function, None) if sys.platform == "linux" else None


class _WithoutPandas:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("The eddyline command doesn't use pandas.", name=name)
