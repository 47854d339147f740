"""Simulated exporters, and a stand-in that answers the three queries from their series without a server."""

from dataclasses import replace
from types import SimpleNamespace

import msgspec
import numpy as np
import polars as pl

from stallscope_correlator.inputs.prometheus.reader import Reader
from stallscope_correlator.inputs.prometheus.samples import NAME, Samples
from stallscope_correlator.simulation import output
from tests.support.simulated_exporters import scraped
from tests.support.simulated_exporters.scraper import Family

T = 1_800_000_000


def for_scraping(plan):
    """Prometheus dates the samples itself, and loses only whole scrapes."""
    return replace(plan, cluster=msgspec.structs.replace(plan.cluster, missing_share=0, clock_error_s=0))


def joined(parts):
    tables = {table for frames in parts for table in frames}
    return {table: pl.concat([each[table] for each in parts if table in each], how="diagonal") for table in tables}


def families(plan, site):
    return list(scraped(plan, joined(list(output.telemetry(plan))), site))


def series(name, values, period_s=30, phase_s=7, **labels):
    """Its first sample is just before `T`."""
    time = T - period_s + phase_s + period_s * np.arange(len(values))
    labels = pl.DataFrame([{"instance": "n1:9100"} | {name: str(text) for name, text in labels.items()}])
    return Family(name, labels, time[None].astype(float), np.array([values], float))


class InMemory:
    """In the place of `Queries`. It ignores matchers, which only save the server work."""

    server = SimpleNamespace(url="memory")

    def __init__(self, families):
        self.families = list(families)

    def metric_names(self, since, until):
        return [each.name for each in self.families]

    def targets(self, metrics, labels, since, until):
        samples = self.samples(metrics, "", None, labels, range(since, until))
        return samples.series[np.unique(samples.index)].select(labels).unique().to_dicts()

    def samples(self, metrics, matchers, instances, labels, span):
        return Samples.joined([_samples(f, instances, labels, span) for f in self.families if f.name in metrics])


def _samples(family, instances, labels, span):
    own = (
        np.ones(len(family.labels), bool)
        if instances is None
        else family.labels["instance"].is_in(instances).to_numpy()
    )
    time, value = family.time[own], family.value[own]
    kept = (time > span.start) & (time <= span.stop) & ~np.isnan(value)
    missing = {name: pl.lit("") for name in labels if name not in family.labels.columns}
    series = family.labels.with_columns(pl.lit(family.name).alias(NAME), **missing).filter(own)
    return Samples(
        series.select(NAME, *labels).fill_null(""),
        np.nonzero(kept)[0],
        np.rint(time[kept] * 1000).astype(int),
        value[kept],
    )


def rows(plan, frames, site):
    """What is left of a run's telemetry after exporters, a scrape and the reader."""
    reader = Reader(InMemory(scraped(plan, frames, site)))
    return reader.read(plan.began, plan.began + plan.duration_s).frames
