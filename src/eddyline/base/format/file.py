"""The `.eddy` file: a safetensors file whose one metadata entry holds a checksummed JSON tree."""

import hashlib
import json
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from eddyline.base.errors import InputError
from eddyline.base.format.migrations import FORMAT_VERSION, migrated
from eddyline.base.format.trees import Arrays

#: safetensors refuses a header of over 100 MB, so a longer tree is stored as an array of this name.
_LONGEST_STATE_IN_HEADER = 16 << 20
_STATE = "state"


def encode(tree: Any, arrays: Arrays) -> list[Any]:
    """The file, as buffers to be written one after another. They aren't copies of the arrays.

    safetensors' own writers either copy everything twice, or hide why a write failed.
    """
    state = _json(tree)
    checksum = _checksum(state, arrays)
    if len(state) > _LONGEST_STATE_IN_HEADER:
        arrays = arrays | {_STATE: np.frombuffer(state.encode(), np.uint8)}
        state = "null"
    entry = f'{{"version":{FORMAT_VERSION},"checksum":"{checksum}","state":{state}}}'
    header: dict[str, Any] = {"__metadata__": {"eddyline": entry}}
    widest_first = sorted(arrays.items(), key=lambda named: -named[1].itemsize)  # to align them
    end = 0
    for name, array in widest_first:
        kind = array.dtype.kind.upper()
        element = "BOOL" if kind == "B" else f"{kind}{8 * array.itemsize}"
        span = [end, end := end + array.nbytes]
        header[name] = {"dtype": element, "shape": array.shape, "data_offsets": span}
    text = _json(header).encode()
    text += b" " * (-len(text) % 8)
    return [len(text).to_bytes(8, "little"), text, *(array.data for _, array in widest_first)]


def decode(data: bytes, name: str) -> tuple[Any, Arrays]:
    """The tree and the arrays, in the current format whichever they were saved in."""
    try:
        arrays = safetensors.numpy.load(data)
        header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
        entry = json.loads(header["__metadata__"]["eddyline"])
        if _STATE in arrays:
            entry["state"] = json.loads(arrays.pop(_STATE).tobytes())
        newer = entry["version"] > FORMAT_VERSION
        checksum = _checksum(_json(entry["state"]), arrays)
        whole = entry["version"] >= 1 and entry["checksum"] == checksum
    except (safetensors.SafetensorError, ValueError, KeyError, TypeError, RecursionError) as error:
        raise damaged(name) from error
    if newer:
        raise InputError(
            f"{name} has format version {entry['version']}, and this Eddyline reads up to "
            f"{FORMAT_VERSION}. Upgrade Eddyline."
        )
    if not whole:
        raise damaged(name)
    try:
        return migrated(entry["state"], arrays, entry["version"])
    except (ValueError, TypeError, LookupError) as error:
        raise damaged(name) from error


def damaged(name: str) -> InputError:
    if name.lower().endswith((".csv", ".tsv", ".parquet", ".jsonl", ".gz")):
        return InputError(
            f"{name} isn't an .eddy file. Check the name, and the order of the arguments."
        )
    return InputError(f"{name} is damaged, or isn't an .eddy file. Restore it, or make it again.")


def _checksum(state: str, arrays: Arrays) -> str:
    digest = hashlib.sha256(state.encode())
    for name, array in sorted(arrays.items()):
        digest.update(_json([name, array.dtype.name, array.shape]).encode())
        digest.update(array.data)
    return digest.hexdigest()


def _json(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"), allow_nan=False)
