"""Kafka's JSON messages, as rows."""

import json
from itertools import chain

import pyarrow as pa

from eddyline.base.columns import concat
from eddyline.base.errors import InputError
from eddyline.sources.formats.json_lines import Record, read_quickly, schema_of
from eddyline.sources.inputs import MAX_COLUMNS, MAX_NESTING, Skips
from eddyline.sources.kafka.polling import Messages
from eddyline.sources.kafka.registry import is_framed
from eddyline.sources.parsing.plain_types import table_of_records
from eddyline.sources.streams import Block

#: The columns are those of this many first messages.
SAMPLE = 200
#: Python parses this many messages at a time, so that a bad one slows only its neighbours.
STRIDE = 1000


class Parser:
    """Arrow reads the messages that fit the types seen so far, and Python reads the rest."""

    def __init__(self, name: str, sample: list[Record]) -> None:
        self._name = name
        self._schema = schema_of(sample)

    def parse(self, messages: Messages, skips: Skips) -> tuple[pa.Table, list[bool]]:
        """A row for each message that is a JSON object, and which messages those are."""
        data = b"\n".join([*messages.values, b""])
        table = read_quickly(Block(data, 1), self._schema) if _is_utf8(data) else None
        if table is not None and len(table) == len(messages):
            return table, [True] * len(messages)
        if len(messages) > STRIDE:
            starts = range(0, len(messages), STRIDE)
            parts = (self.parse(messages[start : start + STRIDE], skips) for start in starts)
            tables, sound = zip(*parts, strict=True)
            return concat(tables), list(chain.from_iterable(sound))
        found = list(map(_record, messages.values))
        for place, fault in enumerate(found):
            if isinstance(fault, str):
                skip(messages, place, fault, skips)
        records = [record for record in found if isinstance(record, dict)]
        self._schema = schema_of(records, self._schema) or self._schema
        return table_of_records(records, self._name), [isinstance(each, dict) for each in found]


def first_records(messages: Messages) -> list[Record]:
    records = map(_record, messages.values[:STRIDE])
    return [record for record in records if isinstance(record, dict)][:SAMPLE]


def skip(messages: Messages, place: int, fault: str, skips: Skips) -> None:
    where = f"offset {messages.offsets[place]} of partition {messages.partition}"
    skips.add(f"the message at {where} {fault}", text=messages.values[place])


def _record(value: bytes) -> Record | str:
    """A message's object, or what is wrong with it."""
    if not value:
        return "is empty"
    if is_framed(value):
        return "is framed for a Schema Registry, and can't be decoded"
    try:
        record = json.loads(value)
        if value.count(b"{") + value.count(b"[") > MAX_NESTING or len(value) > MAX_COLUMNS:
            table_of_records([record] * isinstance(record, dict), "it")
    except InputError as error:
        return f"is past a limit: {error}"
    except (ValueError, RecursionError) as error:
        return f"isn't JSON: {error}"
    return record if isinstance(record, dict) and record else "isn't a JSON object with fields"


def _is_utf8(data: bytes) -> bool:
    return data.isascii() or data.decode(errors="ignore").encode() == data
