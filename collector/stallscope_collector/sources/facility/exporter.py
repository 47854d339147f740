"""Scrapes a site's own Prometheus exporter, whose metrics the inventory maps into the facility tables."""

import asyncio
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from prometheus_client.samples import Sample

from stallscope_collector.machine import Machine, http_pages
from stallscope_collector.sources import AsyncReadings, Readings, SourceError, Unparsable, Unreadable, exposition
from stallscope_collector.sources.facility.conversion import TABLES
from stallscope_collector.sources.facility.exporter_mapping import ExporterTarget, Mapping
from stallscope_collector.sources.facility.target import TargetPoller

_METRIC = re.compile(r"[^\s{]*")
Identity = tuple[str, frozenset[tuple[str, str]]]


class ExporterPoller(TargetPoller[ExporterTarget]):
    protocol = "exporter"
    Keys = ExporterTarget

    async def read(self, machine: Machine, tick: int) -> AsyncReadings:
        try:
            page = await http_pages.fetch_async(machine, self.target.address, self.target.timeout_s)
        except OSError as error:
            raise SourceError(f"{error.strerror}. Check `address`, and that the exporter runs") from None
        for reading in await asyncio.to_thread(list, self._readings(page)):
            yield reading

    def _readings(self, text: str) -> Readings:
        series: dict[str, list[Sample]] = {mapping.metric: [] for mapping in self.target.map}
        page = exposition.parse(text, lambda line: (found := _METRIC.match(line)) and found[0] in series)
        for sample in page.samples:
            series.setdefault(sample.name, []).append(sample)
        rows: dict[Identity, dict[str, Any]] = defaultdict(dict)
        for mapping in self.target.map:
            yield from self._fill(rows, mapping, series[mapping.metric])
        for (table, labels), cells in rows.items():
            if cells:
                yield TABLES[table](**dict(labels), **cells)
        yield Unparsable(page.damaged_lines)

    def _fill(
        self, rows: dict[Identity, dict[str, Any]], mapping: Mapping, samples: list[Sample]
    ) -> Iterator[Unreadable | Unparsable]:
        """Where two mappings fill one cell, the first that has a value wins."""
        prefix = f"{mapping.table}.{mapping.column}: "
        numbers = defaultdict(list)
        if not (chosen := [sample for sample in samples if mapping.selects(sample.labels)]):
            lack = "no series of `{}` passes `where`" if samples else "the page has no reading of `{}`"
            yield Unreadable(prefix + lack.format(mapping.metric))
        for sample in chosen:
            try:
                labels = mapping.identity(self.target, sample.labels)
            except KeyError as error:
                yield Unreadable(f"{prefix}`{mapping.metric}` has no label {error}, only {sorted(sample.labels)}")
            else:
                if sample.value not in mapping.missing:
                    numbers[mapping.table, frozenset(labels.items())].append(sample.value)
        for identity, found in numbers.items():
            if len(found) > 1 and not mapping.combine:
                advice = "tell them apart in `labels`, choose one with `where`, or set `combine`"
                yield Unreadable(f"{prefix}several series of `{mapping.metric}` fall in one row; {advice}")
                continue
            try:
                if (cell := mapping.cell(found)) is not None:
                    rows[identity].setdefault(mapping.column, cell)
            except OverflowError:
                yield Unparsable(1)


PROTOCOL = ExporterPoller
