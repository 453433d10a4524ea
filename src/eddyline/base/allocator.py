"""A setting for the processes that are ours: the command line's, and a cluster's workers."""

import ctypes
import sys


def reuse_freed_memory() -> None:
    """glibc gives each batch's arrays back to the system, and a fifth of a run goes on faults.

    Dask tells it to do so sooner still, which makes a worker three times slower.
    """
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        trim_threshold, mmap_threshold = -1, -3
        mallopt(mmap_threshold, 16 << 20)
        mallopt(trim_threshold, 64 << 20)
