"""Parses a page in Prometheus's text format."""

import math
from collections.abc import Callable
from typing import NamedTuple

from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.samples import Sample


class MetricsPage(NamedTuple):
    samples: list[Sample]
    damaged_lines: int


def parse(text: str, wanted: Callable[[str], object] = bool) -> MetricsPage:
    """Parse the lines for which `wanted` holds. NaN and infinity are no readings, and are left out.

    Each line is parsed alone: the parser gives up a page at its first bad line, and renames samples typed `counter`.
    """
    samples, damaged = list[Sample](), 0
    for line in map(str.strip, text.split("\n")):
        if line and not line.startswith("#") and wanted(line):
            try:
                samples += [sample for family in text_string_to_metric_families(line) for sample in family.samples]
            except (ValueError, IndexError):
                damaged += 1
    return MetricsPage([sample for sample in samples if abs(sample.value) < math.inf], damaged)
