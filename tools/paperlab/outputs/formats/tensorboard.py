"""Scalars in TensorBoard event files, read without TensorFlow.

A file is a run of records (length, checksum, payload, checksum), each payload an `Event` protocol buffer.
"""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from paperlab.outputs.reading import Point
from paperlab.outputs.series import Collector

PATTERN = "*tfevents*"
SEPARATOR = "/"
STAMP = r"(?<=tfevents\.)[^/]*"  # the time, the host and the process
MAX_RECORD = 2**20  # larger ones hold images or graphs

# Field numbers, from event.proto, summary.proto and tensor.proto.
_EVENT_STEP, _EVENT_SUMMARY = 2, 5
_SUMMARY_VALUE = 1
_VALUE_TAG, _VALUE_SIMPLE, _VALUE_TENSOR = 1, 2, 8
_TENSOR_TYPE, _TENSOR_CONTENT, _TENSOR_FLOATS, _TENSOR_DOUBLES = 1, 4, 5, 6
_FLOAT, _DOUBLE = 1, 2
_FIXED_WIDTHS = {1: 8, 5: 4}


def read(collector: Collector, path: Path, name: str) -> None:
    with path.open("rb") as file:
        _add_events(collector, file)


def _add_events(collector: Collector, file: BinaryIO) -> None:
    for record in _records(file):
        event = dict(_fields(record))
        step, summary = event.get(_EVENT_STEP, 0), event.get(_EVENT_SUMMARY)
        if not isinstance(summary, bytes) or not isinstance(step, int):
            continue
        for number, content in _fields(summary):
            if number != _SUMMARY_VALUE or not isinstance(content, bytes):
                continue
            value = dict(_fields(content))
            tag, scalar = value.get(_VALUE_TAG), _scalar(value)
            if isinstance(tag, bytes) and scalar is not None:
                labels = tuple(tag.decode(errors="replace").split("/"))
                collector.add(labels, Point(scalar, float(step)))


def _records(file: BinaryIO) -> Iterator[bytes]:
    """A record cut short ends the file, as it does when a run is killed."""
    while len(header := file.read(12)) == 12:
        (length,) = struct.unpack_from("<Q", header)
        if length > 2**40:
            raise ValueError("it is not an event file")
        if length > MAX_RECORD:
            file.seek(length + 4, 1)
            continue
        payload = file.read(length + 4)
        if len(payload) < length + 4:
            return
        yield payload[:length]


def _scalar(value: dict[int, int | bytes]) -> float | None:
    data, kind = value.get(_VALUE_SIMPLE), _FLOAT
    if isinstance(tensor := value.get(_VALUE_TENSOR), bytes):
        fields = dict(_fields(tensor))
        data = fields.get(_TENSOR_CONTENT) or fields.get(_TENSOR_FLOATS) or fields.get(_TENSOR_DOUBLES)
        kind = stated if isinstance(stated := fields.get(_TENSOR_TYPE), int) else 0
    if isinstance(data, bytes) and (kind, len(data)) == (_FLOAT, 4):
        return float(f"{struct.unpack('<f', data)[0]:.7g}")  # a float32 holds no more digits
    if isinstance(data, bytes) and (kind, len(data)) == (_DOUBLE, 8):
        return float(struct.unpack("<d", data)[0])
    return None


def _fields(message: bytes) -> Iterator[tuple[int, int | bytes]]:
    place = 0
    while place < len(message):
        key, place = _varint(message, place)
        number, wire_type = key >> 3, key & 7
        if wire_type == 0:
            value, place = _varint(message, place)
            yield number, value
            continue
        if wire_type == 2:
            length, place = _varint(message, place)
        elif wire_type in _FIXED_WIDTHS:
            length = _FIXED_WIDTHS[wire_type]
        else:
            raise ValueError("a record is damaged")
        yield number, message[place : place + length]
        place += length


def _varint(message: bytes, place: int) -> tuple[int, int]:
    value = 0
    for count, byte in enumerate(message[place : place + 10]):
        value |= (byte & 0x7F) << (7 * count)
        if byte < 0x80:
            return value, place + count + 1
    raise ValueError("a record is damaged")
