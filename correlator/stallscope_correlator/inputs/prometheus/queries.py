"""The three queries that are sent to the server. They ask for raw samples, so every server gives the same answer."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import msgspec
import numpy as np
import polars as pl

from stallscope_collector.clock import MINUTE
from stallscope_collector.errors import UserError
from stallscope_correlator.inputs.prometheus.client import PrometheusClient, TooMuchError
from stallscope_correlator.inputs.prometheus.samples import NAME, Samples

Result = TypeVar("Result")


class _Answer(msgspec.Struct, Generic[Result]):
    result: list[Result]


class _Target(msgspec.Struct):
    metric: dict[str, str]


class _Series(msgspec.Struct, gc=False):
    metric: msgspec.Raw
    values: msgspec.Raw


@dataclass(frozen=True)
class Queries:
    """A span of time is given as the seconds after `since`, up to and with `until`."""

    server: PrometheusClient
    selector: str = ""
    """Label matchers for every series, without braces."""

    def metric_names(self, since: int, until: int) -> list[str]:
        return self.server.ask("label/__name__/values", {"start": since, "end": until}, list[str])

    def targets(self, metrics: Sequence[str], labels: Sequence[str], since: int, until: int) -> list[dict[str, str]]:
        """Each set of values that these labels have in the span."""
        series = f"last_over_time({self._range(metrics, '', since, until)})"
        asked = {"query": f"count by ({','.join(labels)}) ({series})", "time": until}
        try:
            return [each.metric for each in self.server.ask("query", asked, _Answer[_Target]).result]
        except TooMuchError as error:
            middle = _middle(since, until, error)
            return self.targets(metrics, labels, since, middle) + self.targets(metrics, labels, middle, until)

    def samples(
        self, metrics: Sequence[str], matchers: str, instances: Sequence[str], labels: Sequence[str], span: range
    ) -> Samples:
        """A query that is too much for the server is halved: by target, and then by metric."""
        chosen = ",".join(filter(None, (f"instance=~{_one_of(instances)}", matchers)))
        asked = {"query": self._range(metrics, chosen, span.start, span.stop), "time": span.stop}
        try:
            return self._decoded(self.server.ask("query", asked, _Answer[_Series]).result, labels)
        except TooMuchError as error:
            if len(instances) > 1:
                halves = [(metrics, instances[::2]), (metrics, instances[1::2])]
            elif len(metrics) > 1:
                halves = [(metrics[::2], instances), (metrics[1::2], instances)]
            else:
                raise UserError(f"{error}, even for one metric of one node") from None
        return Samples.joined([self.samples(some, matchers, targets, labels, span) for some, targets in halves])

    def _range(self, metrics: Sequence[str], matchers: str, since: int, until: int) -> str:
        every = ",".join(filter(None, (f"{NAME}=~{_one_of(metrics)}", matchers, self.selector)))
        return f"{{{every}}}[{until - since}s]"

    def _decoded(self, found: list[_Series], labels: Sequence[str]) -> Samples:
        """Values are `[[TIME, "VALUE"], ...]`. There are hundreds of millions, so none becomes a Python object."""
        points = [bytes(each.values) for each in found]
        counts = [each.count(b"[") - 1 for each in points]
        try:
            numbers = np.fromstring(b",".join(filter(b"[]".__ne__, points)).translate(None, b'[]"'), sep=",")
            times, values = numbers.reshape(sum(counts), 2).T
            texts = pl.Series([bytes(each.metric) for each in found], dtype=pl.Binary).cast(pl.String)
            series = texts.str.json_decode(pl.Struct(dict.fromkeys((NAME, *labels), pl.String))).struct.unnest()
        except (ValueError, pl.exceptions.PolarsError):
            raise UserError(f"{self.server.url} sent a series that is not labels, times and numbers") from None
        # Some servers include the NaN that marks a series as ended.
        index, kept = np.repeat(np.arange(len(found)), counts), ~np.isnan(values)
        return Samples(series.fill_null(""), index[kept], np.rint(times[kept] * 1000).astype(np.int64), values[kept])


def _one_of(texts: Sequence[str]) -> str:
    """A string of PromQL, with a pattern that matches just these."""
    return msgspec.json.encode("|".join(re.sub(r"([\\.+*?()|\[\]{}^$])", r"\\\1", text) for text in texts)).decode()


def _middle(since: int, until: int, error: TooMuchError) -> int:
    if until - since <= MINUTE:
        raise UserError(f"{error}, even for one minute. Read fewer nodes at a time, with a selector") from None
    return (since + until) // 2
