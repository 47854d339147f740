"""The cases as a site sees them that has only Prometheus and its exporters, and which faults those can show."""

from dataclasses import replace

import msgspec

from tests.support import exporters
from tests.support.simulated_exporters.scraper import Site
from tests.support.truth import FELT

VIEWS = {"prometheus15": 15, "prometheus30": 30}
STRETCH = 3
"""The scenarios' faults last one to two minutes. This path is meant for those of three or more."""
SHORTEST_S = 180

NEVER_SHOWN = {
    "slow_loaders": "no exporter tells a job's loaders from its other processes",
    "far_memory": "no exporter tells a GPU's NUMA node",
    "nvlinks_down": "dcgm-exporter has no state of the links",
    "feed_rivals": "PDUs are not read",
    "slow_writes": "a checkpoint of a few seconds falls between two scrapes",
    "uneven_work": "it averages out within a scrape",
}
NEVER_NAMED = {"uplink": "switches are not read", "spine": "switches are not read"}
NEEDS_ADVISED_FIELDS = {
    "correctable": "ECC counters",
    "lost_lanes": "the PCIe link's width",
    "cpu_quota": "cAdvisor",
    "tcp_collectives": "SM activity: with no healthy past, nothing else shows that busy GPUs wait",
    "drag": "SM activity: a slow GPU does as much tensor work in each step as its peers",
}
NEEDS_ACTIVITY = "drag", "extra_work"
"""A rank that works harder than its spinning peers shows only in the profiling fields."""


def site(case, view):
    """Half of the runs have the exporters' defaults, and half what the manual advises."""
    return Site(VIEWS[view], is_complete=bool(case.number.bit_count() % 2))


def adapted(plan, site):
    """The advised fields give an A100 the activity counters that NVML lacks. Without them it stands for DCGM 3."""
    if site.is_complete and plan.cluster.gpu_model == "A100":
        plan = replace(plan, cluster=msgspec.structs.replace(plan.cluster, gpu_model="A100 with DCGM"))
    if not plan.faults:
        return exporters.for_scraping(plan)
    faults = tuple(
        replace(each, start_s=each.start_s * STRETCH, end_s=each.end_s * STRETCH, ramp_s=each.ramp_s * STRETCH)
        for each in plan.faults
    )
    return exporters.for_scraping(replace(plan, faults=faults, duration_s=plan.duration_s * STRETCH))


def can_show(plan, fault, truth, site):
    """By what is exported, and not by what the analysis makes of it."""
    # With no healthy past, only a device's own reasons or a job's own pressure tie these to the job.
    needs_own_evidence = fault.start_s <= 0 and truth.cause in ("power", "thermal", "storage", "cpu", "memory")
    lacks_fields = not site.is_complete and (fault.knob in NEEDS_ADVISED_FIELDS or needs_own_evidence)
    lacks_activity = fault.knob in NEEDS_ACTIVITY and not plan.cluster.gpu_specification.activity_counters
    is_long = truth.lost_fraction < FELT or truth.end - (truth.felt or truth.start) >= SHORTEST_S
    return is_long and not (
        fault.knob in NEVER_SHOWN or truth.part_kind in NEVER_NAMED or lacks_fields or lacks_activity
    )
