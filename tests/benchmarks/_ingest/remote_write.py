"""The same values as a batch, as Prometheus remote write 1.0: a `WriteRequest` in Snappy's block format."""

from collections import defaultdict
from functools import cache

import cramjam
import numpy as np

from stallscope_collector import wire

HEADERS = {
    "Content-Type": "application/x-protobuf",
    "Content-Encoding": "snappy",
    "X-Prometheus-Remote-Write-Version": "0.1.0",
}
# `TimeSeries.samples` with its length, then `Sample.value` and `Sample.timestamp`, whose varint has six bytes.
SAMPLE = np.dtype([("head", "S3"), ("value", "<f8"), ("time", "S7")])


def encode(batch):
    series = (each for table, block in batch.tables.items() for each in _series(batch.node, table, block))
    return bytes(cramjam.snappy.compress_raw(b"".join(series)))


def samples(batch):
    return sum(int((np.frombuffer(block.cells, "<i8") != wire.NULL).sum()) for block in batch.tables.values())


def _series(node, table, block):
    cells = np.frombuffer(block.cells, "<i8").reshape(len(block.times), -1).T
    encoded = np.empty(cells.shape, SAMPLE)
    encoded["head"], encoded["value"] = b"\x12\x10\x09", cells
    encoded["time"] = [b"\x10" + _varint(time * 1000) for time in block.times]
    for labels, rows in _devices(node, block).items():
        own, present = encoded[:, rows], cells[:, rows] != wire.NULL
        content, start = own[present].tobytes(), 0
        for measure, size in zip(block.measures, (present.sum(axis=1) * SAMPLE.itemsize).tolist(), strict=True):
            if size:
                yield _field(1, _label("__name__", f"{table}_{measure}") + labels + content[start : start + size])
                start += size


def _devices(node, block):
    rows = defaultdict(list)
    for row, values in enumerate(zip([node] * len(block.times), *block.labels.values(), strict=True)):
        rows[values].append(row)
    names = "node", *block.labels
    return {
        b"".join(_label(*pair) for pair in sorted(zip(names, values, strict=True)) if pair[1]): own
        for values, own in rows.items()
    }


@cache
def _label(name, value):
    return _field(1, _field(1, name.encode()) + _field(2, value.encode()))


def _field(number, content):
    return _varint(number << 3 | 2) + _varint(len(content)) + content


@cache
def _varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)
