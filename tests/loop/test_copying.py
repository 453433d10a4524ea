import gc
import weakref

import pyarrow as pa

from eddyline.loop.copying import copied


def test_what_was_shared_is_freed_without_the_garbage_collector():
    table = pa.table({"a": [1]})
    alive = weakref.ref(table)
    gc.disable()
    try:
        assert copied([table], sharing=[pa.Table])[0] is table
        del table
        assert alive() is None
    finally:
        gc.enable()
