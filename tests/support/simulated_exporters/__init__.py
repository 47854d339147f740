"""Turns simulated telemetry into the series that Prometheus would scrape from a site's exporters."""

from collections.abc import Iterator

from stallscope_correlator.simulation.plan import Plan
from stallscope_correlator.simulation.sensors.row_builder import Frames
from tests.support.simulated_exporters import dcgm, hosts
from tests.support.simulated_exporters.scraper import Family, Scraper, Site


def scraped(plan: Plan, frames: Frames, site: Site) -> Iterator[Family]:
    """`frames` are those of the whole run, from a cluster that loses no sample and whose clocks are right."""
    scraper = Scraper(plan, frames, site)
    yield from dcgm.families(scraper)
    yield from hosts.node_exporter(scraper)
    if site.is_complete:
        yield from hosts.cadvisor(scraper)
