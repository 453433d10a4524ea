import gc
from functools import partial
from typing import NamedTuple

import numpy as np

from eddyline.base.chains import chained
from eddyline.base.jit import jit

RECORD = np.dtype([("count", np.int64), ("sums", np.float32, (2,))])


class Mixed(NamedTuple):
    records: np.ndarray
    rates: tuple[np.float32, np.float32]
    doubled: bool
    absent: None


@jit(_nrt=False)
def add(mixed, matrix, shift, out):
    record = mixed.records[0]
    record.count += 1 + mixed.doubled
    for place in range(2):
        record.sums[place] += mixed.rates[place] * matrix[place, 1] + shift
    out[0] += record.sums[0] - record.sums[1] + record.count


def calls_into(out):
    mixed = Mixed(np.zeros(1, RECORD), (np.float32(0.5), np.float32(3)), True, None)
    matrix = np.arange(12.0).reshape(4, 3)[::2]
    return [partial(add, mixed, matrix, 0.25, out), partial(add, mixed, matrix[::-1], -1.0, out)]


def test_a_chain_does_what_its_calls_do_and_keeps_their_arrays():
    expected = np.zeros(1)
    for call in calls_into(expected) * 3:
        call()
    out = np.zeros(1)
    chain = chained(calls_into(out))
    gc.collect()
    litter = [np.full(12, np.nan) for _ in range(100)]
    for _ in range(3):
        chain()
    assert litter and out == expected != 0
