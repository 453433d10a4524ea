"""Text to words.

Text is put in lower case and NFKC form. A word is a run of letters and digits in any script. A
script without spaces gives each character and each pair of neighbours, and an emoji is a word.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from eddyline.base.columns import Values, as_array, as_text, text_buffers
from eddyline.base.hashing import Hashes, absorb, finish, seed_state
from eddyline.base.jit import Index, inline, jit

_GAP, _LETTER, _UNSPACED, _ALONE = range(4)

# Fixed ranges of code points, so that a model's words don't change with the Unicode version.
_RANGES = {
    _GAP: "0-2f 3a-40 5b-60 7b-bf d7 f7 589 5be 60c 61b 61f 6d4 964-965 1360-1368 2000-200b "
    "200e-25ff 2800-2bff 2e00-2e7f 3000-3004 3008-303f 30fb fe00-fe6f feff fffd",
    _UNSPACED: "e00-eff 1000-109f 1780-17ff 3040-30fa 30fc-30ff 3400-9fff f900-faff",
    _ALONE: "2600-27bf 1f000-1faff",
}


def _character_classes() -> NDArray[np.uint8]:
    classes = np.full(0x20001, _LETTER, np.uint8)
    classes[-1] = _UNSPACED  # stands for all of the ideographs beyond it
    for kind, ranges in _RANGES.items():
        for bounds in (span.split("-") for span in ranges.split()):
            classes[int(bounds[0], 16) : int(bounds[-1], 16) + 1] = kind
    return classes


_CLASSES = _character_classes()


class Tokens(NamedTuple):
    """The words of row `i` are those from `offsets[i]` to `offsets[i + 1]`, in order."""

    offsets: NDArray[np.int64]
    #: Equal to `hash_values` of the word.
    hashes: Hashes
    #: Where each word starts and ends in `data`.
    spans: NDArray[np.int32]
    data: NDArray[np.uint8]

    def words(self, positions: NDArray[np.integer]) -> list[str]:
        text = self.data.data
        return [str(text[start:end], "utf-8") for start, end in self.spans[positions].tolist()]


def tokenize(values: Values, seed: int = 0) -> Tokens:
    """
    >>> tokens = tokenize(["Déjà vu, again!", None, "東京"])
    >>> tokens.offsets.tolist(), tokens.words(np.arange(6))
    ([0, 3, 3, 6], ['déjà', 'vu', 'again', '東', '東京', '京'])
    """
    array = as_array(values)
    bounds, data = text_buffers(_fold(array if array.type == pa.string() else as_text(array)))
    most = int(bounds[-1] - bounds[0]) * 2 // 3 + len(bounds)  # pages past the words stay untouched
    tokens = Tokens(
        np.zeros(len(bounds), np.int64),
        np.empty(most, np.uint64),
        np.empty((most, 2), np.int32),
        data,
    )
    count: int = _split(bounds, _CLASSES, seed_state(seed), tokens)
    return tokens._replace(hashes=tokens.hashes[:count], spans=tokens.spans[:count])


def sliced_tokens(tokens: Tokens, start: int, stop: int) -> Tokens:
    """The words of the rows from `start` to `stop`."""
    offsets = tokens.offsets[start : stop + 1]
    words = slice(offsets[0], offsets[-1])
    return Tokens(offsets - offsets[0], tokens.hashes[words], tokens.spans[words], tokens.data)


def joined_tokens(parts: list[Tokens]) -> Tokens:
    """The words of the rows of several batches."""
    offsets = [np.zeros(1, np.int64)]
    spans = []
    texts = []
    words = length = 0
    for part in parts:
        first, last = (part.spans[0, 0], part.spans[-1, 1]) if len(part.spans) else (0, 0)
        offsets.append(part.offsets[1:] + words)
        spans.append(part.spans + np.int32(length - first))
        texts.append(part.data[first:last])
        words += len(part.hashes)
        length += int(last - first)
    hashes = np.concatenate([part.hashes for part in parts])
    return Tokens(np.concatenate(offsets), hashes, np.concatenate(spans), np.concatenate(texts))


def _fold(text: pa.StringArray) -> pa.StringArray:
    lowered = pc.ascii_lower(text)
    foreign = pc.invert(pc.string_is_ascii(text))
    if not foreign.true_count:
        return lowered
    folded = pc.utf8_lower(pc.utf8_normalize(text.filter(foreign), "NFKC"))
    return pc.replace_with_mask(lowered, foreign, folded)


@jit(_nrt=False)
def _split(
    bounds: NDArray[np.int32], classes: NDArray[np.uint8], seed: np.uint64, out: Tokens
) -> int:
    count = 0
    for row in range(len(bounds) - 1):
        position = np.int64(bounds[row])
        end = np.int64(bounds[row + 1])
        previous = np.int64(-1)  # where the last character began, if its script has no spaces
        while position < end:
            start = position
            kind, position = _character(out.data, position, end, classes)
            while kind == _LETTER and position < end:
                following, after = _character(out.data, position, end, classes)
                if following != _LETTER:
                    break
                position = after
            if kind == _UNSPACED and previous >= 0:
                count = _emit(out, count, previous, position, seed)
            if kind != _GAP:
                count = _emit(out, count, start, position, seed)
            previous = start if kind == _UNSPACED else np.int64(-1)
        out.offsets[row + 1] = count
    return count


@inline
def _character(
    data: NDArray[np.uint8], position: Index, end: Index, classes: NDArray[np.uint8]
) -> tuple[Index, Index]:
    """The class of the UTF-8 character at `position`, and the position after it."""
    lead = np.int64(data[position])
    if lead < 0x80:
        return classes[lead], position + 1
    length = 2 if lead < 0xE0 else 3 if lead < 0xF0 else 4
    after = min(position + length, end)
    point: Index = lead & (0x7F >> length)
    for following in range(position + 1, after):
        point = point << 6 | data[following] & 0x3F
    return classes[min(point, len(classes) - 1)] if after - position == length else _GAP, after


@inline
def _emit(out: Tokens, count: int, start: Index, end: Index, state: np.uint64) -> int:
    for position in range(start, end):
        state = absorb(state, out.data[position])
    out.hashes[count] = finish(state)
    out.spans[count, 0] = start
    out.spans[count, 1] = end
    return count + 1
