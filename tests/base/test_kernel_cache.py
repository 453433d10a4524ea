import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from types import SimpleNamespace

import pytest

from eddyline.base import kernel_cache


def test_a_numba_with_other_private_methods_loads_kernels_its_own_way():
    cache = SimpleNamespace(load_overload=lambda *arguments: ("loaded", *arguments))
    kernel_cache.skip_compiler_on_load(SimpleNamespace(_cache=cache))
    assert cache.load_overload("signature", "context") == ("loaded", "signature", "context")
    assert cache.load_overload("only one") == ("loaded", "only one")

    without_a_cache = SimpleNamespace()
    kernel_cache.skip_compiler_on_load(without_a_cache)
    assert vars(without_a_cache) == {}


def test_a_kernel_that_another_is_compiling_is_waited_for_and_loaded(tmp_path):
    saved = {}
    first, second = (
        SimpleNamespace(load_overload=saved.get, save_overload=saved.__setitem__) for _ in "ab"
    )
    for cache in (first, second):
        kernel_cache.compile_only_once(SimpleNamespace(_cache=cache), tmp_path / "kernel.lock")
    assert first.load_overload("signature") is None
    with ThreadPoolExecutor(1) as other:
        loading = other.submit(second.load_overload, "signature")
        assert not wait([loading], timeout=0.1).done
        first.save_overload("signature", "code")
        assert loading.result() == "code"


def test_a_read_only_cache_is_still_read(tmp_path, monkeypatch, caplog):
    def refuse(dir):
        raise PermissionError(dir)

    kept = tmp_path / "source" / "package" / "kernel.nbi"
    kept.parent.mkdir(parents=True)
    kept.write_text("compiled")
    monkeypatch.setenv("EDDYLINE_CACHE", str(tmp_path))
    monkeypatch.setattr(kernel_cache.tempfile, "TemporaryFile", refuse)

    root = kernel_cache.cache_root.__wrapped__()
    assert root != tmp_path
    assert (root / kept.relative_to(tmp_path)).read_text() == "compiled"
    assert not caplog.records


@pytest.mark.parametrize("host", ["+avx512f", "+avx2"])
def test_a_portable_cache_has_one_shape_of_tile_on_every_processor(host):
    program = (
        f"from numba.core import codegen; codegen.get_host_cpu_features = lambda: {host!r}\n"
        "from eddyline.models.neighbors import tile; print(tile.ROWS, tile.PANEL)"
    )
    portable = os.environ | {"NUMBA_CPU_NAME": "generic"}
    shape = subprocess.check_output([sys.executable, "-c", program], env=portable, text=True)
    assert shape.split() == ["5", "16"]
